"""Check the paper's claims."""

from pathlib import Path

import pandas as pd

from selective_labels.files.writing import write_table
from selective_labels.studies.experiments.claims import check_claims

tables = {Path(path).stem: pd.read_csv(path) for path in snakemake.input.tables}
write_table(check_claims(tables), snakemake.output[0])
