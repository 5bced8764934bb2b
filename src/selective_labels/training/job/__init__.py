"""The command `train`: two models, audited side by side. It alone here stands on the audit."""
