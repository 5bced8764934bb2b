"""Build the mammography log from its public source file, as docs/evidence/real.md describes."""

import argparse

import pandas as pd

from selective_labels.files.writing import write_table
from selective_labels.studies.experiments.real_logs import mammography_log

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source", help="inst/data-raw/viperObs.csv from the R package viperData")
parser.add_argument("out", help="the log to write, such as mammography_log.csv.gz")
arguments = parser.parse_args()

write_table(mammography_log(pd.read_csv(arguments.source)), arguments.out)
