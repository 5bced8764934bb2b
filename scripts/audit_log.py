"""Audit one log."""

import sys
from pathlib import Path

from selective_labels.api.evaluation import evaluate
from selective_labels.errors import InputError

try:
    result = evaluate(snakemake.input.log, **snakemake.params.options)
except InputError as error:
    sys.exit(f"Error in logs.{snakemake.wildcards.name}: {error}")
result.save(Path(snakemake.output[0]).parent)
Path(snakemake.log[0]).write_text(f"{result}\n", encoding="utf-8")
