"""Learners. Each fits a `Problem`, and imports its library only when used."""
