"""Check the policies and trials of a batch of simulated logs from one world."""

from selective_labels.experiments.decisions import decisions_batch
from selective_labels.experiments.study import Study
from selective_labels.tables.writing import write_table

study = Study.checked(snakemake.params.study)
write_table(decisions_batch(study, snakemake.params.replicates), snakemake.output[0])
