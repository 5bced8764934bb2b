"""Draw the mean curves."""

from selective_labels.experiments.summaries import read_result
from selective_labels.reporting.method_figures import curves_figure
from selective_labels.reporting.style import save_figure

figure = curves_figure(read_result(snakemake.input.table), snakemake.params.own)
save_figure(figure, snakemake.output)
