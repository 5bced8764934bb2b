"""`offsets predict`: a file, with one more column."""

from pathlib import Path

from selective_labels.errors import InputError
from selective_labels.offsets.saved import Saved
from selective_labels.tables.reading import read_table
from selective_labels.tables.text import folded
from selective_labels.tables.writing import write_table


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
