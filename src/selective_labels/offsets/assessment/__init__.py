"""Predictions, measured against what happened."""
