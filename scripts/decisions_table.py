"""Summarise the decisions study."""

from selective_labels.experiments.decisions import decisions_table
from selective_labels.experiments.summaries import read_batches
from selective_labels.reporting.latex import write_study

worlds = {name: read_batches(files) for name, files in snakemake.params.files.items()}
table = decisions_table(worlds)
write_study(table, snakemake.output[0], ["measure", "world"], {"mean": "se"}, digits=6)
