"""The service's feed from Kafka: joining a group, restoring state, publishing and committing."""
