"""Summarise each method's error in each world."""

from selective_labels.experiments.summaries import like_for_like, read_batches, worlds_table
from selective_labels.tables.writing import write_table

worlds = {name: read_batches(files) for name, files in snakemake.params.files.items()}
worlds |= {name: like_for_like(worlds[name]) for name in snakemake.params.small}
write_table(worlds_table(worlds), snakemake.output[0])
