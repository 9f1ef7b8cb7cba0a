"""The `rekey` command, which copies a topic into one that is keyed by the entity."""
