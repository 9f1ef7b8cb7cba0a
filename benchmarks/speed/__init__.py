"""Throughput, latency and footprint, on real Kafka and beside other stacks."""
