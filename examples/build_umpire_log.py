"""Write the log of umpires' calls that docs/evidence/real.md describes."""

import argparse

import numpy as np

from selective_labels.files.writing import write_table
from selective_labels.studies.experiments.real_logs import read_pitches, umpire_log

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source", help="data/umpires.rda from the R package abdwr3edata")
parser.add_argument("out", help="the log to write, such as umpire_log.csv.gz")
parser.add_argument("--handicap", type=float, default=0.5, help="the model's noise, in feet")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

rng = np.random.default_rng(arguments.seed)
write_table(umpire_log(read_pitches(arguments.source), arguments.handicap, rng), arguments.out)
