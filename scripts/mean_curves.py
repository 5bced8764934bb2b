"""Average the methods' curves over replicates."""

from pathlib import Path

from selective_labels.studies.appearance import Appearance
from selective_labels.studies.experiments.claims import withdraw_claims
from selective_labels.studies.experiments.results import write_curves
from selective_labels.studies.experiments.summaries import read_batches

table, appearance = snakemake.output[0], Appearance(**snakemake.params.appearance)
withdraw_claims(Path(table))
curves = read_batches(snakemake.input.curves)
write_curves(curves, snakemake.params.methods, table.removesuffix(".csv"), appearance)
