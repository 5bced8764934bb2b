"""Fit an offset model to a user's file."""

from pathlib import Path

from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.jobs.fit import fit_file

options = FileOptions.checked(snakemake.params.options)
summary = fit_file(snakemake.params.path, options, Path(snakemake.output[0]).parent, figures=True)
with Path(snakemake.log[0]).open("a", encoding="utf-8") as file:
    print(summary, file=file)
