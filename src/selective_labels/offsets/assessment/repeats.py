"""Find rows that repeat one customer, where the user has not said which do.

A learner that has seen some of a customer's rows can recall the others, so holding out single rows
would credit it with skill that it lacks on new customers.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from selective_labels.core.errors import InputError
from selective_labels.files.table import Table
from selective_labels.offsets.assessment.intervals import null_margin

if TYPE_CHECKING:  # it loads scikit-learn, which reading a config must not
    from selective_labels.offsets.assessment.backtests import Backtest

FEWEST_GROUPS, LARGEST_GROUP = 100, 100
CLEAR_SHARING = 3  # standard errors
FEWEST_NUMBERS, MOST_NUMBERS = 3, 6  # features by which rows are matched
PROBES = 200  # rows that show whether a search of them all is worth its time


class Repeats(NamedTuple):
    groups: np.ndarray  # a code for each of the model's rows
    what: str  # the rows of one group, in words


def find_repeats(table: Table, model: "Backtest") -> Repeats | None:
    """The first grouping whose rows share outcomes: by an unused column, or by the features."""
    data, family = model.data, model.family
    if len(data) < 2 * FEWEST_GROUPS or (margin := null_margin(family, data)) is None:
        return None
    residual = data.y - family.mean(margin)
    residual = residual.clip(*np.quantile(residual, [0.001, 0.999]))
    for found in _groupings(table.aside(), model):
        if _share_outcomes(found.groups, residual - residual.mean()):
            return found
    return None


def _groupings(table: Table, model: "Backtest") -> Iterator[Repeats]:
    rows, y = model.data.row, model.data.y
    used = set().union(*(part.columns for part in model.parts))
    for name in sorted(table.frame.columns, key=str):
        if str(name) not in used:
            with suppress(InputError, TypeError, NotImplementedError):  # its cells are lists, say
                codes = pd.factorize(table.column(name), use_na_sentinel=False)[0][rows]
                if _are_small(codes) and not _is_amount(table, name, codes, y):
                    yield Repeats(_apart_if_vast(codes), f"rows with the same {name!r}")
    numbers = pd.DataFrame(dict(islice(_fine_numbers(table, model), MOST_NUMBERS)))
    if numbers.shape[1] >= FEWEST_NUMBERS:
        twins = _twins(numbers.iloc[rows].rank(pct=True).fillna(2).to_numpy())
        if twins is not None and _are_small(twins):
            yield Repeats(twins, "rows with nearly the same features")


def _fine_numbers(table: Table, model: "Backtest") -> Iterator[tuple[str, np.ndarray]]:
    """Features with so many values that strangers seldom match, whatever their terms."""
    for name in sorted({feature.name for feature in model.layout.features}):
        if table.column(name).nunique() > max(FEWEST_GROUPS, len(table) / 20):
            with suppress(InputError):
                yield name, table.numbers(name, allow_missing=True)


def _are_small(groups: np.ndarray) -> bool:
    """A few may be large: a fleet, or the rows with no id."""
    sizes = np.bincount(groups)
    large = sizes > LARGEST_GROUP
    return bool(np.sum(sizes[~large] > 1) >= FEWEST_GROUPS * max(large.sum() / 3, 1))


def _apart_if_vast(groups: np.ndarray) -> np.ndarray:
    """An id that so many rows share, such as a blank or UNKNOWN, names no customer."""
    vast = np.bincount(groups)[groups] > max(LARGEST_GROUP, len(groups) / 100)
    return pd.factorize(np.where(vast, -1 - np.arange(len(groups)), groups))[0]


def _is_amount(table: Table, name: object, codes: np.ndarray, y: np.ndarray) -> bool:
    """Such as today's price, or the target itself, as against an id."""
    with suppress(InputError):
        if np.nansum(table.numbers(name, allow_missing=True) % 1):
            return True
    fixes_target = pd.Series(y).groupby(codes).nunique().max() == 1
    return fixes_target and len(np.unique(y)) > FEWEST_GROUPS


def _twins(points: np.ndarray) -> np.ndarray | None:
    """Groups of points in the unit cube that lie far closer to each other than to the rest.

    Chance neighbours at least halve when a distance does. A customer's own rows stay.
    """
    size, dimensions = points.shape
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    probes = points[np.argsort(points @ np.sqrt(np.arange(2, dimensions + 2)))[:: size // PROBES]]
    distances = tree.query(probes, LARGEST_GROUP, p=np.inf)[0][:, 1:]
    for reach in size ** (-1 / dimensions) / 2 ** np.arange(1, 9, 0.5):
        near, nearer = np.sum(distances < reach), np.sum(distances < reach / 2)
        if nearer > PROBES / 4 and near < 1.5 * nearer and distances[:, -1].min() > reach:
            pairs = tree.query_pairs(reach / 2, p=np.inf, output_type="ndarray").T
            links = sparse.coo_array((np.ones(pairs.shape[1]), pairs), (size, size))
            return sparse.csgraph.connected_components(links, directed=False)[1]
    return None


def _share_outcomes(groups: np.ndarray, residual: np.ndarray) -> bool:
    """Each group's sum of products over its pairs has mean 0, if rows are independent."""
    products = np.bincount(groups, residual) ** 2 - np.bincount(groups, residual**2)
    products = products[np.bincount(groups) <= LARGEST_GROUP]  # one large would be all the variance
    return bool(products.sum() > CLEAR_SHARING * np.sqrt(products @ products))
