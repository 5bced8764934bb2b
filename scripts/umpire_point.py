"""Estimate the curves of a handicapped model on the umpires' calls."""

from selective_labels.experiments.study import Study
from selective_labels.experiments.umpires import read_pitches, umpire_batch
from selective_labels.tables.writing import write_table

study, handicap = Study.checked(snakemake.params.study), float(snakemake.wildcards.value)
pitches = read_pitches(snakemake.input.pitches)
curves = umpire_batch(study, pitches, handicap, snakemake.params.replicates)
write_table(curves, snakemake.output[0])
