"""Bytes and files to typed columns, with a reason for each rejected row."""
