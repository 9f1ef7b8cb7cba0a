"""Collaborative filtering: which entities use which items, and what each may want next."""
