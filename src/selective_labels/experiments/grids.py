"""The tables of a study that compares methods at each point of a grid."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from selective_labels.errors import Notice
from selective_labels.experiments import comparison
from selective_labels.experiments.summaries import errors_by_replicate, mean_curves
from selective_labels.methods.contraction import CONTRACTION

# No grid key may have one of these names. It may have a later column's, which then gives way.
COLUMNS = {*comparison.DIFFERENCES, "mae", "bias", "bias_se", "replicate", "rates"}
OWN_RATES = ["mae", "se", "bias", "bias_se", "replicates"]
SHARED = {"mae": "shared_mae", "se": "shared_se", "answered": "answered"}
INTERVALS = ["coverage", "width"]
LATER_COLUMNS = {*SHARED.values(), *INTERVALS, "acceptance_rate", "failure_rate", "truth"}


class GridPoint(NamedTuple):
    cells: dict[str, Any]  # its settings, as the first cells of a table's rows
    rows: pd.DataFrame  # of its replicates
    methods: list[str]
    as_reported: bool = False  # a small log, where contraction stands in as it does in a report

    @property
    def scored(self) -> pd.DataFrame:
        return comparison.as_reported(self.rows, self.methods) if self.as_reported else self.rows


@dataclass(frozen=True)
class Grid:
    """Each table is indexed by the point's place in `points`."""

    points: list[GridPoint]
    against: str = CONTRACTION.name

    def cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """The settings behind each of the table's rows."""
        every = pd.DataFrame([point.cells for point in self.points], range(len(self.points)))
        return every.loc[table.index].reset_index(drop=True)

    def with_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        cells = self.cells(table)
        ours = table.rename(columns={key: f"{key}_" for key in cells})
        return cells.join(ours.reset_index(drop=True))

    def errors(self) -> pd.DataFrame:
        return self._each(lambda p: comparison.errors(p.scored, p.methods).reset_index())

    def shared_errors(self) -> pd.DataFrame:
        """Its rows are those of `errors`."""

        def shared(point: GridPoint) -> pd.DataFrame:
            order = comparison.errors(point.scored, point.methods).index
            table = comparison.shared_errors(point.rows, point.methods, self.against)
            return table.reindex(order).reset_index()

        return self._each(shared)

    def replicates(self) -> pd.DataFrame:
        columns = ["method", "replicate", "mae", "bias", "rates"]
        return self._each(lambda point: errors_by_replicate(point.scored)[columns])

    def differences(self) -> pd.DataFrame:
        return self._each(lambda point: comparison.paired_differences(point.scored, self.against))

    def curves(self) -> pd.DataFrame:
        return self._each(lambda point: mean_curves(point.rows))

    def warn_of_silence(self) -> None:
        silent: dict[str, list[str]] = {}
        for point in self.points:
            where = ", ".join(f"{key}={value}" for key, value in point.cells.items())
            for method in sorted(set(point.methods) - set(point.rows["method"])):
                silent.setdefault(method, []).append(where)
        for method, places in silent.items():
            where = "anywhere" if len(places) == len(self.points) else f"at {'; '.join(places)}"
            warnings.warn(f"The method {method!r} gave no answer {where}.", Notice, stacklevel=1)

    def _each(self, summarise: Callable[[GridPoint], pd.DataFrame]) -> pd.DataFrame:
        tables = dict(enumerate(map(summarise, self.points)))
        filled = {place: table for place, table in tables.items() if len(table)}
        return pd.concat(filled or tables).droplevel(1)
