"""Average the methods' curves over replicates."""

from selective_labels.experiments.summaries import mean_curves, read_batches
from selective_labels.tables.writing import write_table

write_table(mean_curves(read_batches(snakemake.input.curves)), snakemake.output[0])
