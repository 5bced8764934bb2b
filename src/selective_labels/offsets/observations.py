"""Check a table's offsets, exposure, target and weights, and turn them into arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family, suggested_family
from selective_labels.offsets.learners.problem import Problem, is_whole, rows_of
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout
from selective_labels.terms.caps import clipped_with_note
from selective_labels.terms.features import Feature
from selective_labels.terms.lookup import look_up

WIDEST_OFFSET = 50  # a factor of 5e21 between rows
RECURRING_SHARE = 1 / 3  # of the rows. Half of the cells then have a second outcome
BEYOND_CHANCE = 1e-3


@dataclass(frozen=True)
class Observations:
    """Rows to fit or assess a model on. Each has a positive exposure and weight."""

    x: np.ndarray
    offsets: np.ndarray  # a column for each offset and fixed table, then the log of any exposure
    exposure: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    row: np.ndarray  # position in the user's table
    groups: np.ndarray | None = None  # which early stopping must not split
    precision: np.ndarray | None = None  # multiplies the weight in the deviance, but not in totals
    unbanded: np.ndarray | None = None  # a column of numbers for each feature with automatic bands
    repeats: bool = False  # whether a weight is a number of like cases
    measured_as_fitted: bool = True  # whether `precision` counts in the deviance that is reported
    trials: np.ndarray | None = None  # under binomial. `y` is a share of them; `weight` has them

    def __len__(self) -> int:
        return len(self.y)

    @property
    def offset(self) -> np.ndarray:
        return self.offsets.sum(axis=1)

    @property
    def loss_weight(self) -> np.ndarray:
        return self.weight if self.precision is None else self.weight * self.precision

    @property
    def deviance_weight(self) -> np.ndarray:
        return self.loss_weight if self.measured_as_fitted else self.weight

    @property
    def starts_row(self) -> np.ndarray:
        """False where a row of counts goes on, since its cases were dealt into several folds."""
        return np.diff(self.row, prepend=-1) != 0

    @property
    def copies(self) -> np.ndarray:
        """How many independent cases each row stands for."""
        if not self.repeats:
            return np.ones(len(self))
        return self.weight if self.trials is None else np.rint(self.weight / self.trials)

    @property
    def cases(self) -> np.ndarray:
        """Likewise, but each trial counts."""
        return self.copies if self.trials is None else self.copies * self.trials

    def problem(
        self, family: Family, features: list[Feature], x: np.ndarray, offset: np.ndarray
    ) -> Problem:
        weights = self.weight, self.copies, self.precision, self.trials
        return replace(
            Problem.of(family, features, x, self.y, offset, *weights), groups=self.groups
        )

    def weighted_as(self, options: ModelOptions, family: Family) -> Self:
        """The deviance of y / e, weighted by e, is that of y weighted by e^(power − 1).

        That of y successes in n trials is that of the share y / n, weighted by n.
        """
        if family.name == "binomial":
            n, ones = self.exposure, np.ones(len(self))
            return replace(self, y=self.y / n, weight=self.weight * n, exposure=ones, trials=n)
        if not options.weights_by_exposure(family):
            return self
        return replace(self, precision=self.exposure ** (family.power - 1))

    @property
    def imposed(self) -> np.ndarray:
        """The offsets and fixed factors, which are part of a price. The exposure is not."""
        # Left out rather than subtracted, so that rows with one price stay exactly tied.
        ends_in_exposure = (self.exposure != 1).any()
        return (self.offsets[:, :-1] if ends_in_exposure else self.offsets).sum(axis=1)

    def take(self, rows: np.ndarray) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, **rows_of(self, rows))


def read_offsets(
    table: Table, options: ModelOptions, y: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`Observations.offsets` and the exposure. Where zero exposure is allowed, its log is −∞."""
    columns = read_imposed(table, options)
    exposure = np.ones(len(table))
    if options.exposure is not None:
        exposure = table.numbers(options.exposure)
        if (exposure < 0).any():
            table.refuse(options.exposure, exposure < 0, "is negative; exposure must be positive.")
        exposure = capped(table, options.exposure, exposure, options)
        if (zero := exposure == 0).any():
            _report_zero_exposure(table, options, zero, y)
        if not options.counts_trials:
            with np.errstate(divide="ignore"):
                columns.append(np.log(exposure))
        elif y is not None:
            _check_successes(table, options.exposure, y, exposure)
    return np.array(columns).reshape(len(columns), len(table)).T, exposure


