"""The `stream-detector` command: gather settings, wire the parts, print."""
