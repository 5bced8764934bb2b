"""The tables of a study that compares methods at each point of a grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from selective_labels.core.notes import warn
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.studies.experiments import summaries
from selective_labels.studies.experiments.summaries import errors_by_replicate, mean_curves

OWN_RATES = ["mae", "se", "bias", "bias_se", "replicates"]
SHARED = {"mae": "shared_mae", "se": "shared_se", "answered": "answered"}
INTERVALS = ["coverage", "width"]


@dataclass(frozen=True)
class GridPoint:
    cells: dict[str, Any]  # its settings, as the first cells of a table's rows
    rows: pd.DataFrame  # of its replicates
    methods: list[str]
    as_reported: bool = False  # a small log, where contraction stands in as it does in a report

    @cached_property
    def scored(self) -> pd.DataFrame:
        return summaries.as_reported(self.rows, self.methods) if self.as_reported else self.rows

    @cached_property
    def errors(self) -> pd.DataFrame:
        return summaries.errors(self.scored, self.methods)


@dataclass(frozen=True)
class Grid:
    """Each table is indexed by the point's place in `points`."""

    points: list[GridPoint]
    against: str = CONTRACTION.name

    def along(self, key: str, values: list[Any]) -> "Grid":
        """The same points, each known by one of `values` alone."""
        pairs = zip(self.points, values, strict=True)
        return Grid([replace(point, cells={key: value}) for point, value in pairs], self.against)

    @property
    def settings(self) -> pd.DataFrame:
        """A row for each point."""
        return pd.DataFrame([point.cells for point in self.points], range(len(self.points)))

    def cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """The settings behind each of the table's rows."""
        return self.settings.loc[table.index].reset_index(drop=True)

    def with_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        cells = self.cells(table)
        for key in cells.columns.intersection(table.columns):
            warn(f"The grid has a key {key!r}, so our column is '{key}_'.")
        ours = table.rename(columns={key: f"{key}_" for key in cells})
        return cells.join(ours.reset_index(drop=True))

    def errors(self) -> pd.DataFrame:
        return self._each(lambda p: p.errors.reset_index())

    def shared_errors(self) -> pd.DataFrame:
        """Its rows are those of `errors`."""

        def shared(point: GridPoint) -> pd.DataFrame:
            table = summaries.shared_errors(point.rows, point.methods, self.against)
            return table.reindex(point.errors.index).reset_index()

        return self._each(shared)

    def replicates(self) -> pd.DataFrame:
        columns = ["method", "replicate", "mae", "bias", "rates"]
        return self._each(lambda point: errors_by_replicate(point.scored)[columns])

    def differences(self) -> pd.DataFrame:
        return self._each(lambda point: summaries.paired_differences(point.scored, self.against))

    def curves(self) -> pd.DataFrame:
        return self._each(lambda point: mean_curves(point.rows))

    def warn_of_silence(self) -> None:
        def silent(point: GridPoint) -> set[str]:
            return set(point.methods) - set(point.rows["method"])

        for method, where in self._places(silent).items():
            _note(f"The method {method!r} gave no answer {where or 'anywhere'}.")

    def warn_of_unscored(self) -> None:
        """Say why a method that did answer is missing from the figure."""

        def unscored(point: GridPoint) -> set[str]:
            if self.against not in (answering := set(point.rows["method"])):
                return {self.against}
            missed = answering - set(summaries.at_rates_of(self.against, point.rows)["method"])
            return set(filter(summaries.is_about_the_model, missed))

        for method, where in self._places(unscored).items():
            if method == self.against:
                why = f"Methods are scored at the rates that {method!r} reaches, so none has a"
            else:
                why = f"{method!r} answered at no rate that {self.against!r} reaches, so it has no"
            lacks = " ".join([why, SHARED["mae"], where]).rstrip()
            _note(f"{lacks}. The column mae scores each method at its own rates.")

    def _places(self, find: Callable[[GridPoint], set[str]]) -> dict[str, str]:
        """Words for the points at which each method is found. None are needed for all points."""
        found: dict[str, list[str]] = {}
        for point in self.points:
            where = ", ".join(f"{key}={value}" for key, value in point.cells.items())
            for method in sorted(find(point)):
                found.setdefault(method, []).append(where)
        return {
            method: "" if len(places) == len(self.points) else f"at {'; '.join(places)}"
            for method, places in found.items()
        }

    def _each(self, summarise: Callable[[GridPoint], pd.DataFrame]) -> pd.DataFrame:
        tables = dict(enumerate(map(summarise, self.points)))
        filled = {place: table for place, table in tables.items() if len(table)}
        return pd.concat(filled or tables).droplevel(1)


def _note(sentence: str) -> None:
    warn(sentence)
