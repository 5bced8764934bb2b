"""Draw a sweep."""

from selective_labels.experiments.summaries import read_result
from selective_labels.reporting.studies import grid_figure
from selective_labels.reporting.style import save_figure

table, params = read_result(snakemake.input.table), snakemake.params
save_figure(grid_figure(table, params.label, params.log_scale), snakemake.output)
