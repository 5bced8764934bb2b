"""Summarise each method's error on the radiologists' reads."""

import pandas as pd

from selective_labels.experiments.mammograms import mammogram_table
from selective_labels.experiments.study import Study
from selective_labels.reporting.latex import write_study

params, reads = snakemake.params, pd.read_csv(snakemake.input.reads)
table = mammogram_table(Study.checked(params.study), reads, params.readers, params.replicates)
write_study(table, snakemake.output[0], ["world", "method"], {"mae": "se", "bias": "bias_se"})
