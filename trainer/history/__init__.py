"""Reading history: its fields, their types, and its normal events in time order."""
