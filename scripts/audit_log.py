"""Audit one log."""

from pathlib import Path

from selective_labels.audit.evaluation import evaluate

log = snakemake.params.path or snakemake.input.simulated[0]
result = evaluate(log, **snakemake.params.options)
result.save(Path(snakemake.output[0]).parent, figures=True)
with Path(snakemake.log[0]).open("a", encoding="utf-8") as file:
    print(result, file=file)