def _check_successes(table: Table, name: Column, y: np.ndarray, trials: np.ndarray) -> None:
    if (over := (y > trials) & (trials > 0)).any():
        problem = "is fewer trials than the target has successes. Correct one, or use poisson."
        table.refuse(name, over, problem)
    if trials.max() > 1 >= y.max() and not is_whole(y):
        raise InputError(
            "The target holds fractions and is never above 1, so it looks like a rate, but the "
            f"family binomial needs the number of successes. Multiply the target by {name!r}."
        )


def read_imposed(table: Table, options: ModelOptions) -> list[np.ndarray]:
    """Each offset, then the logarithm of each fixed table's factors."""
    offsets = [capped(table, name, table.numbers(name), options) for name in options.offset]
    return offsets + [
        np.log(look_up(table, name, factors, "fixed", options.cap_of(name)))
        for name, factors in options.fixed.items()
    ]


def capped(table: Table, name: Column, values: np.ndarray, options: ModelOptions) -> np.ndarray:
    return clipped_with_note(values, options.cap_of(name), table.notes, name)


def _report_zero_exposure(
    table: Table, options: ModelOptions, zero: np.ndarray, y: np.ndarray | None
) -> None:
    events = "" if y is None else f", {np.count_nonzero(y[zero]):,} of them with events"
    found = (
        f"Column {options.exposure!r} has zero exposure in {count(int(zero.sum()), 'row')}{events} "
        f"(the first is row {table.frame.index[np.argmax(zero)]})."
    )
    if not options.drop_zero_exposure:
        raise InputError(
            f"{found} Exposure must be positive. A model fitted with `drop_zero_exposure=True` "
            "leaves such rows out, and predicts 0 for them."
        )
    table.notes.add(
        "zero_exposure",
        f"{found} They {'are predicted as 0' if y is None else 'were left out'}.",
        options.exposure,
    )


def check_link(options: ModelOptions, family: Family) -> None:
    if options.fixed and family.link == "identity":
        raise InputError(
            f"The factors in `fixed` multiply, but effects add under {family}. Use poisson, gamma "
            "or tweedie, or give the amounts to add as an offset."
        )
    if options.weight_by_exposure and family.is_chance:
        raise InputError(f"`weight_by_exposure` is for amounts, not for the family {family.name}.")
    if options.exposure is not None and (family.link == "identity" or family.has_points):
        better = "the link cloglog" if family.name == "binary" else "poisson, gamma or tweedie"
        raise InputError(
            f"Exposure needs a log link, but the family is {family}. Use {better}, or give an "
            "offset on this link's scale."
        )


def check_offsets_for_fitting(data: Observations, options: ModelOptions, family: Family) -> None:
    for name, values in zip(options.offset, data.offsets.T, strict=False):
        if np.ptp(values) == 0:
            raise InputError(
                f"The offset {name!r} is constant, {values[0]:g} in every row, so the intercept "
                "would cancel it. Leave it out, or check that it is the right column."
            )
        if family.link != "identity" and max(np.ptp(values), np.abs(values).max()) > WIDEST_OFFSET:
            raise InputError(
                f"The offset {name!r} runs from {values.min():g} to {values.max():g}, which is "
                f"absurd on the scale of the {family.link} link. Take its logarithm first, or give "
                "it as exposure."
            )


def numeric_target(
    table: Table, name: Column, options: ModelOptions
) -> tuple[np.ndarray, Family, str]:
    """The target, its family, and the reason for that family."""
    y = table.quantities(name)
    chosen = options.named_family
    reason = "it was asked for"
    if chosen is None:
        chosen, reason = suggested_family(y, options.exposure is not None)
    family = Family.named(chosen, options.power)
    check_target(table, name, y, family)
    return y, family, reason


