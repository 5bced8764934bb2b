"""Saved models: their format, its migrations, and the checks made on opening one."""
