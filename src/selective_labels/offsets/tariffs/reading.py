"""A tariff's file, as it comes back from a spreadsheet."""

from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count, listing, suggestion
from selective_labels.core.notes import Notes
from selective_labels.core.storable import StoredFrame, StoredNotes
from selective_labels.core.text import FailedFormula, folded, spelled
from selective_labels.files.numbers import OTHER_MARK, evident_decimals, number_text
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family, FamilyName, Link
from selective_labels.offsets.tariffs.edits import (
    AS_WRITTEN,
    NAMES,
    spare_of,
    with_percentages,
    with_spares,
)
from selective_labels.offsets.tariffs.scorecards import FIGURES, POINT_COLUMNS, check_points
from selective_labels.offsets.tariffs.terms import KINDS_OF_ROLE, refuse_row
from selective_labels.offsets.tariffs.writing import CONDITION, CURVES, OTHER, UNNAMED_EVENT

NEEDED = ["role", "feature", "kind", "coefficient"]
WRITTEN = ["role", *CONDITION, *OTHER, "part", "coefficient", "relativity", AS_WRITTEN]
KNOWN = [*WRITTEN, *map(spare_of, NAMES), "link", "family", "selected", *POINT_COLUMNS]
# What a scorecard records of its rows. An older one has a slope's range, which sets nothing.
RECORDED = [*FIGURES, "lowest", "highest"]
KNOWN += [*RECORDED, "event", UNNAMED_EVENT]
OPEN_ENDS = {"start": "-", "floor": "-", "end": r"\+?", "cap": r"\+?", "relativity": ""}
EMPTY = ["", "na", "nan"]  # as R and NumPy write an empty cell
FAMILIES: dict[str, list[FamilyName]] = {
    "identity": ["gaussian"],
    "log": ["poisson", "gamma", "tweedie"],
    "logit": ["binary"],
    "cloglog": ["binary"],
}
IMPLIED = "it suits the tariff's link, and no column 'family' names another"
AGREEMENT = 1e-6  # a spreadsheet may save only the digits that it shows
NEAR = 0.25  # the most by which a percentage and the old relativity may exceed each other
MOST_SHOWN = 10
NO_CHANGE = (
    "looks like a change, but this column takes the new relativity itself. To raise a relativity "
    "of 1.5 by 10%, write 1.65."
)


