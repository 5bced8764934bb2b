"""Draw the mean curves."""

from selective_labels.core.style import save_figure
from selective_labels.studies.appearance import Appearance
from selective_labels.studies.experiments.summaries import read_result
from selective_labels.studies.figures.methods import curves_figure

appearance = Appearance(**snakemake.params.appearance)
figure = curves_figure(read_result(snakemake.input.table), appearance)
save_figure(figure, snakemake.output)
