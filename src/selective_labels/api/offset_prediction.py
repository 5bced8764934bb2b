"""`offsets predict`: a file's columns as they came, and one more."""

from pathlib import Path

import pandas as pd

from selective_labels.api.copies import Original
from selective_labels.errors import InputError
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.tables.text import folded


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
    saved = SavedModel.read(model)
    levels = [feature.name for feature in saved.model.features if feature.levels]
    numbers = [feature.name for feature in saved.model.features if not feature.levels]
    numbers += [str(name) for name in saved.options.fixed_columns if with_offset]
    original = Original.read(path, levels, numbers, encoding, decimal)
    table = original.table
    if folded(column) in map(folded, table.frame.columns):
        raise InputError(
            f"{path.name} already has a column {column!r}. Name another with `column`."
        )
    original.check(out)
    original.write(
        pd.DataFrame({column: saved.predict(table, with_offset)}, table.frame.index), out
    )
    return table.notes
