"""Draw how near each way of training comes to knowing all outcomes."""

import pandas as pd

from selective_labels.reporting.style import save_figure
from selective_labels.reporting.training_study import training_study_figure

save_figure(training_study_figure(pd.read_csv(snakemake.input.table)), snakemake.output)
