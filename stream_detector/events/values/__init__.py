"""Raw values to numbers, booleans, categories and times."""
