"""Summarise each method's error in each world."""

from selective_labels.experiments.grids import grid_tables
from selective_labels.experiments.summaries import like_for_like, read_batches, worlds_table
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.reporting.latex import write_grid

worlds = {name: read_batches(files) for name, files in snakemake.params.files.items()}
worlds |= {name: like_for_like(worlds[name]) for name in snakemake.params.small}
tables = grid_tables((({"world": name}, rows) for name, rows in worlds.items()), CONTRACTION.name)
write_grid(tables | {"errors": worlds_table(worlds)}, snakemake.output[0])
