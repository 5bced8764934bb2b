"""Simulate a batch of replicates."""

from selective_labels.files.writing import write_table
from selective_labels.studies.experiments.replicate import simulate_batch
from selective_labels.studies.experiments.study import Study

study = Study.checked(snakemake.params.study)
write_table(simulate_batch(study, snakemake.params.replicates), snakemake.output[0])
