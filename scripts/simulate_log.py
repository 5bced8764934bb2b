"""Simulate a log for an entry under `logs`."""

from selective_labels.files.writing import write_table
from selective_labels.simulation.cases import simulate

write_table(simulate(snakemake.params.seed, **snakemake.params.world), snakemake.output[0])
