"""Summarise each method's error at each grid value."""

from selective_labels.experiments.summaries import read_batches, sweep_table
from selective_labels.tables.writing import write_table

params = snakemake.params
points = zip(params.settings, map(read_batches, params.files), strict=True)
write_table(sweep_table(points, params.measure), snakemake.output[0])
