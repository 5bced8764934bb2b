"""Audit one log."""

from pathlib import Path

from selective_labels.audit.evaluation import evaluate

result = evaluate(snakemake.input.log, **snakemake.params.options)
result.save(Path(snakemake.output[0]).parent, figures=True)
Path(snakemake.log[0]).write_text(f"{result}\n", encoding="utf-8")
