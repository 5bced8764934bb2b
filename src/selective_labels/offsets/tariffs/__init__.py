"""A GLM as a table: written, read back as a model, scored in points, and turned into SQL."""
