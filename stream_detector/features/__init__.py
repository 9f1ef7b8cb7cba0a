"""Typed columns to a matrix, in each entity's context, and back to the user's fields."""
