"""Simulate a log for an entry under `logs`."""

from selective_labels.simulation.cases import simulate
from selective_labels.tables.writing import write_table

write_table(simulate(snakemake.params.seed, **snakemake.params.world), snakemake.output[0])
