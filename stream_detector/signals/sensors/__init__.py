"""The signals of `--kind sensors`. Start at `readings.py`, then `peaks.py`, which calibrates the rest."""
