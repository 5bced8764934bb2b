"""Actual against expected, in words and charts, for a fit's report and for a check's."""

from typing import Any, NamedTuple

import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.words import number
from selective_labels.offsets.report.charts import Chart, experience_chart

MOST_MISSES = 5
ROLES = {
    "unused": "not in the model",
    "fixed": "fixed factors",
    "offset": "an offset",
    "exposure": "the exposure",
}


class Along(NamedTuple):
    """One column's rows of `actual_expected`."""

    column: str
    role: str  # in words, unless it is a feature's
    rows: pd.DataFrame
    chart: Chart


def parts_of(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A single model's one part has no name."""
    if "part" not in table:
        return {"": table}
    return {str(name): rows for name, rows in table.groupby("part", sort=False)}


def along_each_column(rows: pd.DataFrame, adds: bool) -> list[Along]:
    """Of one part. `adds` says that its link is the identity."""
    groups = rows[rows["role"] != "overall"].groupby(["role", "column"], sort=False)
    return [
        Along(str(column), ROLES.get(str(role), ""), own, experience_chart(own, adds))
        for (role, column), own in groups
    ]


def comparison(row: Any, adds: bool) -> str:
    """Of one row of `actual_expected`."""
    said = f"{number(row.actual)} against an expected {number(row.expected)}"
    if adds:
        ends = row.actual, row.actual_low, row.actual_high
        size, low, high = (number(end - row.expected) for end in ends)
    else:
        ends = row.actual_to_expected, row.actual_to_expected_low, row.actual_to_expected_high
        size, low, high = (f"{end:.3f}" if 0.01 < end < 100 else number(end) for end in ends)
    reach = "too few rows for limits" if pd.isna(row.actual_low) else f"95%: {low} to {high}"
    return f"{said}, a {'difference' if adds else 'ratio'} of {size} ({reach})"


def misses(table: pd.DataFrame, adds: bool) -> list[str]:
    """The groups that chance can't explain, by Bonferroni's rule: the worst of each column."""
    tested = table[table["role"] != "overall"].dropna(subset="p_value")
    if not len(tested):
        return []
    beyond = tested[tested["p_value"] < 0.05 / len(tested)].sort_values("p_value", kind="stable")
    groups = f"the {count(len(tested), 'group')} of rows"
    if not len(beyond):
        return [f"None of {groups} is further from expected than chance allows among so many."]
    lines = [
        f"Of {groups}, {len(beyond):,} {'is' if len(beyond) == 1 else 'are'} further from expected "
        "than chance allows among so many."
    ]
    if not adds and (shared := _share_the_overall_miss(beyond, table)).any():
        lines[0] += f" In {shared.sum():,} of those, the ratio may be just that of all the rows."
        beyond = beyond[~shared]
    worst = beyond.drop_duplicates(["part", "column"] if "part" in table else "column")
    for row in worst.head(MOST_MISSES).itertuples():
        part = f"{str(row.part).capitalize()}: " if "part" in table else ""
        lines.append(f"{part}Where {row.column!r} is {row.band!r}: {comparison(row, adds)}.")
    return lines


def _share_the_overall_miss(groups: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    """Where the total is off, so is every large group, and naming those would say nothing new."""
    overall = table.loc[table["role"] == "overall"]
    ratio = overall["actual_to_expected"].iloc[0]
    if "part" in table:
        ratio = groups["part"].map(overall.set_index("part")["actual_to_expected"])
    return (groups["actual_to_expected_low"] <= ratio) & (
        groups["actual_to_expected_high"] >= ratio
    )
