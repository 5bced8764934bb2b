"""Summarise the training study."""

from selective_labels.experiments.summaries import read_batches
from selective_labels.experiments.training import training_table
from selective_labels.reporting.latex import write_study

worlds = {name: read_batches(files) for name, files in snakemake.params.files.items()}
table = training_table(worlds)
write_study(
    table,
    snakemake.output[0],
    ["world", "method"],
    {name: f"{name}_se" for name in ("log_loss", "auc", "gap_closed")},
    digits=6,
)
