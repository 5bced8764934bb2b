"""Open cases, completed by a hazard. A case's time at risk is its exposure."""
