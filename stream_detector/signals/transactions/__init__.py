"""The context of `--kind transactions`."""
