"""Run a batch of any study's replicates."""

from pkgutil import resolve_name

from pydantic import validate_call

from selective_labels.files.writing import write_table

job = snakemake.params
run = validate_call(resolve_name(f"selective_labels.studies.experiments.{job.function}"))
write_table(run(**job.arguments, replicates=job.replicates), snakemake.output[0])
