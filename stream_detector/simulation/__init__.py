"""Seeded example events with labelled anomalies."""
