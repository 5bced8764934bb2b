"""Actual against expected, with limits, along every column that a model reads and any other.

The 95% limits of a group's true total hold every mean m whose deviance from the group's own mean,
on the scale of the total's variance, is under a critical value. So they lean as the family does,
and exist for no claims.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri, stdtr, stdtrit

from selective_labels.core.errors import InputError
from selective_labels.core.text import look_alike_notes
from selective_labels.files.dates import read_dates
from selective_labels.files.table import Table
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.totals import bands, bands_and_gaps, feature_cells, totals
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.preparation import read_features
from selective_labels.offsets.roles import name_in
from selective_labels.terms.caps import clipped
from selective_labels.terms.categories import as_ordered
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL, UNSEEN_LEVEL, in_natural_order
from selective_labels.terms.lookup import look_up
from selective_labels.terms.numbers import Rank

ALL_ROWS = "(all rows)"
PREDICTED_RATE = "(predicted rate)"
MOST_PERIODS = 24
KNOWN = 1e9  # the degrees of freedom of a dispersion that was not estimated
NEAR_EDGE = 1e-12
FARTHEST, HALVINGS = 80, 42  # of the search for a limit, on the link's scale


class Grouping(NamedTuple):
    role: str  # overall, unused, feature, fixed, offset, exposure or prediction
    column: str
    cells: pd.Categorical


def actual_expected(
    table: Table,
    backtest: Backtest,
    asked: Mapping[str, bool],
    **others: np.ndarray,
) -> pd.DataFrame:
    """`asked` says of each further column whether it is categorical, whatever it holds.

    Any `others`, which are more predictions, cover all the table's rows.
    """
    data, mean = backtest.data, backtest.mean
    variation = Variation(backtest.family, data, mean)
    found = []
    predictions = {name: values[data.row] for name, values in others.items()}
    for role, column, cells in _groupings(table, backtest, asked, _doubts(table, backtest)):
        cell = cells.codes.astype(np.intp)
        place = np.cumsum(np.bincount(cell) > 0) - 1  # among the cells that have rows
        rows = totals(data, cells, expected=mean, **predictions).join(variation.limits(place[cell]))
        rows.insert(0, "role", role)
        rows.insert(1, "column", column)
        found.append(rows)
    return _with_ratios(pd.concat(found, ignore_index=True))


def _doubts(table: Table, backtest: Backtest) -> list[Doubt]:
    """On each feature, those of the first part that has it, as in the backtest's own `x`."""
    found: list[Doubt] = []
    known: set[str] = set()
    for part in backtest.parts:
        own: list[Doubt] = []
        read_features(table.aside(), part.saved.model, own)
        found += [doubt for doubt in own if doubt.column not in known]
        known |= {feature.name for feature in part.saved.model.features}
    return found


def _with_ratios(rows: pd.DataFrame) -> pd.DataFrame:
    expected = rows["expected"].where(rows["expected"] > 0)
    del rows["actual_to_expected"]  # it comes back beside its limits
    tests = {name: rows.pop(name) for name in ("p_value", "dispersion")}
    ratios = {
        f"actual_to_expected{end}": rows[f"actual{end}"] / expected for end in ("", "_low", "_high")
    }
    return rows.assign(**ratios, **tests)


def _groupings(
    table: Table, backtest: Backtest, asked: Mapping[str, bool], doubts: Sequence[Doubt]
) -> Iterator[Grouping]:
    """On the backtest's rows: all as one, the columns asked for, and then the model's others."""
    data = backtest.data
    own: dict[str, Grouping] = {}
    yield Grouping(
        "overall", ALL_ROWS, pd.Categorical.from_codes(np.zeros(len(data), int), [ALL_ROWS])
    )
    for feature, x in zip(backtest.layout.features, data.x.T, strict=True):
        doubted: dict[str, np.ndarray] = {
            d.problem: d.rows[data.row] for d in doubts if d.column == feature.name
        }
        cells = _cells(feature, x, doubted)
        own.setdefault(feature.name, Grouping("feature", feature.name, cells))
    for part in backtest.parts:
        for grouping in imposed_groupings(table.aside(), part.saved.options, data.row):
            own.setdefault(grouping.column, grouping)
    for name, categorical in asked.items():
        if name not in own or categorical:
            role = own[name].role if name in own else "unused"
            own[name] = Grouping(role, name, _any_cells(table, name, categorical)[data.row])
        yield own.pop(name)
    yield from own.values()
    by_rate = bands(backtest.rate, data.exposure * data.weight, backtest.fold)
    yield Grouping("prediction", PREDICTED_RATE, by_rate)


