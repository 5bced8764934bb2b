"""Rows put into bands or levels, and their actual and expected totals there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from selective_labels.offsets.observations import Observations
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL, code_level

BANDS = 10


def totals(data: Observations, cells: pd.Categorical, **predictions: np.ndarray) -> pd.DataFrame:
    """A row for each of the `cells` that has any. One of the predictions is named `expected`."""
    amounts = {"exposure": data.exposure, "actual": data.y, **predictions}
    rows = pd.DataFrame(amounts).mul(data.weight, axis="index")
    rows.insert(0, "rows", data.starts_row.astype(int))
    table = rows.groupby(cells, observed=True).sum().rename_axis("band").reset_index()
    return table.astype({"band": str}).assign(
        actual_to_expected=table["actual"] / table["expected"]
    )


def rows_by_fold(fold: np.ndarray | None) -> list[np.ndarray | slice]:
    return [slice(None)] if fold is None else [fold == k for k in np.unique(fold)]


def bands(
    values: np.ndarray, weight: np.ndarray | None = None, fold: np.ndarray | None = None
) -> pd.Categorical:
    """About `BANDS` equally heavy ranges, named by their ends. Equal values stay together."""
    weight = np.ones(len(values)) if weight is None else weight
    folds = rows_by_fold(fold)
    band = np.empty(len(values), int)
    ranks = [np.unique(values[rows], return_inverse=True)[1] for rows in folds]
    distinct = {rank.max(initial=0) + 1 for rank in ranks}
    one_each = len(distinct) == 1 and max(distinct) <= BANDS
    for rows, rank in zip(folds, ranks, strict=True):
        share = np.bincount(rank, weight[rows]) / weight[rows].sum()
        band[rows] = rank if one_each else np.floor(BANDS * (np.cumsum(share) - share / 2))[rank]
    found = pd.Series(values).groupby(band).agg(["min", "max"])
    # Two folds may put one value in neighbouring bands, which then become one.
    merged, ends = pd.MultiIndex.from_frame(found).factorize()
    return pd.Categorical.from_codes(merged[found.index.get_indexer(band)], range_names(ends))


def range_names(ranges: pd.Index | np.ndarray) -> list[str]:
    """For pairs of ends, with as few digits as tell them apart."""
    for digits in range(3, 18):
        names = [" to ".join(dict.fromkeys(_short(v, digits) for v in pair)) for pair in ranges]
        if len(set(names)) == len(names):
            break
    return names


def _short(value: float, digits: int) -> str:
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def bands_and_gaps(values: np.ndarray, codes: Sequence[float] = ()) -> pd.Categorical:
    """Each special code is a cell of its own."""
    special = pd.Index([*codes, np.nan]).get_indexer(values)
    banded = bands(values[special < 0])
    cells = len(banded.categories) + special
    cells[special < 0] = banded.codes
    names = [*banded.categories, *map(code_level, codes), MISSING_LEVEL]
    return pd.Categorical.from_codes(cells, names)


def feature_cells(feature: Feature, x: np.ndarray) -> pd.Categorical:
    """Its own levels, or else bands."""
    if feature.levels:
        return pd.Categorical.from_codes(x.astype(int), feature.levels)
    return bands_and_gaps(x, feature.codes)
