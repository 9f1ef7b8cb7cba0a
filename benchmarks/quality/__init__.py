"""Detection quality on public data, beside PyOD, River and Random Cut Forest."""
