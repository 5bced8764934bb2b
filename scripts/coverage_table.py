"""Summarise the coverage study."""

from selective_labels.experiments.coverage import coverage_table
from selective_labels.experiments.summaries import read_batches
from selective_labels.reporting.latex import write_study

worlds = {name: read_batches(files) for name, files in snakemake.params.files.items()}
table = coverage_table(worlds)
write_study(
    table,
    snakemake.output[0],
    ["world"],
    dict.fromkeys(["coverage", "width", "wrong_verdicts"]),
    digits=3,
)
