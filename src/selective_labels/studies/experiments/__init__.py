"""Replicated studies, as functions that return tidy tables."""
