"""Signals compare an event with its past. `kinds.py` lists them, and `signal.py` says what one is."""
