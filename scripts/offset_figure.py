"""Draw an offset experiment."""

import pandas as pd

from selective_labels.reporting.offset_studies import experiment_figure
from selective_labels.reporting.style import save_figure

save_figure(experiment_figure(pd.read_csv(snakemake.input.table)), snakemake.output)
