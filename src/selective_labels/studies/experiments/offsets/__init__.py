"""What offsets do for a model, and where they lose."""
