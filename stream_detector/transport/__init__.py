"""Bytes in and out: Kafka, line streams and the schema registry."""
