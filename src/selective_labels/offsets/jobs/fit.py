"""`offsets fit`: from a file to files."""

from collections.abc import Callable
from pathlib import Path

from selective_labels.files.origins import file_origin
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.files.writing import write_table
from selective_labels.offsets.assessment.fit import fit_and_assess
from selective_labels.offsets.jobs.claim_files import add_claims
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.jobs.results import RESULTS, write_for_use
from selective_labels.offsets.report.fit import summary_text, write_report

FULL_PRECISION = ("tariff", "relativities", "coefficients")  # prices are worked out from these


def fit_file(
    path: str | Path,
    options: FileOptions,
    out: Path,
    progress: Callable[[str], None] = lambda step: None,
    figures: bool = False,
) -> str:
    """Write the model, its tables and report.html. Returns a summary in words."""
    inputs = [path, *options.files]
    RESULTS.check(out, keep=inputs)
    progress(f"Reading {Path(path).name}")
    tables, excess = add_claims(table := _read(path, options), options)
    origins = {"Data": [file_origin(Path(file)) for file in inputs]}
    assessment = fit_and_assess(table, options, progress, excess)
    progress("Writing the report")
    with RESULTS.replacing(out, keep=inputs) as scratch:
        assessment.saved.write(model := scratch / "model.json")
        for name, result in (assessment.tables | tables).items():
            digits = None if name in FULL_PRECISION else 10
            write_table(result, scratch / f"{name}.csv", digits)
        write_for_use(assessment.saved, scratch)
        write_report(assessment, scratch, origins | {"Saved model": [file_origin(model)]}, figures)
    return summary_text(assessment)


def _read(path: str | Path, options: FileOptions) -> Table:
    needed = [options.target, *options.inputs, *options.ignore]
    joined = [] if options.claims_file is None else [options.target, options.claims]
    return read_table(
        path,
        [str(name) for name in needed if name not in joined],
        every_column=bool(joined)
        or any(o.features is None for o in (options, *options.variants())),
        encoding=options.encoding,
        decimal=options.decimal,
    )
