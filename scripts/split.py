"""Mark each case for training or testing."""

import pandas as pd

from selective_labels.experiments.replicate import apply_to_batch, split_cases
from selective_labels.experiments.study import Study
from selective_labels.tables.writing import write_table

study = Study.checked(snakemake.params.study)
cases = pd.read_parquet(snakemake.input.cases)
write_table(apply_to_batch(split_cases, study, cases), snakemake.output[0])
