"""The studies' figures."""
