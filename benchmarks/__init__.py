"""Measurements of detection quality and speed. docs/benchmarks.md holds the results."""
