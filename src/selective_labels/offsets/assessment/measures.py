"""How well predictions match outcomes, judged in ways that the offset can't flatter."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.intervals import (
    Jackknife,
    Prices,
    Units,
    has_too_few_claims,
    with_limits,
)
from selective_labels.offsets.assessment.totals import bands, feature_cells, rows_by_fold, totals
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.observations import WIDEST_OFFSET, Observations
from selective_labels.terms.numbers import Number

HARMLESS_MISS = 0.03  # of a typical row's prediction


@dataclass(frozen=True)
class Diagnostics:
    """`summary` has deviance, null_deviance, totals, and d2 and gini with their 95% limits."""

    summary: pd.Series
    by_exposure: pd.DataFrame
    by_feature: pd.DataFrame
    lift: pd.DataFrame
    lorenz: pd.DataFrame
    offset_test: pd.DataFrame

    @classmethod
    def of(cls, backtest: Backtest) -> Self:
        data, mean = backtest.data, backtest.mean
        fixed = data.offset if backtest.parts[0].saved.options.exposure is None else data.exposure
        fixed = fixed if data.trials is None else data.trials
        by_feature = {
            feature.name: totals(data, feature_cells(feature, values), expected=mean)
            for feature, values in zip(backtest.layout.features, data.x.T, strict=True)
        }
        return cls(
            pd.Series(summary_of(backtest)),
            totals(data, bands(fixed), expected=mean),
            pd.concat(by_feature, names=["feature"]).reset_index(0)
            if by_feature
            else pd.DataFrame(),
            lift(backtest),
            lorenz(backtest),
            offset_coefficients(backtest),
        )


def summary_of(backtest: Backtest, groups: np.ndarray | None = None) -> dict[str, float]:
    """`groups` has a code for each row of the user's table."""
    data = backtest.data
    units = Units.of(backtest.family, data, groups, backtest.fold)
    measures = with_limits(measures_of(backtest, units))
    return {
        "rows": int(data.starts_row.sum()),
        "deviance": (deviance := backtest.deviance),
        "mean_deviance": deviance / data.weight.sum(),
        "null_deviance": backtest.null_deviance,
        "d2": measures.pop("d2"),
        "gini": measures.pop("gini"),
        "actual": data.weight @ data.y,
        "expected": data.weight @ backtest.mean,
        **measures,
    }


def measures_of(backtest: Backtest, units: Units) -> dict[str, Jackknife]:
    """By the target, family and null model of the `units`, which may be another model's."""
    fits = [Prices(fit.mean, rate_per(fit, units.data)) for fit in backtest.by_each_fit()]
    return units.measures(backtest.mean, rate_per(backtest, units.data), fits)


def rate_per(backtest: Backtest, data: Observations) -> np.ndarray:
    """Per unit of that exposure, even for a model that does without it."""
    if np.array_equal(backtest.data.exposure, data.exposure):
        return backtest.rate
    return backtest.mean / data.exposure


def lift(backtest: Backtest, by: np.ndarray | None = None, **others: np.ndarray) -> pd.DataFrame:
    """In bands of the rate, or of `by`, with equal exposure. Each fold is banded by itself."""
    data = backtest.data
    cells = bands(backtest.rate if by is None else by, data.exposure * data.weight, backtest.fold)
    return totals(data, cells, **{"expected": backtest.mean} | others)


def lorenz(backtest: Backtest) -> pd.DataFrame:
    """Rows ranked on the rate, within their fold. The prediction would reward knowing exposure."""
    data = backtest.data
    columns = ["exposure_share", "actual_share"]
    if data.y.min() < 0 or data.y.max() == 0 or has_too_few_claims(backtest.family, data):
        return pd.DataFrame(columns=columns)
    grid = np.arange(101) / 100
    total = np.zeros(101)
    for rows in rows_by_fold(backtest.fold):
        _, rank = np.unique(backtest.rate[rows], return_inverse=True)
        exposure, actual = (
            np.append(0, np.cumsum(np.bincount(rank, (data.weight * v)[rows])))
            for v in (data.exposure, data.y)
        )
        total += np.interp(grid, exposure / exposure[-1], actual)
    return pd.DataFrame(np.column_stack([grid, total / total[-1]]), columns=columns)


def offset_coefficients(backtest: Backtest) -> pd.DataFrame:
    """Free each offset's coefficient, in a GLM on top of the model that also has every feature.

    So for a GLM it is the coefficient that the column would get as an ordinary feature.
    """
    names = [str(name) for name in backtest.parts[0].saved.options.fixed_columns]
    names = names[: backtest.data.offsets.shape[1]]  # a number of trials is no offset
    extra, se = np.full((2, len(names)), np.nan)
    # The margin is the refit's offset, and is absurd as one where an estimate has run away.
    ran_away = backtest.family.link == "log" and np.ptp(backtest.margin) > WIDEST_OFFSET
    if names and np.ptp(backtest.data.y) > 0 and not ran_away:
        with suppress(InputError):  # too many terms
            extra, se = _free_coefficients(backtest, names)
    estimate = np.where(np.isnan(se), np.nan, 1 + extra)
    columns = {
        "column": names,
        "coefficient": estimate,
        "se": se,
        "ci_low": estimate - ndtri(0.975) * se,
        "ci_high": estimate + ndtri(0.975) * se,
        "p_value": 2 * ndtr(-np.abs(extra / se)),
    }
    return pd.DataFrame(columns)


def misplaced_offsets(tests: pd.DataFrame, backtest: Backtest) -> pd.DataFrame:
    """The `tests` that put a coefficient away from 1 both clearly, and by enough to matter."""
    data = backtest.data
    miss = (tests["coefficient"] - 1).abs() * data.offsets.std(axis=0)
    scale = data.y.std() if backtest.family.link == "identity" else 1
    return tests[(tests["p_value"] < 0.01) & (miss > HARMLESS_MISS * scale)]


def _free_coefficients(backtest: Backtest, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    layout, data = backtest.layout, backtest.data
    free = [
        Number(name=name).learn(values, data.weight)
        for name, values in zip(names, data.offsets.T, strict=True)
    ]
    x = np.column_stack([data.x, data.offsets])
    problem = data.problem(
        layout.family, [*layout.features, *free], x, backtest.margin + data.offset
    )
    glm = GLM.fit(problem, {}, 0, notes=Notes())[0]
    own = np.isin(glm.design.owners, names)
    unit = problem.scale / np.array([feature.spread for feature in free])
    return unit * glm.coefficients[own], unit * glm.standard_errors[own]
