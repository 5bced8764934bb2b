"""Figures and HTML. This package draws tables and computes no statistics."""
