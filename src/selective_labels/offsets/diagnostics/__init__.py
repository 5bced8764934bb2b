"""How well a fitted model does, what it learned, and whether it can be trusted."""
