"""The paper's experiments and a researcher's own: their config, jobs, tables and figures."""