def _cells(feature: Feature, x: np.ndarray, doubted: dict[str, np.ndarray]) -> pd.Categorical:
    """Rows that are only priced as the base level, or as the median, are kept apart from it."""
    if "gap" in doubted and not feature.levels:
        x = np.where(doubted["gap"], np.nan, x)
    if isinstance(feature, Rank):
        codes = np.nan_to_num(x - 1, nan=len(feature.order)).astype(int)
        return pd.Categorical.from_codes(codes, [*feature.order, MISSING_LEVEL])
    cells = feature_cells(feature, x)
    for problem, name in (("unseen level", UNSEEN_LEVEL), ("gap", MISSING_LEVEL)):
        if problem in doubted:
            cells = cells if name in cells.categories else cells.add_categories(name)
            cells[doubted[problem]] = name
    return cells


def imposed_groupings(table: Table, options: ModelOptions, rows: np.ndarray) -> Iterator[Grouping]:
    """These `rows` of the table, by each column whose effect the model was given."""
    for name, factors in options.fixed.items():
        places = {level: place for place, level in enumerate(factors)}
        codes = look_up(table, name, places, "fixed", options.cap_of(name))[rows].astype(int)
        yield Grouping("fixed", name_in(table, name), pd.Categorical.from_codes(codes, [*factors]))
    for name in options.fixed_columns:
        if name not in options.fixed:
            values = clipped(table.numbers(name), options.cap_of(name))[rows]
            role = "exposure" if name == options.exposure else "offset"
            yield Grouping(role, name_in(table, name), bands(values))


def _any_cells(table: Table, name: str, categorical: bool) -> pd.Categorical:
    """Any column: numbers in bands, dates in periods, and otherwise its levels."""
    if categorical:
        return _levels(table, name)
    if isinstance(values := table.feature(name), np.ndarray):
        return bands_and_gaps(values)
    levels = _levels(table, name)
    if len(levels.categories) > MOST_PERIODS:
        with suppress(InputError):
            return _periods(table, name, levels != MISSING_LEVEL)
    return levels


def _levels(table: Table, name: str) -> pd.Categorical:
    names = as_ordered(table.names(name, allow_missing=True), table.column(name))
    levels = [level for level in names.categories if level != MISSING_LEVEL]
    table.notes += look_alike_notes(name, levels)
    order = levels if names.ordered else in_natural_order(levels)
    return names.set_categories([*order, MISSING_LEVEL]).fillna(MISSING_LEVEL)


def _periods(table: Table, name: str, known: np.ndarray) -> pd.Categorical:
    """Days, months, quarters or years: the shortest of which there are not too many."""
    days = pd.DatetimeIndex(read_dates(replace(table, frame=table.frame[known]), name))
    for length in "DMQY":
        places, periods = days.to_period(length).factorize(sort=True)
        if len(periods) <= MOST_PERIODS:
            break
    codes = np.full(len(table), len(periods))
    codes[known] = places
    return pd.Categorical.from_codes(codes, [*periods.astype(str), MISSING_LEVEL])


class Spread(NamedTuple):
    variance: np.ndarray  # of each group's total, if the model is right
    dispersion: float
    freedom: float


