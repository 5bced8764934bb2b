"""A decision log in; curves, checks and verdicts out."""
