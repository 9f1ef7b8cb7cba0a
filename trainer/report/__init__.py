"""One self-contained HTML page of what a model sees in events."""
