"""From history to a model. `model.py` has the steps."""
