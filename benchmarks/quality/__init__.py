"""Detection quality on public data, beside PyOD and River."""
