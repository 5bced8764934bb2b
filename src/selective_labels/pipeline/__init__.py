"""What the Snakemake pipeline needs before any job runs: its config, and its code dependencies."""
