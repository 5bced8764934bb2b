"""Paired differences between models, judged on the same cases."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from selective_labels.log.cases import Cases
from selective_labels.log.decisions import FAILED, STATES, SUCCEEDED
from selective_labels.log.keys import renumber
from selective_labels.methods.contraction import Redecision, contracted, redecided
from selective_labels.methods.uncertainty import Sample, critical_value, lower_tail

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
    from statsmodels.stats.multitest import multipletests

    tables = []
    for (name, first), (other_name, second) in combinations(groups.items(), 2):
        table = _contraction_difference(first, second, rates, confidence)
        bounds = _bounds(first, second, rates, confidence)
        tables.append(table.assign(model=name, other_model=other_name, **bounds))
    table = pd.concat(tables, ignore_index=True)
    decided, table["p_value"], *_ = multipletests(table["p_value"], 1 - confidence, "holm")
    winner = np.where(table["bound_high"] < 0, "model_better", "other_better")
    return table.assign(verdict=np.where(decided, winner, "undecided"))[COLUMNS]


def _contraction_difference(
    first: Cases, second: Cases, rates: np.ndarray, confidence: float
) -> pd.DataFrame:
    difference, margin = np.full((2, len(rates)), np.nan)
    defined = rates <= first.acceptance_rate + 1e-9
    if first.log.has_people and defined.any() and first.accepted.any():
        a, b = contracted(first, rates[defined]), contracted(second, rates[defined])
        sample, cell_a, cell_b = _joint_cells(a, b)
        difference[defined] = a.failure_rate - b.failure_rate
        error = _standard_error(sample, a.influence()[cell_a] - b.influence()[cell_b])
        margin[defined] = critical_value(confidence, sample.effective_size()) * error
    limits = {"ci_low": difference - margin, "ci_high": difference + margin}
    return pd.DataFrame({"acceptance_rate": rates, "difference": difference, **limits})


def _bounds(
    first: Cases, second: Cases, rates: np.ndarray, confidence: float
) -> dict[str, np.ndarray]:
    a, b = (redecided(group, rates, group.failed) for group in (first, second))
    sample, cell_a, cell_b = _joint_cells(a, b)
    only_first = a.cells[1][cell_a] - b.cells[1][cell_b]
    state = (cell_a % STATES)[:, None]
    share = np.bincount(sample.cell, sample.weight) / a.size
    limits, tails, units = [], [], sample.effective_size()
    for side in (-1, 1):
        failed = np.where(state >= SUCCEEDED, state == FAILED, side * only_first > 0)
        extreme = share @ (only_first * failed)
        # Treating the two thresholds as fixed overstates the variance a little.
        error = _standard_error(sample, (only_first * failed - extreme) / a.size)
        limits.append(extreme + side * critical_value(confidence, units) * error)
        tails.append(lower_tail(side * extreme / error, units))
    p_value = np.minimum(2 * np.min(tails, axis=0), 1)
    return {"bound_low": limits[0], "bound_high": limits[1], "p_value": p_value}


def _joint_cells(a: Redecision, b: Redecision) -> tuple[Sample, np.ndarray, np.ndarray]:
    """Cells of cases that are alike under both models, and each one's cell under either."""
    in_a, in_b = np.argsort(a.group.row), np.argsort(b.group.row)
    cells_of_b = len(b.cells[1])
    b_cell = np.empty_like(in_a)
    b_cell[in_a] = b.cells[0][in_b]
    keys, cell = renumber(a.cells[0] * cells_of_b + b_cell)
    sample = Sample(cell, a.group.weights, a.group.cluster)
    return sample, keys // cells_of_b, keys % cells_of_b


def _standard_error(sample: Sample, influence: np.ndarray) -> np.ndarray:
    # One case's worth of variance keeps a handful of disagreements from deciding.
    return np.sqrt(sample.variance(influence) + sample.effective_cases() ** -2)
