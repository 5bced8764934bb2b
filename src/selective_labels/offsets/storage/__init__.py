"""Saved models: what they hold, their file, and its migrations."""
