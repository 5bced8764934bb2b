"""Which rows to hold out, so that a model is measured on rows that it has not seen.

A learner that has seen some of a customer's rows can recall the others, so holding out single rows
would credit it with skill that it lacks on new customers. Where the user has not said which rows
repeat a customer, they are looked for.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy import sparse

from selective_labels.core.errors import InputError, count
from selective_labels.core.folds import FOLDS, Content, by_name, deal_cases, shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column, Settings
from selective_labels.core.text import spelled
from selective_labels.files.dates import DateOrder, read_dates
from selective_labels.files.table import Table
from selective_labels.offsets.assessment.intervals import null_margin
from selective_labels.offsets.observations import Observations

if TYPE_CHECKING:  # slow to load, and reading a config does without it
    from selective_labels.offsets.assessment.backtests import Backtest, Split

ONE_FOLD_SUFFICES = 20_000  # rows, or groups
FEWEST_GROUPS, LARGEST_GROUP = 100, 100
CLEAR_SHARING = 3  # standard errors
FEWEST_NUMBERS, MOST_NUMBERS = 3, 6  # features by which rows are matched
PROBES = 200  # rows that show whether a search of them all is worth its time


class HoldoutOptions(Settings):
    holdout: Column | None = None
    holdout_group: Column | None = None
    holdout_time: Column | None = None
    date_order: DateOrder | None = None
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _check_one_way(self) -> Self:
        if self.holdout is not None and self.holdout_time is not None:
            raise ValueError("`holdout` and `holdout_time` both choose the rows. Give one of them.")
        return self

    @property
    def holdout_columns(self) -> list[Column]:
        return [c for c in (self.holdout, self.holdout_group, self.holdout_time) if c is not None]


@dataclass(frozen=True)
class Holdout:
    rows: np.ndarray  # those of the user's table that the first model was fitted on
    folds: list[np.ndarray]  # each marks some of those
    description: str
    groups: np.ndarray | None  # a code for each row of the table
    group_names: list[str]  # if the user named the groups
    cases: np.ndarray | None = None  # in a table of counts, how many of each row's are in each fold

    @classmethod
    def of(cls, table: Table, models: Sequence["Backtest"], options: HoldoutOptions) -> Self:
        """Among the rows that the first of `models` was fitted on."""
        rows = models[0].data.row
        groups = None
        names = []
        if options.holdout_group is not None:
            found = table.names(options.holdout_group)
            groups = found.codes
            names = list(found.categories)
        if options.holdout is not None:
            folds, description = _marked(table, rows, options.holdout)
        elif options.holdout_time is not None:
            folds, description = _latest(table, rows, options)
        elif groups is not None:
            folds, description = _by_group(_outcomes(models[0].data), groups[rows], options)
        elif all(model.data.repeats for model in models):
            # A cell's outcomes have a row each. Holding out one would leave the fit their opposite.
            place = shuffled_places(_content(table, models), options.seed)
            cases = deal_cases(models[0].data.copies, place, options.seed)
            folds = [np.nonzero(cases)[1] == k for k in np.flatnonzero(cases.any(axis=0))]
            description = f"all the counted cases, each held out in turn ({len(folds)} folds)"
            return cls(rows, folds, description, None, [], cases)
        elif repeats := find_repeats(table, models[0]):
            groups = np.zeros(len(table), int)
            groups[rows] = shuffled_places(
                _content(table, models[:1]), options.seed, repeats.groups
            )
            folds = _folds(groups[rows])
            held = count(int(np.sum(folds)), "row")
            description = f"{held} held out at random, in whole groups of {repeats.what}"
            table.notes.add(
                "repeats_held_together",
                f"Outcomes are alike among {repeats.what}, as among one customer's, so those were "
                "held out together. A learner's early stopping keeps them together only if "
                "`holdout_group` names their column.",
            )
        else:
            folds, description = _at_random(_content(table, models), options.seed)
        if groups is not None:
            _note_shared_groups(groups[rows], folds[0], options.holdout_group, table.notes)
        return cls(rows, folds, description, groups, names)

    def split(self, model: "Backtest") -> "Split":
        """The held-out rows, as fits that have not seen them predict them, and the rest."""
        if not np.array_equal(model.data.row, self.rows):
            raise InputError(
                "The models can't be compared: only some leave out the rows with zero exposure."
            )
        return (model if self.cases is None else model.dealt(self.cases)).split(self.folds)


Choice = tuple[list[np.ndarray], str]


def _marked(table: Table, rows: np.ndarray, name: Column) -> Choice:
    marked, missing = (values[rows] for values in table.answers(name, None))
    if missing.any() or marked.all() or not marked.any():
        raise InputError(f"Column {name!r} must mark every row 1 or 0, and some of each.")
    return [marked], f"the {count(int(marked.sum()), 'held-out row')} marked in {name!r}"


def _latest(table: Table, rows: np.ndarray, options: HoldoutOptions) -> Choice:
    """As near to a fifth of the rows as is possible without splitting a day or a period."""
    name = options.holdout_time
    times = _times(table, options)[rows]
    distinct, earlier = np.unique(np.sort(times), return_index=True)
    if len(distinct) < 2:
        raise InputError(f"Column {name!r} is the same in every row, so no rows are the latest.")
    start = distinct[1:][np.abs(1 - earlier[1:] / len(times) - 1 / FOLDS).argmin()]
    latest = times >= start
    return [latest], f"the latest {count(int(latest.sum()), 'row')}, from {name!r} {spelled(start)}"


def _times(table: Table, options: HoldoutOptions) -> np.ndarray:
    """Dates, or else whole numbers that rise with time, such as years."""
    name = options.holdout_time
    try:
        numbers = table.numbers(name, allow_missing=True)
    except InputError:
        return read_dates(table, name, options.date_order)
    if (unclear := numbers != np.round(numbers)).any():  # 03.2024 would come before 04.2023
        table.refuse(name, unclear, "is neither a date nor a whole number, such as a year.")
    if numbers.min() < 10_000 or numbers.max() >= 10**8:  # no date has so few digits, or so many
        return numbers
    digits = pd.Series(np.unique(numbers).astype(int).astype(str))
    year_first = digits.str.fullmatch(r"(19|20)\d\d([0-5]\d|[0-3]\d\d)").all()
    days = numbers.max() < 10**5 and not digits.str.fullmatch(r"\d(19|20)\d\d").all()
    # Others, such as 102020, may end in their year, and so not rise with time.
    return numbers if year_first or days else read_dates(table, name, options.date_order)


def _by_group(content: Content, groups: np.ndarray, options: HoldoutOptions) -> Choice:
    place = shuffled_places(content, options.seed, groups)
    name = options.holdout_group
    if not place.any():
        raise InputError(f"Column {name!r} is the same in every row, so no group can be held out.")
    if len(folds := _folds(place)) == 1:
        return folds, f"{folds[0].sum():,} rows held out at random, in whole groups of {name!r}"
    return folds, (
        f"all rows, each of the {place.max() + 1:,} groups of {name!r} held out whole "
        f"({len(folds)} folds)"
    )


def _at_random(content: Content, seed: int) -> Choice:
    folds = _folds(shuffled_places(content, seed))
    if len(folds[0]) > ONE_FOLD_SUFFICES:
        return folds, f"{folds[0].sum():,} rows held out at random"
    return folds, f"all rows, each held out in turn ({FOLDS} folds)"


def _folds(place: np.ndarray) -> list[np.ndarray]:
    fold = place % FOLDS
    return [fold == k for k in ([0] if place.max() >= ONE_FOLD_SUFFICES else np.unique(fold))]


def _outcomes(data: Observations) -> Content:
    """In single precision, so that a premium's amounts are the same as another model's."""
    return [data.y.astype(np.float32), data.weight, data.exposure]


def _content(table: Table, models: Sequence["Backtest"]) -> Content:
    """All that the models see, the most widely shared first.

    So a rival never changes the first model's results, and nor does a learner or a term change the
    folds. Other features change them only among rows with the same target, weight and exposure.
    """
    rows = models[0].data.row
    read = set[str]()
    yield from _outcomes(models[0].data)
    for part in (part for model in models for part in model.parts):
        names = part.columns - read
        read |= names
        yield from by_name({name: _as_written(table, name)[rows] for name in names})
        target = np.zeros(len(table), np.float32)
        target[part.own.row] = part.own.y
        yield target[rows]


def _as_written(table: Table, name: str) -> np.ndarray | pd.Categorical:
    quiet = table.aside()
    try:
        return quiet.feature(name)
    except InputError:  # it has words among its numbers
        return quiet.names(name, allow_missing=True)


def _note_shared_groups(
    groups: np.ndarray, held: np.ndarray, name: Column | None, notes: Notes
) -> None:
    if shared := int(np.isin(groups[held], groups[~held]).sum()):
        notes.add(
            "groups_shared",
            f"{shared:,} of the {count(int(held.sum()), 'held-out row')} share a group of {name!r} "
            "with rows that were fitted on, so the results may flatter the model on new groups.",
            name,
        )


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
    if model.data.trials is not None:  # the table has successes, not their share
        y = np.round(y * model.data.trials, 6)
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
    return fixes_target and len(np.unique(y)) >= FEWEST_GROUPS


def _twins(points: np.ndarray) -> np.ndarray | None:
    """Groups of points in the unit cube that lie far closer to each other than to the rest.

    Chance neighbours at least halve when a distance does. A customer's own rows stay.
    """
    from scipy.spatial import KDTree  # slow to load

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
