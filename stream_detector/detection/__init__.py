"""Scores to alerts: the threshold, incidents, silence and explanations."""