@dataclass(frozen=True)
class Tariff:
    rows: StoredFrame  # indexed as in the file, with `selected` applied, and any points
    family: Family
    family_reason: str
    changes: StoredFrame  # the rows that `selected` changed
    notes: StoredNotes
    header: tuple[str, ...] = ()  # the features' names, with any stray spaces
    event: str | None = None  # the class whose chance it gives, if it says
    is_failure: bool = True  # False if that class was never named as the failure

    @classmethod
    def read(cls, table: Table, selected: bool = True) -> Self:
        """With `selected=False`, that column is checked but not applied."""
        cells = _Cells(table)
        family = _family(cells)
        rows = _conditions(cells)
        if (trials := rows["role"] == "trials").any():
            cells.refuse("role", trials & (family.link != "logit"), "needs the link logit.")
            family = Family.named("binomial")
        rows = rows.assign(**_effects(cells, rows, family.link))
        chosen = _selected(cells, rows).where(lambda values: values != rows["relativity"])
        changes = _changes(rows, chosen if selected else chosen * np.nan)
        rows.loc[changes.index, "relativity"] = changes["selected"]
        rows.loc[changes.index, "coefficient"] = np.log(changes["selected"])
        notes = Notes(table.notes)
        if len(changes):
            notes.add("tariff_edited", _described(changes))
        if cells.has("points"):
            problem = "is no number of points. Write the row's new points."
            cells.refuse("points", cells.is_percentage("points"), problem)
            rows = rows.assign(**{name: cells.numbers(name) for name in POINT_COLUMNS})
            check_points(rows, family, len(changes) > 0, notes)
        rows = rows.assign(**{name: cells.numbers(name) for name in RECORDED if cells.has(name)})
        if "share" in rows:
            cells.refuse("share", (rows["share"] < 0) | (rows["share"] > 1), "must be from 0 to 1.")
        if unread := [name for name in table.frame if folded(name) not in KNOWN]:
            notes.add(
                "unused_columns", f"These columns of the tariff were not used: {listing(unread)}."
            )
        reason = "the tariff names it" if cells.words("family").any() else IMPLIED
        named, unnamed = (next(filter(None, cells.text(n)), None) for n in ("event", UNNAMED_EVENT))
        changes, header = changes.reset_index(names="row"), cells.header()
        return cls(rows, family, reason, changes, notes, header, unnamed or named, not unnamed)

    def table(self) -> pd.DataFrame:
        """As `tariff` would write it."""
        rows = self.rows.reindex(columns=WRITTEN).reset_index(drop=True)
        unused = [name for name in ("part", AS_WRITTEN) if not rows[name].any()]
        if not rows["other_kind"].any():
            unused += OTHER
        if self.family.link == "identity":
            unused.append("relativity")
        return with_spares(rows.drop(columns=unused)).assign(link=self.family.link)

    def scorecard(self) -> pd.DataFrame | None:
        """The table with its own points, if it has any."""
        if "points" not in self.rows:
            return None
        return self.table().join(self.filled(POINT_COLUMNS).astype({"points": "Int64"}))

    def filled(self, columns: list[str]) -> pd.DataFrame:
        """Those of these columns that hold anything, row by row as in `table`."""
        return self.rows.filter(columns).dropna(axis="columns", how="all").reset_index(drop=True)


def open_tariff(path: Path, encoding: str = "utf-8", decimal: str | None = None) -> Table:
    """`decimal` may be meant for the data, so what the file shows comes first."""
    table = read_table(path, NEEDED, every_column=True, decimal=decimal, encoding=encoding)
    if table.delimiter is None:
        return table if table.typed else with_percentages(table, path, "selected")
    shown = evident_decimals(number_text(table.column("coefficient")))
    return replace(table, decimal=None, file_decimal=shown[0]) if shown else table


