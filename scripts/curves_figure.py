"""Draw the mean curves."""

import pandas as pd

from selective_labels.reporting.studies import curves_figure
from selective_labels.reporting.style import save_figure

save_figure(curves_figure(pd.read_csv(snakemake.input.table)), snakemake.output)
