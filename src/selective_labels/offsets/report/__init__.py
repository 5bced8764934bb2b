"""An offset model in sentences, figures and pages. It computes no statistics."""
