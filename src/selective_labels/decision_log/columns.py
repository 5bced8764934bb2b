"""Read each of a log's columns as its part requires, or refuse it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count, suggestion
from selective_labels.core.keys import compact, paired, renumber
from selective_labels.core.settings import Column
from selective_labels.core.text import BLANKS, folded, look_alike_notes
from selective_labels.decision_log.decisions import UNKNOWN
from selective_labels.decision_log.lives import Lives
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.periods import months_of
from selective_labels.decision_log.rows import Rows, read_counts, read_failures
from selective_labels.decision_log.trial import Trial, read_draws
from selective_labels.files.table import Table

MAX_GROUPS = 200


@dataclass(frozen=True)
class Score:
    risk: np.ndarray  # higher is riskier; an unscored case is at one infinity
    higher_is_safer: bool = False  # in the user's own units
    precision: type[np.floating] = np.float64  # in which the user held it

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, risk=self.risk[rows])

    def converted(self, values: np.ndarray) -> np.ndarray:
        """From risk to the user's own units, or back."""
        return -values if self.higher_is_safer else values

    def as_risk(self, value: float) -> float:
        """A user's number, as the column would hold it: 0.1 is not 0.1 in single precision."""
        with np.errstate(over="ignore"):
            held = float(self.precision(value))
        held = held if np.isfinite(held) else value
        return -held if self.higher_is_safer else held

    @property
    def is_probability(self) -> bool:
        """Whether it lies from 0 to 1. A safety score is then the chance of success."""
        low, high = np.sort(self.converted(np.array([0, 1])))
        return bool(np.all((self.risk >= low) & (self.risk <= high) | np.isinf(self.risk)))

    @property
    def unscored(self) -> Literal["riskiest", "safest"] | None:
        """How cases with no score rank, if there are any."""
        if self.risk.max() == np.inf:
            return "riskiest"
        return "safest" if self.risk.min() == -np.inf else None


@dataclass(frozen=True)
class Young:
    """The rows that are too young to be cases. They still show how the scores are spread."""

    month: np.ndarray
    risks: dict[str, np.ndarray]  # NaN where there is none
    count: np.ndarray

    @classmethod
    def read(cls, table: Table, day: np.ndarray, options: LogOptions) -> Self:
        risks = {
            str(name): table.numbers(name, allow_missing=True) * (-1 if safer else 1)
            for name, safer in _higher_is_safer(options).items()
        }
        count = read_counts(table, options)
        return cls(months_of(day), risks, np.ones(len(day)) if count is None else count)


def _higher_is_safer(options: LogOptions) -> dict[Column, bool]:
    safer = dict.fromkeys(options.score, options.higher_is_safer)
    return safer | dict.fromkeys(options.safety_score, True)


def read_scores(table: Table, options: LogOptions) -> dict[str, Score]:
    safer = _higher_is_safer(options)
    values = {name: table.numbers(name, allow_missing=True) for name in safer}
    return {str(n): as_score(table, n, values[n], safer[n], options.missing_score) for n in safer}


def as_score(
    table: Table, name: Column, values: np.ndarray, higher_is_safer: bool, missing_score: str
) -> Score:
    risk = -values if higher_is_safer else values
    if (unscored := np.isnan(risk)).any():
        if unscored.all():
            raise InputError(f"Column {name!r} has no score for any case.")
        if missing_score == "refuse":
            remedy = (
                'Give `missing_score="riskiest"` or `missing_score="safest"` to rank such cases.'
            )
            table.refuse(name, unscored, f"is missing, and every case needs a score. {remedy}")
        risk = np.where(unscored, np.inf if missing_score == "riskiest" else -np.inf, risk)
        table.notes.add(
            "unscored",
            f"{name!r} has no score for {count(int(unscored.sum()), 'case')}, which it ranks as "
            f"the {missing_score}.",
            name,
        )
    return Score(risk, higher_is_safer, _precision(table.column(name)))


def _precision(column: pd.Series) -> type[np.floating]:
    dtype = column.cat.categories.dtype if column.dtype == "category" else column.dtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype.type if dtype in (np.float16, np.float32) else np.float64


def read_decision_makers(table: Table, options: LogOptions) -> tuple[np.ndarray, list[str]]:
    """Each case's decision-maker, and the people's names. The number after theirs is a rule's."""
    if (column := options.decision_maker) is None:
        return np.zeros(len(table), dtype=np.int8), []
    rules = {folded(value): value for value in options.automatic}
    makers = table.names(column, allow_missing=bool(rules.keys() & BLANKS))
    table.notes.extend(look_alike_notes(column, makers.categories))
    if rules:
        return _people_then_rule(makers, rules, column)
    if len(makers.categories) < 2 and not options.lenient:
        raise InputError(
            f"Column {column!r} has only one decision-maker, {makers.categories[0]!r}. The "
            "comparison needs several, who differ in leniency. Leave out `decision_maker` for all "
            "that can be had without, or name a rule as `automatic`."
        )
    cases = np.bincount(makers.codes)
    if cases.max() > len(table) / 2 and not options.lenient:
        table.notes.add(
            "busy_decision_maker",
            f"{makers.categories[cases.argmax()]!r} decided {cases.max() / len(table):.0%} of the "
            "cases. If that is a rule and no person, name it as `automatic`, and its score as "
            "`incumbent`: as it stands, its cases are taken to be like everyone's.",
            column,
        )
    return makers.codes, list(makers.categories)


