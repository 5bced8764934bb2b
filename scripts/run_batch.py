"""Run a batch of a study's replicates."""

from pkgutil import resolve_name

import pandas as pd
from pydantic import validate_call

from selective_labels.files.staging import staged
from selective_labels.files.writing import write_table

job, (output,) = snakemake.params, snakemake.output
run = validate_call(resolve_name(f"selective_labels.studies.experiments.{job.function}"))
logs = {"scored": snakemake.input.scored[0]} if snakemake.input.scored else {}
result = run(**job.arguments, **logs, replicates=job.replicates)
if output.endswith(".pkl"):
    with staged(output) as draft:
        pd.to_pickle(result, draft)
else:
    write_table(result, output)
