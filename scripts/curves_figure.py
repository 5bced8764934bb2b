"""Draw the mean curves."""

from selective_labels.core.style import save_figure
from selective_labels.studies.experiments.summaries import read_result
from selective_labels.studies.figures.methods import curves_figure

figure = curves_figure(read_result(snakemake.input.table), snakemake.params.own)
save_figure(figure, snakemake.output)
