"""Training into a folder that has a model: what is inherited, left out and compared."""
