"""`offsets check`: from a saved model and a file to a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.settings import as_list
from selective_labels.files.folders import Results
from selective_labels.files.origins import file_origin
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.files.writing import write_table
from selective_labels.offsets.assessment.checking import check
from selective_labels.offsets.assessment.stability import shares_on_card, stability
from selective_labels.offsets.jobs.claim_files import add_claims
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.observations import read_weights
from selective_labels.offsets.report.check import summary_text, write_report
from selective_labels.offsets.report.stability import shift_summary, write_shift_report
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium
from selective_labels.offsets.tariffs.building import read_model

RESULTS = Results(
    "offsets check",
    always=["report.html"],
    sometimes=[
        *("actual_expected.csv", "metrics.csv", "left_out.csv", "stability.csv"),
        *("edits.csv", "unmatched_claims.csv"),
    ],
)
FOR_A_PREMIUM = ("claims", "claims_file", "policy_id", "missing_amounts")
WITHOUT_TARGET = ("weight", "encoding", "decimal")
COUNTED = "(claims)"  # the column that a claims file's rows are counted into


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
    if "target" not in given:
        return _check_shifts(model, model_file, path, given | ({"by": by} if by else {}), out)
    options = _options(model, given)
    files = [path, *map(Path, options.files)]
    RESULTS.check(out, keep=[model_file, *files])
    progress(f"Reading {path.name}")
    table = _read(path, model, options, by)
    origins = {"Model": [file_origin(model_file)], "Data": [file_origin(file) for file in files]}
    tables, excess = add_claims(table, options)
    if options.claims == COUNTED:
        table.notes[:] = table.notes.without("claims_counted")
    progress("Comparing actual with expected")
    unedited = None
    if tariff := model.source:
        table.notes += tariff.notes
        unedited = read_model(model_path, selected=False, decimal=options.decimal)
        if len(tariff.changes):
            tables["edits"] = tariff.changes
    found = check(table, options, model, by, unedited, excess)
    found.tables.update(tables)
    with RESULTS.replacing(out, keep=[model_file, *files]) as scratch:
        _write_tables(found.tables, scratch)
        write_report(found, scratch, origins)
    return summary_text(found)


def _check_shifts(
    model: SavedModel | SavedPremium, model_file: Path, path: Path, given: dict[str, Any], out: Path
) -> str:
    """With no outcomes."""
    if unused := [name for name in given if name not in WITHOUT_TARGET]:
        raise InputError(f"`{unused[0]}` needs `target`, the column of what happened.")
    options = FileOptions.checked(given | {"target": ""})
    RESULTS.check(out, keep=[model_file, path])
    if not (model.profile or shares_on_card(model)):
        raise InputError(
            "This model holds no record of its training rows, so no shift can be measured. Give "
            "the folder that holds model.json, or fit an older model again. Or give `target`."
        )
    levels, numbers = model.columns_read(with_offset=True, per_exposure=True)
    needed = list(dict.fromkeys(map(str, [*levels, *numbers, *as_list(options.weight)])))
    table = read_table(path, needed, encoding=options.encoding, decimal=options.decimal)
    weight = np.ones(len(table)) if options.weight is None else read_weights(table, options.weight)
    if not weight.any():
        raise InputError("No row has a positive weight.")
    shifts = stability(model, table, weight)
    facts = {"Model": [file_origin(model_file)], "Data": [file_origin(path)]}
    notes = table.notes.distinct()
    with RESULTS.replacing(out, keep=[model_file, path]) as scratch:
        _write_tables({"stability": shifts}, scratch)
        write_shift_report(shifts, notes, facts | {"Rows": [f"{len(table):,}"]}, scratch)
    return shift_summary(shifts, notes)


def _write_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    for name, result in tables.items():
        shown = result.drop(columns="p_value") if name == "stability" else result
        write_table(shown, folder / f"{name}.csv")


def _options(model: SavedModel | SavedPremium, given: dict[str, Any]) -> FileOptions:
    if isinstance(model, SavedPremium):
        if stray := [name for name in ("family", "power", "event") if name in given]:
            raise InputError(f"A premium has its own families, so it takes no `{stray[0]}`.")
        if given.get("claims", model.claims) != model.claims:
            raise InputError(f"This premium counts its claims in {model.claims!r}. Omit `claims`.")
        cap = model.claim_cap if "claims_file" in given else None
        return FileOptions.checked(given | {"claims": model.claims, "claim_cap": cap})
    if "claims_file" in given and model.from_tariff and model.model.family.link == "log":
        # With `claims`, a family would be taken for the frequency's.
        family = {name: given[name] for name in ("family", "power") if name in given}
        own = FileOptions.checked({"target": given["target"]} | family)
        rest = {name: value for name, value in given.items() if name not in family}
        options = FileOptions.checked({"claims": COUNTED} | rest)
        return options.model_copy(update={"family": own.family, "power": own.power})
    if unused := [name for name in FOR_A_PREMIUM if name in given]:
        raise InputError(
            f"`{unused[0]}` is only for a model of frequency times severity, or for its tariff "
            "with `claims_file`."
        )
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
