"""Estimators of a model's failure rate at each acceptance rate. They take arrays only."""
