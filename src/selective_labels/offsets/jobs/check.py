"""`offsets check`: from a saved model and a file to a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.settings import as_list
from selective_labels.files.folders import Results
from selective_labels.files.origins import file_origin
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.files.writing import write_table
from selective_labels.offsets.assessment.checking import check
from selective_labels.offsets.jobs.claim_files import add_claims
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.report.check import summary_text, write_report
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium
from selective_labels.offsets.tariffs.building import read_model

RESULTS = Results(
    "offsets check",
    always=["actual_expected.csv", "metrics.csv", "left_out.csv", "report.html"],
    sometimes=["edits.csv", "unmatched_claims.csv"],
)
FOR_A_PREMIUM = ("claims_file", "policy_id", "missing_amounts")


def check_file(
    model_path: Path,
    path: Path,
    given: dict[str, Any],
    by: list[str],
    out: Path,
    progress: Callable[[str], None] = lambda step: None,
) -> str:
    """Write the tables and report.html. `given` has `FileOptions`. Returns a summary in words."""
    model = read_model(model_path, decimal=given.get("decimal"))
    model_file = model_path / "model.json" if model_path.is_dir() else model_path
    options = _options(model, given)
    files = [path, *map(Path, options.files)]
    RESULTS.check(out, keep=[model_file, *files])
    progress(f"Reading {path.name}")
    table = _read(path, model, options, by)
    origins = {"Model": [file_origin(model_file)], "Data": [file_origin(file) for file in files]}
    tables: dict[str, pd.DataFrame] = {}
    if options.claims_file is not None and len(unmatched := add_claims(table, options)):
        tables["unmatched_claims"] = unmatched
    progress("Comparing actual with expected")
    unedited = None
    if tariff := model.source:
        table.notes += tariff.notes
        unedited = read_model(model_path, selected=False, decimal=options.decimal)
        if len(tariff.changes):
            tables["edits"] = tariff.changes
    found = check(table, options, model, by, unedited)
    found.tables.update(tables)
    with RESULTS.replacing(out, keep=[model_file, *files]) as scratch:
        for name, result in found.tables.items():
            write_table(result, scratch / f"{name}.csv")
        write_report(found, scratch, origins)
    return summary_text(found)


def _options(model: SavedModel | SavedPremium, given: dict[str, Any]) -> FileOptions:
    if isinstance(model, SavedPremium):
        if stray := [name for name in ("family", "power", "event") if name in given]:
            raise InputError(f"A premium has its own families, so it takes no `{stray[0]}`.")
        return FileOptions.checked(given | {"claims": model.claims})
    if unused := [name for name in FOR_A_PREMIUM if name in given]:
        raise InputError(f"`{unused[0]}` is only for a model of frequency times severity.")
    return FileOptions.checked(given)


def _read(
    path: Path, model: SavedModel | SavedPremium, options: FileOptions, by: list[str]
) -> Table:
    levels, numbers = model.columns_read(with_offset=True, per_exposure=False)
    target = options.target if options.claims_file is None else options.policy_id
    needed = [target, *levels, *numbers, *by, *options.categorical, *as_list(options.weight)]
    return read_table(
        path,
        list(dict.fromkeys(map(str, needed))),
        every_column=options.claims is not None,  # a premium can do without its count
        encoding=options.encoding,
        decimal=options.decimal,
    )
