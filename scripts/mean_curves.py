"""Average the methods' curves over replicates."""

from selective_labels.experiments.summaries import mean_curves, read_batches
from selective_labels.reporting.latex import write_study

table = mean_curves(read_batches(snakemake.input.curves))
write_study(
    table, snakemake.output[0], ["method", "acceptance_rate"], {"failure_rate": "se", "truth": None}
)
