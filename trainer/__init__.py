"""Fit, calibrate and inspect models."""