class Variation:
    """How much each row's weighted outcome varies, for any grouping of the rows."""

    def __init__(self, family: Family, data: Observations, mean: np.ndarray) -> None:
        self.family = family
        self.data = data
        self.mean = mean
        y, weight = data.y, data.weight
        self.actual, self.expected = weight * y, weight * mean
        self.copies = data.copies
        whole = family.fixed_dispersion and is_whole(y)
        self.are_counts = whole or (family.fixed_dispersion and is_whole(y * weight))
        # Any other target is taken as the average of as many cases as its weight.
        self.scale = weight**2 / self.copies if whole else weight
        if data.trials is not None:
            self.are_counts, self.scale = True, weight**2 / data.cases
        if family.name == "tweedie" or data.precision is not None:
            # A sum of claims varies in proportion to its exposure, however the model was fitted.
            self.scale = self.scale / data.exposure ** (family.power - 1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            level = 1 if family.link == "identity" else (weight @ y) / (weight @ mean)
            self.nominal = self._variances(mean)
            self.of_one_copy = self.nominal / self.copies
            self.at_overall_level = self._variances(mean * level)

    def limits(self, cell: np.ndarray) -> pd.DataFrame:
        """`cell` numbers the groups from 0. The p-value is for the expected total being true."""
        family, data = self.family, self.data
        size = np.bincount(cell, data.weight)
        actual, expected = (np.bincount(cell, v) / size for v in (self.actual, self.expected))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            variance, dispersion, freedom = self._spread(cell, actual, expected)
            information = family.variance(expected) * size**2 / variance
            # With no events, or only events, exp(−deviance / 2) is the exact chance of that.
            edge = (actual == 0) & (family.link != "identity")
            edge |= (actual == 1) & family.is_chance
            t = stdtrit(freedom, 0.975)
            reach = np.where(edge, -2 * log_ndtr(-t), t**2) / information
            low, high = _means_at(family, actual, reach)
            miss = np.maximum(information * family.deviance(actual, expected), 0)
            distance = np.where(edge, np.maximum(-ndtri(np.exp(-miss / 2)), 0), np.sqrt(miss))
        columns = {
            "actual_low": size * low,
            "actual_high": size * high,
            "p_value": 2 * stdtr(freedom, -distance),
            "dispersion": dispersion,
        }
        return pd.DataFrame(columns)

    def _variances(self, mean: np.ndarray) -> np.ndarray:
        return self.scale * self.family.variance(mean)

    def _spread(self, cell: np.ndarray, actual: np.ndarray, expected: np.ndarray) -> Spread:
        """Each group gets the larger of its own dispersion and that of all groups together.

        Residuals are taken about the group's own level, so that a miss can't excuse itself.
        """
        data, mean = self.data, self.mean
        total = np.bincount(cell, self.nominal)
        freedom = self.copies.sum() - len(total)
        if self.family.name == "binary" or (self.are_counts and freedom < 1):
            return Spread(total, 1, KNOWN)
        if freedom < 1:
            return Spread(total * np.nan, np.nan, np.nan)
        if self.family.link == "identity":
            own_level = mean + (actual - expected)[cell]
        else:
            own_level = mean * (actual / expected)[cell]
        squares = (data.weight * (data.y - own_level)) ** 2 / self.copies
        unfitted = 1 - self.of_one_copy / total[cell]  # 1 − leverage
        due = self.at_overall_level * unfitted
        pooled = squares.sum() / due.sum()
        own_due = np.bincount(cell, self._variances(own_level) * unfitted)
        own = np.where(own_due > 0, np.bincount(cell, squares) / own_due, 0)
        if self.are_counts:
            pooled = np.fmax(pooled, 1)
        elif unevenness := np.sum((squares - pooled * due) ** 2):
            # Satterthwaite's: 2 if one claim is all the spread.
            freedom = min(2 * squares.sum() ** 2 / unevenness, freedom)
        return Spread(total * np.maximum(own, pooled), pooled, freedom)


def _means_at(family: Family, actual: np.ndarray, deviance: np.ndarray) -> np.ndarray:
    """The means, below `actual` and above it, from which it has this deviance."""
    side = np.array([[-1], [1]])
    if family.link == "identity":
        return actual + side * np.sqrt(deviance)
    top = 1 - NEAR_EDGE if family.is_chance else np.inf
    near = family.link_function(np.where(actual > 0, np.minimum(actual, top), NEAR_EDGE))
    for step in FARTHEST / 2.0 ** np.arange(1, HALVINGS):
        further = near + side * step
        near = np.where(family.deviance(actual, family.mean(further)) < deviance, further, near)
    low, high = np.where(np.isnan(deviance), np.nan, family.mean(near))
    return np.array([np.minimum(low, actual), np.maximum(high, actual)])
