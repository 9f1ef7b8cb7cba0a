"""Kafka's binary record batches, read into columns and written from them."""
