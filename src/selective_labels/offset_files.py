"""`offsets fit` and `offsets predict`: from a file to files."""

from collections.abc import Callable
from pathlib import Path

from selective_labels.errors import InputError
from selective_labels.offsets.assessment import Assessment
from selective_labels.offsets.options import FileOptions
from selective_labels.offsets.saved import Saved
from selective_labels.reporting.offset_report import summary_text, write_report
from selective_labels.tables.reading import read_table
from selective_labels.tables.text import folded
from selective_labels.tables.writing import staged, write_table


def fit_file(
    path: str | Path,
    options: FileOptions,
    out: Path,
    progress: Callable[[str], None] = lambda step: None,
) -> str:
    """Write the model, its tables and report.html. Returns a summary in words."""
    progress(f"Reading {Path(path).name}")
    table = read_table(
        path,
        [str(name) for name in (options.target, *options.inputs, *options.ignore)],
        every_column=options.features is None,
        encoding=options.encoding,
        decimal=options.decimal,
    )
    assessment = Assessment.of(table, options, progress)
    progress("Writing the report")
    with staged(out) as scratch:
        assessment.saved.write(scratch / "model.json")
        for name, result in assessment.tables.items():
            write_table(result, scratch / f"{name}.csv")
        write_report(assessment, scratch)
    # An earlier GLM's tables would pass for this model's.
    for name in {"coefficients", "relativities"} - assessment.tables.keys():
        (out / f"{name}.csv").unlink(missing_ok=True)
    return summary_text(assessment)


def predict_file(
    model: Path,
    path: Path,
    out: Path,
    *,
    column: str,
    with_offset: bool,
    encoding: str,
    decimal: str | None,
) -> list[str]:
    """Write the file's rows with one more column. Returns notes on the data."""
    saved = Saved.read(model)
    needed = [feature.name for feature in saved.model.features]
    needed += [str(name) for name in saved.options.fixed_columns if with_offset]
    table = read_table(path, needed, every_column=True, encoding=encoding, decimal=decimal)
    if folded(column) in map(folded, table.frame.columns):
        raise InputError(
            f"{path.name} already has a column {column!r}. Name another with --column."
        )
    table.frame[column] = saved.predict(table, with_offset)
    write_table(table.frame, out, digits=None)
    return table.notes
