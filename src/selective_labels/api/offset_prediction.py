"""`offsets predict`: a file's columns as they came, and one more."""

from pathlib import Path

import pandas as pd

from selective_labels.api.copies import Original
from selective_labels.api.offset_results import refuse_overwriting
from selective_labels.errors import InputError
from selective_labels.offsets.storage.saved_premium import read_saved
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
    per_exposure: bool = False,
    flags: bool = False,
    strict: bool = False,
) -> list[str]:
    """Write the file's rows with their predictions, and any flags. Returns notes on the data."""
    saved = read_saved(model)
    refuse_overwriting(model, out)
    levels, numbers = saved.columns_read(with_offset, per_exposure)
    original = Original.read(path, levels, numbers, encoding, decimal)
    table, flag_column = original.table, f"{column}_flags"
    for name in [column, flag_column] if flags else [column]:
        if folded(name) in map(folded, table.frame.columns):
            raise InputError(
                f"{path.name} already has a column {name!r}. Name another with `column`."
            )
    original.check(out)
    prediction = saved.predict(table, with_offset, per_exposure, strict)
    added = pd.DataFrame({column: prediction}, table.frame.index)
    if flags:
        added[flag_column] = saved.flags(table)
    original.write(added, out)
    return table.notes
