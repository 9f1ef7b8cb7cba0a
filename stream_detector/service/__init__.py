"""The loop that reads, scores, publishes and commits."""
