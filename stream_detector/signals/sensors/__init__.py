"""The context of `--kind sensors`."""
