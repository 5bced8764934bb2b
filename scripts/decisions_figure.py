"""Draw how often policies and trials are right in each world."""

import pandas as pd

from selective_labels.reporting.studies import decisions_figure
from selective_labels.reporting.style import save_figure

save_figure(decisions_figure(pd.read_csv(snakemake.input.table)), snakemake.output)
