"""Average the methods' curves over replicates."""

from selective_labels.studies.experiments.grids import Grid, GridPoint
from selective_labels.studies.experiments.results import write_study
from selective_labels.studies.experiments.summaries import mean_curves, read_batches

curves, stem = read_batches(snakemake.input.curves), snakemake.output[0].removesuffix(".csv")
Grid([GridPoint({}, curves, snakemake.params.methods)]).warn_of_silence()
keys, figures = ["method", "acceptance_rate"], {"failure_rate": "se", "truth": None}
write_study(mean_curves(curves), stem, keys, figures, own=snakemake.params.own)
