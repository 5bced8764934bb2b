"""How a model's inputs are encoded, and how their levels are named."""
