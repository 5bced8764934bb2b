"""Fit the risk model and score the test cases."""

import pandas as pd

from selective_labels.files.writing import write_table
from selective_labels.studies.experiments.replicate import apply_to_batch, score_test_cases
from selective_labels.studies.experiments.study import Study

cases = pd.read_parquet(snakemake.input.cases)
table = apply_to_batch(score_test_cases, Study.checked(snakemake.params.study), cases)
write_table(table, snakemake.output[0])
