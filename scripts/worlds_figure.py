"""Draw each method's error in each world."""

import pandas as pd

from selective_labels.reporting.studies import worlds_figure
from selective_labels.reporting.style import save_figure

save_figure(worlds_figure(pd.read_csv(snakemake.input.table)), snakemake.output)
