"""Mark each case for training or testing."""

import pandas as pd

from selective_labels.files.writing import write_table
from selective_labels.studies.experiments.replicate import apply_to_batch, split_cases
from selective_labels.studies.experiments.study import Study

study = Study.checked(snakemake.params.study)
cases = pd.read_parquet(snakemake.input.cases)
write_table(apply_to_batch(split_cases, study, cases), snakemake.output[0])
