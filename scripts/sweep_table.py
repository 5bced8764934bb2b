"""Summarise each method's error at each point of a grid."""

from selective_labels.experiments.grids import grid_tables, sweep_tables
from selective_labels.experiments.summaries import read_batches
from selective_labels.reporting.latex import write_grid

grid, curves = snakemake.params.grid, map(read_batches, snakemake.params.files)
points = zip(grid["points"], curves, strict=True)
if grid["parameter"]:
    tables = sweep_tables(points, grid["measure"], grid["against"])
else:
    tables = grid_tables(points, grid["against"])
write_grid(tables, snakemake.output[0], grid["measure"] or grid["parameter"])
