"""Paired differences between models, judged on the same cases."""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from selective_labels.core.keys import paired
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums, filled_cells
from selective_labels.decision_log.decisions import FAILED, IS_FAILED, STATES, SUCCEEDED
from selective_labels.methods.contraction import contracted, redecided
from selective_labels.methods.curve import critical_value, lower_tail
from selective_labels.methods.policy import Policy, Tally

COLUMNS = [
    *("model", "other_model", "acceptance_rate", "verdict", "difference", "ci_low", "ci_high"),
    *("bound_low", "bound_high", "p_value"),
]


def paired_differences(
    groups: Mapping[str, Cases], rates: np.ndarray, confidence: float
) -> pd.DataFrame:
    """Failure rate of `model` less that of `other_model`, for each pair.

    `groups` are the lenient group's cases as each model ranks them.
    `difference` and its interval are contraction's. The bounds, on which the verdict rests, also
    allow for unseen outcomes, which cancel on the cases that both models treat alike.
    Intervals hold for one row at a time. `p_value`, and so the verdict, allow for the whole table
    by Holm's method: among equally good models, some pair would otherwise win at some rate.
    """
    if len(groups) < 2:
        return pd.DataFrame(columns=COLUMNS)
    tables = []
    for (name, first), (other_name, second) in combinations(groups.items(), 2):
        table = _contraction_difference(first, second, rates, confidence)
        bounds = _bounds(first, second, rates, confidence)
        tables.append(table.assign(model=name, other_model=other_name, **bounds))
    table = pd.concat(tables, ignore_index=True)
    ordered = table["p_value"].sort_values()
    table["p_value"] = (ordered * np.arange(len(table), 0, -1)).cummax().clip(upper=1)
    decided = table["p_value"] <= 1 - confidence
    winner = np.where(table["bound_high"] < 0, "model_better", "other_better")
    return table.assign(verdict=np.where(decided, winner, "undecided"))[COLUMNS]


def _contraction_difference(
    first: Cases, second: Cases, rates: np.ndarray, confidence: float
) -> pd.DataFrame:
    difference, margin = np.full((2, len(rates)), np.nan)
    defined = rates <= first.acceptance_rate + 1e-9
    if first.log.has_people and defined.any() and first.accepted.any():
        pair = _Pair(first, second, lambda group: contracted(group, rates[defined]))
        difference[defined] = np.subtract(*(t.failure_rate(p) for t, p in pair.sides))
        influence = pair.less(lambda t, p: t.influence(t.failures(p, t.expected())))
        margin[defined] = critical_value(confidence, pair.units) * pair.error(influence)
    limits = {"ci_low": difference - margin, "ci_high": difference + margin}
    return pd.DataFrame({"acceptance_rate": rates, "difference": difference, **limits})


def _bounds(
    first: Cases, second: Cases, rates: np.ndarray, confidence: float
) -> dict[str, np.ndarray]:
    pair = _Pair(first, second, lambda group: redecided(group, rates, IS_FAILED))
    only_first = pair.less(lambda tally, policy: tally.accepts(policy) * np.ones(STATES))
    totals, state = pair.sums.totals[0], pair.cells[0] % STATES
    limits, tails = [], []
    for side in (-1, 1):
        more = only_first * np.where(state >= SUCCEEDED, state == FAILED, side * only_first > 0)
        extreme = more @ totals / totals.sum()
        # Treating the two thresholds as fixed overstates the variance a little.
        error = pair.error((more - extreme[:, None]) / totals.sum())
        limits.append(extreme + side * critical_value(confidence, pair.units) * error)
        tails.append(lower_tail(side * extreme / error, pair.units))
    p_value = np.minimum(2 * np.min(tails, axis=0), 1)
    return {"bound_low": limits[0], "bound_high": limits[1], "p_value": p_value}


class _Pair:
    """A policy of each model, on cells of the cases that are alike under both."""

    def __init__(self, first: Cases, second: Cases, policy_of: Callable[[Cases], Policy]) -> None:
        policies = [policy_of(group) for group in (first, second)]
        a, b = Tally(first, policies[:1]), Tally(second, policies[1:])
        self.sides = [(a, policies[0]), (b, policies[1])]
        cell_of_row = np.empty(len(first.log), b.sums.cell.dtype)
        cell_of_row[second.row] = b.sums.cell
        in_second = cell_of_row[first.row]
        keys, cell = filled_cells(
            paired(a.sums.cell // STATES, in_second, b.sums.cells), first.open
        )
        run, second_cell = np.divmod(keys, b.sums.cells)
        self.cells = paired(run, second_cell % STATES, STATES), second_cell  # under either model
        self.sums = CellSums(cell, len(keys), first.cluster, first.weight, pending=first.open)
        self._cases, self.units = a.size()

    def less(self, table_of: Callable[[Tally, Policy], np.ndarray]) -> np.ndarray:
        """The first model's table less the second's: figures × cells."""
        first, second = (
            table_of(tally, policy).reshape(-1, tally.sums.cells)[:, cells]
            for (tally, policy), cells in zip(self.sides, self.cells, strict=True)
        )
        return first - second

    def error(self, influence: np.ndarray) -> np.ndarray:
        """One case's worth of variance keeps a handful of disagreements from deciding."""
        return np.sqrt(self.sums.variance(influence) + self._cases**-2)