def _people_then_rule(
    makers: pd.Categorical, rules: dict[str, object], column: Column
) -> tuple[np.ndarray, list[str]]:
    known = {folded(name) for name in makers.categories}
    for key in sorted(rules.keys() - known - BLANKS):
        hint = suggestion(rules[key], makers.categories)
        raise InputError(f"automatic: no case in {column!r} has {rules[key]!r}. {hint}")
    people = [name for name in makers.categories if folded(name) not in rules]
    codes = makers.set_categories(people).codes
    return compact(np.arange(len(people) + 1))[codes], people  # a rule's code is −1


def find_people(names: list[object], known: list[str]) -> np.ndarray:
    code = {folded(name): i for i, name in enumerate(known)}
    for name in names:
        if folded(name) not in code:
            hint = suggestion(name, known)
            raise InputError(f"lenient: there is no decision-maker {name!r}. {hint}")
    return np.array([code[folded(name)] for name in names], dtype=int)


def read_outcomes(rows: Rows, options: LogOptions) -> tuple[np.ndarray, Trial | None, Lives | None]:
    """Each case's state under the people's own decisions, any trial, and any days of failure."""
    table, accepted = rows.table, rows.accepted
    draws = None if options.trial_chance is None else read_draws(table, options, accepted)
    tried, lives = accepted if draws is None else accepted | draws[1], None
    if options.failed_on is not None and rows.day is not None:
        lives = Lives.read(table, options, rows.day, tried)
    state = _states(table, options, tried, lives)
    if draws is None:
        return state, None, lives
    if not np.any(accepted & (state > UNKNOWN)):
        raise InputError(f"Column {options.outcome!r} has outcomes only for the trial's cases.")
    return state * accepted, Trial(draws[0], state * draws[1]), lives


def read_amounts(table: Table, options: LogOptions) -> np.ndarray | None:
    if options.amount is None:
        return None
    amount = table.numbers(options.amount, allow_missing=True)
    if (wrong := ~(amount > 0)).any():
        remedy = "`amount` is what was asked for, so rejected cases need one too."
        table.refuse(options.amount, wrong, f"is not a positive amount. {remedy}")
    return amount


def read_groups(table: Table, name: Column) -> pd.Categorical:
    groups = table.names(name, allow_missing=True)
    if len(groups.categories) > MAX_GROUPS:
        raise InputError(
            f"Column {name!r} has {len(groups.categories):,} groups; the limit is {MAX_GROUPS}."
        )
    if groups.isna().any():
        return groups.set_categories(groups.categories.union(["(missing)"])).fillna("(missing)")
    return groups


def read_strata(table: Table, options: LogOptions) -> np.ndarray:
    stratum = np.zeros(len(table), dtype=np.int8)
    for name in options.strata:
        part = table.names(name)
        table.notes.extend(look_alike_notes(name, part.categories))
        _, stratum = renumber(paired(stratum, part.codes, len(part.categories)))
    return stratum


def read_clusters(table: Table, options: LogOptions) -> np.ndarray | None:
    if options.cluster is None:
        return None
    cluster = table.names(options.cluster).codes
    if cluster.max() == 0:
        raise InputError(
            f"Column {options.cluster!r} has only one cluster; intervals need several."
        )
    return cluster


def _states(
    table: Table, options: LogOptions, accepted: np.ndarray, lives: Lives | None
) -> np.ndarray:
    failed, missing = read_failures(table, options, accepted)
    if lives:
        failed, missing = lives.failed, missing & ~lives.at_risk
        if late := int(lives.failed_late.sum()):
            table.notes.add(
                "late_failures",
                f"Counted as successes {count(late, 'case')} that failed after more than "
                f"{lives.horizon:,} days.",
                options.failed_on,
            )
    observed, unknown = accepted & ~missing, accepted & missing
    if not observed.any():
        raise InputError(f"Column {options.outcome!r} has no outcome for any accepted case.")
    if unknown.any() and options.missing_outcome == "refuse":
        table.refuse(
            options.outcome,
            unknown,
            "leaves an accepted case with no outcome, which can't be counted as a success. "
            'Fill it in, or give `missing_outcome="unknown"`.',
        )
    if unknown.any():
        table.notes.add(
            "unknown_outcomes",
            f"The outcome is unknown for {count(int(unknown.sum()), 'accepted case')}. Bounds and "
            "verdicts allow for any outcome; estimates assume that they fail as similar scores do.",
            options.outcome,
        )
    if ignored := int((~accepted & ~missing).sum()):
        table.notes.add(
            "outcomes_of_rejects",
            f"Ignored the outcomes recorded for {count(ignored, 'rejected case')}: "
            "a rejected case can't be seen to fail.",
            options.outcome,
        )
    return states(accepted, observed, failed)


def states(accepted: np.ndarray, observed: np.ndarray, failed: np.ndarray) -> np.ndarray:
    return accepted.astype(np.int8) + observed + (failed & observed)
