"""Redaction: replacing values with a keyed hash."""
