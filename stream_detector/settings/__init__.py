"""Every setting, in groups. Only pydantic is imported here, which keeps `--help` quick."""
