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
    cell = cells.codes.astype(np.intp)
    used = np.bincount(cell) > 0
    table = pd.DataFrame(
        {
            "band": cells.categories[np.flatnonzero(used)].astype(str),
            "rows": np.bincount(cell[data.starts_row], minlength=len(used))[used],
            **{name: np.bincount(cell, data.weight * v)[used] for name, v in amounts.items()},
        }
    )
    return table.assign(actual_to_expected=table["actual"] / table["expected"])


def rows_by_fold(fold: np.ndarray | None) -> list[np.ndarray | slice]:
    return [slice(None)] if fold is None else [fold == k for k in np.unique(fold)]


def bands(
    values: np.ndarray, weight: np.ndarray | None = None, fold: np.ndarray | None = None
) -> pd.Categorical:
    """About `BANDS` equally heavy ranges, named by their ends. Equal values stay together."""
    weight = np.ones(len(values)) if weight is None else weight
    folds = rows_by_fold(fold)
    ranked = [pd.factorize(values[rows], sort=True, use_na_sentinel=False) for rows in folds]
    sizes = {len(distinct) for _, distinct in ranked}
    one_each = len(sizes) == 1 and max(sizes) <= BANDS
    band, parts = np.empty(len(values), int), []
    for rows, (rank, distinct) in zip(folds, ranked, strict=True):
        share = np.bincount(rank, weight[rows]) / weight[rows].sum()
        middle = np.cumsum(share) - share / 2
        own = np.arange(len(distinct)) if one_each else np.floor(BANDS * middle).astype(int)
        band[rows] = own[rank]
        parts.append(pd.Series(distinct, own))
    found = pd.concat(parts).groupby(level=0).agg(["min", "max"])
    # Two folds may put one value in neighbouring bands, which then become one.
    merged, ends = pd.MultiIndex.from_frame(found).factorize()
    code = np.zeros(BANDS + 1, np.int8)
    code[found.index] = merged
    return pd.Categorical.from_codes(code[band], range_names(ends))


def range_names(ranges: pd.Index | np.ndarray) -> list[str]:
    """For pairs of ends, with as few digits as tell them apart."""
    for digits in range(3, 18):
        names = [" to ".join(dict.fromkeys(_short(v, digits) for v in pair)) for pair in ranges]
        if len(set(names)) == len(names):
            break
    return names


def _short(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e17 else f"{value:.{digits}g}"


def bands_and_gaps(values: np.ndarray, codes: Sequence[float] = ()) -> pd.Categorical:
    """Each special code is a cell of its own."""
    ordinary = ~(np.isnan(values) | np.isin(values, codes))
    banded = bands(values[ordinary])
    cells = np.empty(len(values), int)
    cells[ordinary] = banded.codes
    special = pd.Index([*codes, np.nan]).get_indexer(values[~ordinary])
    cells[~ordinary] = len(banded.categories) + special
    names = [*banded.categories, *map(code_level, codes), MISSING_LEVEL]
    return pd.Categorical.from_codes(cells, names)


def feature_cells(feature: Feature, x: np.ndarray) -> pd.Categorical:
    """Its own levels, or else bands."""
    if feature.levels:
        return pd.Categorical.from_codes(x.astype(int), feature.levels)
    return bands_and_gaps(x, feature.codes)
