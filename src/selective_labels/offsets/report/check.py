"""A saved model against what happened, for the terminal and the report."""

from pathlib import Path
from typing import Any

import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.words import block, number
from selective_labels.offsets.assessment.assessment import Assessment
from selective_labels.offsets.report.experience import (
    along_each_column,
    comparison,
    misses,
    parts_of,
)
from selective_labels.offsets.report.fit import MOST_ROWS_SHOWN, accuracy, limits
from selective_labels.offsets.report.specification import Origins, data_facts, part_specifications
from selective_labels.offsets.report.stability import shift_findings, with_verdicts

NOTABLE_DISPERSION = 1.2


def summary_text(check: Assessment) -> str:
    notes = [f"Note. {note}" for note in check.notes]
    return block(headline(check), [*findings(check), *notes])


def headline(check: Assessment) -> str:
    overall = next(_overall(check).itertuples())
    counted = "" if check.event is None else f"{check.event!r} in "
    capped = ", capped," if getattr(overall, "part", "") in check.uncapped else ""
    return f"Actual {counted}{check.options.target!r}{capped} totals {_totals(check, overall)}"


def _totals(check: Assessment, row: Any) -> str:
    """Of an overall row of `actual_expected`, and then of the same rows with no cap."""
    said = f"{comparison(row, check.adds)}."
    if (real := check.uncapped.get(getattr(row, "part", ""))) is None:
        return said
    if check.adds:
        miss = f"a difference of {number(real - row.expected)}"
    else:
        miss = f"a ratio of {real / row.expected:.3f}"
    return f"{said} Without the model's cap it totals {number(real)}, {miss}."


def findings(check: Assessment) -> list[str]:
    whole, *parts = _overall(check).itertuples()
    lines = [f"{str(row.part).capitalize()}: {_totals(check, row)}" for row in parts]
    metrics = check.tables["metrics"].iloc[0]
    if "rows_changed" in metrics:
        lines.append(_edits(whole.before_edit, metrics))
    if check.family.name == "binary" and metrics["gini_high"] < 0:
        lines.append(
            "WARNING. The model ranks these rows backwards. If it gives the chance of the target's "
            "other value, name that value with `event`."
        )
    lines += misses(check.tables["actual_expected"], check.adds)
    if "stability" in check.tables:
        lines += shift_findings(check.tables["stability"])
    if pd.notna(metrics["d2"]):
        lines.append(accuracy(metrics))
    if check.family.name in ("poisson", "binomial") and whole.dispersion > NOTABLE_DISPERSION:
        lines.append(
            f"Rows vary {number(round(whole.dispersion, 1))} times as much as the "
            f"family {check.family.name} has it, and the limits allow for that."
        )
    return lines


def _edits(before: float, metrics: pd.Series) -> str:
    after = metrics["expected"]
    rows = count(int(metrics["rows_changed"]), "row")
    return (
        f"The edits in 'selected' change the predictions of {rows}, with changes from "
        f"{metrics['lowest_change']:+z.1%} to {metrics['highest_change']:+z.1%}. They take the "
        f"expected total from {number(before)} to {number(after)} ({after / before - 1:+z.1%}), "
        f"and the mean deviance from {metrics['mean_deviance_before_edit']:.6g} to "
        f"{metrics['mean_deviance']:.6g}."
    )


def _overall(check: Assessment) -> pd.DataFrame:
    return check.tables["actual_expected"].query("role == 'overall'")


def write_report(check: Assessment, folder: Path, origins: Origins) -> None:
    from selective_labels.core.page import write_page

    tables = check.tables
    adds = check.adds
    parts = parts_of(tables["actual_expected"])
    write_page(
        folder,
        "offsets/check.html",
        {},
        as_files=False,
        check=check,
        tables=tables,
        headline=headline(check),
        findings=findings(check),
        facts=data_facts(origins, check.options, check.rows_read, tables["left_out"]),
        # A tariff is its own specification.
        specifications=[] if check.saved.source else part_specifications(check.saved),
        experience={name: along_each_column(rows, adds) for name, rows in parts.items()},
        stability=with_verdicts(tables["stability"]) if "stability" in tables else None,
        adds=adds,
        limits=limits,
        number=number,
        most_rows=MOST_ROWS_SHOWN,
    )
