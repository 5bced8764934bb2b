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
from selective_labels.offsets.families import Family
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout
from selective_labels.terms.features import MISSING_LEVEL, Feature

BANDS = 10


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
        family, fold = layout.family, None if folds is None else folds.of_row
        expected, rate = family.mean(margin + data.offset), family.mean(margin + data.imposed)
        rows = _amounts(data, expected=expected)
        fixed = data.offset if options.exposure is None else data.exposure
        by_feature = {
            feature.name: _totals(rows, _levels(feature, values))
            for feature, values in zip(layout.features, data.x.T, strict=True)
        }
        return cls(
            pd.Series(summary_of(family, data, margin, groups, folds)),
            _totals(rows, _bands(fixed)),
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
    expected, rate = family.mean(margin + data.offset), family.mean(margin + data.imposed)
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
    rows = _amounts(data, **predictions)
    return _totals(rows, _bands(by, rows["exposure"].to_numpy(), fold))


def deviance(family: Family, data: Observations, margin: np.ndarray | float) -> float:
    return float(data.weight @ family.deviance(data.y, family.mean(margin + data.offset)))


def null_deviance(family: Family, data: Observations) -> float:
    """Of the best model with the offset and an intercept, but no features."""
    if (margin := null_margin(family, data)) is None:
        return 0.0
    return float(data.weight @ family.deviance(data.y, family.mean(margin)))


def explained(deviance: float, null_deviance: float) -> float:
    return 1 - deviance / null_deviance if null_deviance > 1e-50 else np.nan


def _amounts(data: Observations, **predictions: np.ndarray) -> pd.DataFrame:
    amounts = {"exposure": data.exposure, "actual": data.y, **predictions}
    rows = pd.DataFrame(amounts).mul(data.weight, axis="index")
    rows.insert(0, "rows", 1)
    return rows


def _rows_by_fold(fold: np.ndarray | None) -> list[np.ndarray | slice]:
    return [slice(None)] if fold is None else [fold == k for k in np.unique(fold)]


def _bands(
    values: np.ndarray, weight: np.ndarray | None = None, fold: np.ndarray | None = None
) -> pd.Categorical:
    """About `BANDS` equally heavy ranges, named by their ends. Equal values stay together."""
    weight = np.ones(len(values)) if weight is None else weight
    folds, band = _rows_by_fold(fold), np.empty(len(values), int)
    ranks = [np.unique(values[rows], return_inverse=True)[1] for rows in folds]
    distinct = {rank.max(initial=0) + 1 for rank in ranks}
    one_each = len(distinct) == 1 and max(distinct) <= BANDS
    for rows, rank in zip(folds, ranks, strict=True):
        share = np.bincount(rank, weight[rows]) / weight[rows].sum()
        band[rows] = rank if one_each else np.floor(BANDS * (np.cumsum(share) - share / 2))[rank]
    found = pd.Series(values).groupby(band).agg(["min", "max"])
    # Two folds may put one value in neighbouring bands, which then become one.
    merged, ends = pd.MultiIndex.from_frame(found).factorize()
    for digits in range(3, 18):
        names = [" to ".join(dict.fromkeys(_short(v, digits) for v in pair)) for pair in ends]
        if len(set(names)) == len(names):
            break
    return pd.Categorical.from_codes(merged[found.index.get_indexer(band)], names)


def _short(value: float, digits: int) -> str:
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def _levels(feature: Feature, values: np.ndarray) -> pd.Categorical:
    if feature.levels:
        return pd.Categorical.from_codes(values.astype(int), feature.levels)
    known = ~np.isnan(values)
    bands = _bands(values[known])
    codes = np.full(len(values), len(bands.categories))
    codes[known] = bands.codes
    return pd.Categorical.from_codes(codes, [*bands.categories, MISSING_LEVEL])


def _totals(rows: pd.DataFrame, bands: pd.Categorical) -> pd.DataFrame:
    table = rows.groupby(bands, observed=True).sum().rename_axis("band").reset_index()
    return table.astype({"band": str}).assign(
        actual_to_expected=table["actual"] / table["expected"]
    )


def _lorenz(
    family: Family, data: Observations, rate: np.ndarray, fold: np.ndarray | None
) -> pd.DataFrame:
    """Rows ranked on the rate, within their fold. The prediction would reward knowing exposure."""
    columns = ["exposure_share", "actual_share"]
    if data.y.min() < 0 or data.y.max() == 0 or has_too_few_claims(family, data):
        return pd.DataFrame(columns=columns)
    grid, total = np.arange(101) / 100, np.zeros(101)
    for rows in _rows_by_fold(fold):
        _, rank = np.unique(rate[rows], return_inverse=True)
        exposure, actual = (
            np.append(0, np.cumsum(np.bincount(rank, (data.weight * v)[rows])))
            for v in (data.exposure, data.y)
        )
        total += np.interp(grid, exposure / exposure[-1], actual)
    return pd.DataFrame(np.column_stack([grid, total / total[-1]]), columns=columns)
