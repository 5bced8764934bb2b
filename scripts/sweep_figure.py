"""Draw a sweep."""

import pandas as pd

from selective_labels.reporting.studies import sweep_figure
from selective_labels.reporting.style import save_figure

sweep, params = pd.read_csv(snakemake.input.table), snakemake.params
save_figure(sweep_figure(sweep, params.label, params.log_scale), snakemake.output)
