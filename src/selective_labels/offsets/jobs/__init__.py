"""Whole jobs, from a user's file to results. The command and the pipeline call these."""
