"""Learning the context of `--kind sensors` from history."""
