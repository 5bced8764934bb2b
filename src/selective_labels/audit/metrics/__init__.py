"""How well a score ranks all cases, and whether it is right as a probability."""