class _Cells:
    """A tariff's columns. One that the file lacks is empty."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def has(self, name: str) -> bool:
        return name in map(folded, self.table.frame.columns)

    def _raw(self, name: str) -> pd.Series:
        if not self.has(name):
            return pd.Series(None, self.table.frame.index, dtype=object)
        return self.table.column(name).astype(object)

    def text(self, name: str) -> pd.Series:
        """Without the apostrophe that keeps a spreadsheet from running a cell."""
        text = self._raw(name).map(lambda cell: "" if pd.isna(cell) else spelled(cell))
        return text.astype(object).str.replace(r"^'(?=[=+\-@])", "", regex=True)

    def words(self, name: str) -> pd.Series:
        words = self.text(name).str.lower()
        return words.mask(words.isin(EMPTY), "")

    def header(self) -> tuple[str, ...]:
        names = pd.concat([self._raw("feature"), self._raw("other_feature")])
        return tuple(name for name in names.unique() if isinstance(name, str))

    def is_signed(self, name: str) -> pd.Series:
        return self.text(name).str.match(r"[+\-−(]")

    def is_percentage(self, name: str) -> pd.Series:
        return self.text(name).str.contains("[%％]")

    def names(self, name: str, used: pd.Series) -> pd.Series:
        """A spare copy in brackets outlasts whatever a spreadsheet did to the name."""
        text = self.text(name)
        spare = self.text(spare_of(name)).str.extract(r"^\[(.*)\]$")[0]
        spoiled = self._raw(name).map(
            lambda cell: (
                isinstance(cell, date | time | timedelta | FailedFormula) and pd.notna(cell)
            )
        )
        remedy = "Format the column as text, and type the name again."
        self.refuse(name, spoiled & used & spare.isna(), f"is a date or a formula. {remedy}")
        if (restored := spare.notna() & (spare != text)).any():
            pairs = (f"{text[row]!r} as {spare[row]!r}" for row in text.index[restored][:3])
            self.table.notes.add(
                "restored_from_spare",
                f"In {count(int(restored.sum()), 'row')} of the tariff, {name!r} was taken from "
                f"{spare_of(name)!r}, which a spreadsheet leaves alone: {', '.join(pairs)}.",
                name,
            )
        return spare.fillna(text).astype(object)

    def numbers(self, name: str) -> pd.Series:
        """An end that is infinite is open, as an empty one is."""
        words = self.words(name)
        empty = words == ""
        if (sign := OPEN_ENDS.get(name.removeprefix("other_"))) is not None:
            empty |= words.str.fullmatch(rf"{sign}(inf|infinity|∞)")
        if empty.all():
            return pd.Series(np.nan, words.index)
        mark = self.table.decimal or self.table.file_decimal
        if self.table.delimiter and mark and name not in CONDITION + OTHER:
            # Such a column is never in thousands, so 1,050 must not be read as 1050.
            stray = words.str.contains(OTHER_MARK[mark], regex=False)
            self.refuse(name, stray, f"must have the decimal mark {mark!r}, as the rest has.")
        # As typed, since a last row that happens to equal the sum of the others is no total.
        filled = replace(self.table, frame=self._raw(name).mask(empty).to_frame(name), typed=True)
        values = pd.Series(filled.numbers(name, allow_missing=True), words.index)
        self.refuse(name, values.isna() & ~empty, "is not a number. Correct it, or clear it.")
        return values

    def refuse(self, name: str, rows: pd.Series, problem: str) -> None:
        if rows.any():
            Table(self._raw(name).to_frame(name)).refuse(name, rows.to_numpy(bool), problem)

    def choice(self, name: str, known: Any) -> Any:
        """The one value of a column, which need not be in every row."""
        words = self.words(name)
        self.refuse(name, ~words.isin(["", *known]), f"is not one of {listing(known)}.")
        first = next((word for word in words if word), None)
        self.refuse(name, ~words.isin(["", first]), f"differs from {first!r} above it.")
        return first


def _family(cells: _Cells) -> Family:
    if (link := cells.choice("link", get_args(Link))) is None:
        raise InputError(
            "It has no column 'link' to say what its rows add up to. Add one that holds log for "
            "counts and amounts, logit or cloglog for chances, or identity for a gaussian model. "
            "Or write the tariff again from its model, with offsets.load(folder).tariff()."
        )
    return Family.named(cells.choice("family", FAMILIES[link]) or FAMILIES[link][0], link=link)


def _conditions(cells: _Cells) -> pd.DataFrame:
    """The columns that say where each row applies."""
    rows = pd.DataFrame({name: cells.words(name) for name in ("role", "part", AS_WRITTEN)})
    for prefix in ("", "other_"):
        kind = rows[f"{prefix}kind"] = cells.words(f"{prefix}kind")
        feature = cells.names(f"{prefix}feature", used=kind != "")
        rows[f"{prefix}feature"] = feature.mask((kind == "") & feature.str.lower().isin(EMPTY), "")
        rows[f"{prefix}level"] = cells.names(f"{prefix}level", used=kind == "level")
        for name in CONDITION[3:]:
            rows[prefix + name] = cells.numbers(prefix + name)
    for row in rows.itertuples():
        _check_role(row)
    if not (rows["role"] == "base").any():
        raise InputError("It has no row with the role 'base', which every price starts from.")
    return rows


def _check_role(row: Any) -> None:
    if (kinds := KINDS_OF_ROLE.get(row.role)) is None:
        refuse_row(row.Index, f"{row.role!r} is no role. {suggestion(row.role, KINDS_OF_ROLE)}")
    crossed = row.role == "interaction"
    if not crossed and (row.other_feature or row.other_kind):
        refuse_row(row.Index, "it has a second feature, so its role must be 'interaction'.")
    sides = [(row.feature, row.kind)]
    if crossed:
        sides.append((row.other_feature, row.other_kind))
    for feature, kind in sides:
        if kind not in kinds:
            problem = f"the role {row.role!r} can't have the kind {kind!r}."
            refuse_row(row.Index, f"{problem} {suggestion(kind, kinds)}")
        if not feature and kind != "base":
            refuse_row(row.Index, "it must name its feature.")
    if crossed and row.feature == row.other_feature:
        refuse_row(row.Index, f"{row.feature!r} can't interact with itself.")


def _effects(cells: _Cells, rows: pd.DataFrame, link: str) -> dict[str, pd.Series]:
    """The coefficient and the relativity. Either gives the other, and both must agree."""
    coefficient = cells.numbers("coefficient")
    relativity = cells.numbers("relativity")
    has_none = rows[["kind", "other_kind"]].isin(CURVES).any(axis="columns") | (link == "identity")
    has_none |= rows["role"] == "trials"
    problem = "can't be used: a curve has no relativity, nor has any row under the identity link."
    cells.refuse("relativity", has_none & relativity.notna(), problem)
    cells.refuse("relativity", coefficient.isna() & cells.is_signed("relativity"), NO_CHANGE)
    cells.refuse("relativity", coefficient.isna() & (relativity <= 0), "must be positive.")
    coefficient = coefficient.fillna(np.log(relativity.where(relativity > 0)))
    cells.refuse("coefficient", coefficient.isna(), "is missing, and the row has no relativity.")
    with np.errstate(over="ignore"):
        implied = np.exp(coefficient).mask(has_none)
    cells.refuse(
        "relativity",
        relativity.notna() & ~np.isclose(relativity, implied, rtol=AGREEMENT, atol=1e-9),
        "is not EXP(coefficient), so one of them was changed or rounded. Put a new relativity in "
        "a column 'selected', or clear the one of the two that should not count.",
    )
    return {"coefficient": coefficient, "relativity": relativity.fillna(implied)}


def _selected(cells: _Cells, rows: pd.DataFrame) -> pd.Series:
    selected = cells.numbers("selected")
    cells.refuse(
        "selected",
        selected.notna() & rows["relativity"].isna(),
        "has no relativity to replace: a logarithm, a spline and the identity link have none. "
        "Clear it.",
    )
    cells.refuse("selected", cells.is_signed("selected"), NO_CHANGE)
    cells.refuse("selected", selected <= 0, "must be positive. It multiplies, so 1 is no change.")
    # A percentage is a relativity only if it moves the row little, and less than such a rise would.
    is_far = np.abs(np.log(selected / rows["relativity"])) > np.log1p(selected.clip(upper=NEAR))
    cells.refuse("selected", cells.is_percentage("selected") & is_far, NO_CHANGE)
    return selected


def _changes(rows: pd.DataFrame, selected: pd.Series) -> pd.DataFrame:
    shown = [name for name in NAMES if not name.startswith("other_") or rows["other_kind"].any()]
    changes = rows[[*shown, "relativity"]].assign(selected=selected)[selected.notna()]
    return changes.assign(change=changes["selected"] / changes["relativity"] - 1)


def _described(changes: pd.DataFrame) -> str:
    each = [
        f"row {row}, {listing(filter(None, change.filter(NAMES)))}: "
        f"{change['relativity']:.6g} to {change['selected']:.6g} ({change['change']:+.2%})"
        for row, change in changes.head(MOST_SHOWN).iterrows()
    ]
    if len(changes) > MOST_SHOWN:
        each.append(f"and {len(changes) - MOST_SHOWN:,} more")
    return f"'selected' changes {count(len(changes), 'row')} of the tariff: {'; '.join(each)}"
