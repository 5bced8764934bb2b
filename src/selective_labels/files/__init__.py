"""Files in and out, and columns as people type them."""
