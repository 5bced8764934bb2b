"""What has shifted since training, in words."""

from pathlib import Path

import pandas as pd

from selective_labels.core.notes import Notes
from selective_labels.core.words import block, some_of

# The customary marks of a stability index.
SOME_SHIFT = 0.1
LARGE_SHIFT = 0.25
LEVEL = 0.01


def with_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    index = table["stability_index"]
    said = pd.Series("stable", table.index).mask(index >= SOME_SHIFT, "shifted a little")
    said = said.mask(index >= LARGE_SHIFT, "shifted")
    by_chance = (index >= SOME_SHIFT) & (table["p_value"] > LEVEL)
    return table.assign(verdict=said.mask(by_chance, "too few rows to tell"))


def shift_findings(table: pd.DataFrame) -> list[str]:
    """The gravest first."""
    table = with_verdicts(table).sort_values("stability_index", ascending=False)
    openings = {
        "shifted": "WARNING. These have shifted since training",
        "shifted a little": "These have shifted a little since training",
        "too few rows to tell": "These differ from training, but no more than so few rows may",
    }
    lines = []
    for verdict, opening in openings.items():
        if len(rows := table[table["verdict"] == verdict]):
            each = (f"{row.column!r} {row.stability_index:.2f}" for row in rows.itertuples())
            lines.append(f"{opening}, by their stability index: {some_of(each)}.")
    return lines or [f"Nothing has shifted since training: every index is under {SOME_SHIFT}."]


def shift_summary(table: pd.DataFrame, notes: Notes) -> str:
    first, *others = shift_findings(table)
    return block(first, [*others, *(f"Note. {note}" for note in notes)])


def write_shift_report(
    table: pd.DataFrame, notes: Notes, facts: dict[str, list[str]], folder: Path
) -> None:
    from selective_labels.core.page import write_page

    shown = {"findings": shift_findings(table), "stability": with_verdicts(table)}
    write_page(folder, "offsets/stability.html", {}, False, notes=notes, facts=facts, **shown)
