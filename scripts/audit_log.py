"""Audit one log."""

from pathlib import Path

from selective_labels.api.evaluation import evaluate
from selective_labels.pipeline.jobs import plain_failure

with plain_failure(f"logs.{snakemake.wildcards.name}", snakemake.log[0]):
    result = evaluate(snakemake.input.log, **snakemake.params.options)
result.save(Path(snakemake.output[0]).parent)
Path(snakemake.log[0]).write_text(f"{result}\n", encoding="utf-8")
