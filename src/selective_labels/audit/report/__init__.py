"""An audit in sentences, figures and a page. It computes no statistics."""
