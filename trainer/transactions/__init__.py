"""Learning the context of `--kind transactions` from history."""
