"""Fit an offset model to a user's file."""

import sys
from pathlib import Path

from selective_labels.api.offset_files import fit_file
from selective_labels.errors import InputError
from selective_labels.offsets.file_options import FileOptions

options = FileOptions.checked(snakemake.params.options)
try:
    summary = fit_file(snakemake.input.data, options, Path(snakemake.output[0]).parent)
except InputError as error:
    sys.exit(f"Error in offset_models.{snakemake.wildcards.name}: {error}")
Path(snakemake.log[0]).write_text(f"{summary}\n", encoding="utf-8")
