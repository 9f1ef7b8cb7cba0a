"""Kafka records of JSON or Avro, and Python dicts, to columns."""
