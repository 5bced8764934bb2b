"""How well predictions match outcomes, judged in ways that the offset can't flatter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.offsets.diagnostics.intervals import (
    FoldPrices,
    Units,
    has_too_few_claims,
    null_margin,
    with_limits,
)
from selective_labels.offsets.diagnostics.totals import (
    bands,
    feature_cells,
    rows_by_fold,
    totals,
)
from selective_labels.offsets.families import Family
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout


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
    def of(
        cls,
        layout: Layout,
        options: ModelOptions,
        data: Observations,
        margin: np.ndarray,
        offset_test: pd.DataFrame,
        groups: np.ndarray | None = None,
        folds: FoldPrices | None = None,
    ) -> Self:
        """`margin` leaves the offset out. `groups` has a code for each row of the user's table."""
        family = layout.family
        fold = None if folds is None else folds.of_row
        expected = family.mean(margin + data.offset)
        rate = family.mean(margin + data.imposed)
        fixed = data.offset if options.exposure is None else data.exposure
        by_feature = {
            feature.name: totals(data, feature_cells(feature, values), expected=expected)
            for feature, values in zip(layout.features, data.x.T, strict=True)
        }
        return cls(
            pd.Series(summary_of(family, data, margin, groups, folds)),
            totals(data, bands(fixed), expected=expected),
            pd.concat(by_feature, names=["feature"]).reset_index(0)
            if by_feature
            else pd.DataFrame(),
            band_totals(data, rate, fold, expected=expected),
            _lorenz(family, data, rate, fold),
            offset_test,
        )


def summary_of(
    family: Family,
    data: Observations,
    margin: np.ndarray,
    groups: np.ndarray | None,
    folds: FoldPrices | None,
) -> dict[str, float]:
    expected = family.mean(margin + data.offset)
    rate = family.mean(margin + data.imposed)
    fitted = deviance(family, data, margin)
    fold, fits = folds or (None, [])
    measures = with_limits(Units.of(family, data, groups, fold).measures(expected, rate, fits))
    return {
        "rows": len(data),
        "deviance": fitted,
        "mean_deviance": fitted / data.weight.sum(),
        "null_deviance": null_deviance(family, data),
        "d2": measures.pop("d2"),
        "gini": measures.pop("gini"),
        "actual": data.weight @ data.y,
        "expected": data.weight @ expected,
        **measures,
    }


def band_totals(
    data: Observations, by: np.ndarray, fold: np.ndarray | None, **predictions: np.ndarray
) -> pd.DataFrame:
    """In bands of `by` that have equal exposure. Each fold's rows are banded among themselves."""
    return totals(data, bands(by, data.exposure * data.weight, fold), **predictions)


def deviance(family: Family, data: Observations, margin: np.ndarray | float) -> float:
    return float(data.deviance_weight @ family.deviance(data.y, family.mean(margin + data.offset)))


def null_deviance(family: Family, data: Observations) -> float:
    """Of the best model with the offset and an intercept, but no features."""
    if (margin := null_margin(family, data)) is None:
        return 0.0
    return float(data.deviance_weight @ family.deviance(data.y, family.mean(margin)))


def explained(deviance: float, null_deviance: float) -> float:
    return 1 - deviance / null_deviance if null_deviance > 1e-50 else np.nan


def _lorenz(
    family: Family, data: Observations, rate: np.ndarray, fold: np.ndarray | None
) -> pd.DataFrame:
    """Rows ranked on the rate, within their fold. The prediction would reward knowing exposure."""
    columns = ["exposure_share", "actual_share"]
    if data.y.min() < 0 or data.y.max() == 0 or has_too_few_claims(family, data):
        return pd.DataFrame(columns=columns)
    grid = np.arange(101) / 100
    total = np.zeros(101)
    for rows in rows_by_fold(fold):
        _, rank = np.unique(rate[rows], return_inverse=True)
        exposure, actual = (
            np.append(0, np.cumsum(np.bincount(rank, (data.weight * v)[rows])))
            for v in (data.exposure, data.y)
        )
        total += np.interp(grid, exposure / exposure[-1], actual)
    return pd.DataFrame(np.column_stack([grid, total / total[-1]]), columns=columns)