def check_target(table: Table, name: Column, y: np.ndarray, family: Family) -> None:
    if family.link != "identity" and (y < 0).any():
        kind = "count" if family.fixed_dispersion else "amount"
        table.refuse(
            name, y < 0, f"is a negative {kind}, which the family {family.name} can't have."
        )
    if family.name == "gamma" and (y == 0).any():
        table.refuse(name, y == 0, "is zero, which the family gamma can't have. Use tweedie.")


def read_groups(table: Table, options: ModelOptions) -> np.ndarray | None:
    name = options.validation_group
    return None if name is None else table.names(name).codes


def read_weights(table: Table, name: Column) -> np.ndarray:
    weight = table.numbers(name)
    if (weight < 0).any():
        table.refuse(name, weight < 0, "is a negative weight.")
    return weight


def check_score(table: Table, name: Column, family: Family) -> None:
    score = table.numbers(name)
    binary = family.is_chance
    if family.link != "identity" and (wrong := (score <= 0) | (binary & (score >= 1))).any():
        table.refuse(
            name,
            wrong,
            f"is not {'a probability between 0 and 1' if binary else 'a positive rate'}, as stage "
            "one's score must be. Give a score on the link's scale as an offset, and one in points "
            "under `stage_one_features`.",
        )


def weights_are_repeats(
    table: Table, y: np.ndarray, weight: np.ndarray, layout: Layout, options: ModelOptions
) -> bool:
    """Whether whole weights are repeats of a row, or only weigh it, as a loan's amount does.

    Unless `frequency_weights` says, they are repeats only in a table of counts.
    """
    if weight.max() <= 1 or not is_whole(weight):
        return False
    if options.frequency_weights is not None:
        return options.frequency_weights
    if not may_be_repeats(layout.family, y, weight):
        return False
    names = [*(feature.name for feature in layout.features), *options.fixed_columns]
    if _is_table_of_counts((table.column(name) for name in names), y, weight):
        return True
    # A column that the model leaves out may tell the cells apart too.
    columns = [column for _, column in table.frame.items()]
    return len(columns) > len(names) and _is_table_of_counts(columns, y, weight)


def may_be_repeats(family: Family, y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether they are whole weights on counts, or on yes and no."""
    return bool(family.fixed_dispersion and weight.max() > 1 and is_whole(weight) and is_whole(y))


def note_weights(family: Family, data: Observations, asked: bool | None, notes: Notes) -> None:
    """For weights that were not taken as repeats."""
    if asked and not is_whole(data.weight):
        notes.add(
            "weights_not_repeats",
            "The weights are not all whole, so none was taken as a number of repeats.",
        )
    if asked is None and may_be_repeats(family, data.y, data.weight):
        notes.add(
            "weights_not_repeats",
            "Each row was taken as one case, whatever its weight, since the rows are no table of "
            "counts. If a weight is a number of like cases, give `frequency_weights=True`.",
        )


def _is_table_of_counts(columns: Iterable[pd.Series], y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether cells recur, yet never with the same outcome, as single cases soon would."""
    outcome, times = _codes(y), _codes(weight)
    cell = np.zeros(len(y), dtype=int)
    for codes in map(_codes, columns):
        # A file holds the target and the weights too.
        if not (np.array_equal(codes, outcome) or np.array_equal(codes, times)):
            cell = _codes(cell * len(y) + codes)
    cell, outcome = cell[weight > 0], outcome[weight > 0]
    if len(pd.unique(cell * len(y) + outcome)) < len(cell):
        return False
    recurring = len(cell) - len(pd.unique(cell))
    differ = 1 - np.sum((np.bincount(outcome) / len(cell)) ** 2)
    return bool(recurring > RECURRING_SHARE * len(cell) or differ**recurring < BEYOND_CHANCE)


def _codes(values: Any) -> np.ndarray:
    """Numbered in order of appearance, so that two spellings of one column get the same codes."""
    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except (TypeError, NotImplementedError):  # a column of lists
        return pd.factorize(values.map(str))[0]
