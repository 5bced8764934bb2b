"""Write a study's tables and figures."""

from pathlib import Path

from selective_labels.studies.experiments.claims import withdraw_claims
from selective_labels.studies.experiments.results import summarise

table = snakemake.output[0]
if snakemake.params.is_claimed:
    withdraw_claims(Path(table))
# An outer workflow may have put a prefix on every path.
paths = dict(zip(snakemake.params.batches, snakemake.input.batches, strict=True))
summarise(table.removesuffix(".csv"), paths, **snakemake.params.summary)
