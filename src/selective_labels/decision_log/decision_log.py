"""A log, prepared once for the audit, the studies and training alike."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.keys import paired, renumber, rows_of_each
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column
from selective_labels.core.sorting import lexical_order
from selective_labels.decision_log import columns
from selective_labels.decision_log.book import Book
from selective_labels.decision_log.columns import Score, Young
from selective_labels.decision_log.decisions import Caseloads, Decisions
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.decision_log.incumbent import Histories, Incumbent
from selective_labels.decision_log.leniency import HeldOutLeniency, Leniency, LenientGroup
from selective_labels.decision_log.lives import Lives
from selective_labels.decision_log.memo import Memo
from selective_labels.decision_log.money import Money
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.periods import Periods, day_name
from selective_labels.decision_log.rows import Rows, given_day, read_counts
from selective_labels.decision_log.settling import Shortfall, late_shortfall
from selective_labels.decision_log.todays_rule import TodaysRule
from selective_labels.decision_log.trial import Trial
from selective_labels.files.table import Table

VETO_SHARE = 0.25


def apart_from_rule(stratum: np.ndarray, by_person: np.ndarray) -> np.ndarray:
    """A rule's cases are unlike those referred to people, so they get strata of their own."""
    return renumber(paired(stratum, by_person, 2))[1]


def _rule_since(book: Book, options: LogOptions) -> int | None:
    if options.rule_since is None or book.day is None:
        return None
    since = int(given_day(options, "rule_since").astype(int))
    if since > book.day.max():
        raise InputError(
            f"`rule_since` is {day_name(since)}, but the last case was decided on "
            f"{day_name(book.day.max())}, so the log can't show that rule."
        )
    return since


@dataclass(frozen=True)
class Live:
    """What only a hazard needs."""

    lives: Lives
    stratum: np.ndarray  # the user's own, with no periods
    earlier: Lives | None  # of the rows that a score was fitted on

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, lives=self.lives.take(rows), stratum=self.stratum[rows])


@dataclass(frozen=True, eq=False)
class DecisionLog(Memo):
    """A user's columns, and whatever follows from them with no regard to a score.

    It never holds the outcome that a rejected case would have had.
    """

    decisions: Decisions
    decision_makers: list[str]
    named_lenient: np.ndarray  # the people whom the user named as the lenient group, if any
    periods: Periods | None
    trial: Trial | None
    scores: dict[str, Score]
    features: pd.DataFrame
    groups: dict[str, pd.Categorical]
    notes: Notes
    row: np.ndarray | slice  # each case's position in the user's table
    ignored: np.ndarray  # these three mark the rows of that table that are not cases
    too_young: np.ndarray
    in_training: np.ndarray
    young: Young | None = None
    shortfall: Shortfall | None = None  # of failures among the latest cases, if that is in question
    incumbent: Incumbent | None = None
    todays_rule: TodaysRule | None = None  # if some cases would fare otherwise today
    money: Money | None = None
    live: Live | None = None  # if failures have their days
    arrived: np.ndarray | None = None  # the share of each case's risk that lay in the days seen
    is_ruled: bool = False  # some cases were decided by a rule
    is_canonical: bool = False  # its order is settled by its content

    @classmethod
    def read(cls, table: Table, options: LogOptions, tiebreak: Column | None = None) -> Self:
        """`tiebreak` is a column that only orders otherwise equal rows. It is not kept."""
        for name in options.columns:
            table.column(name)
        if len(table) == 0:
            raise InputError("The log is empty.")
        rows = Rows.of(table, options)
        log = cls._of_rows(rows, options)
        weights = options.cluster, options.amount, options.weight, options.trial_chance
        if {*weights, options.earns, options.failed_on} == {None} and not options.features:
            return log
        last = None if tiebreak is None else rows.table.names(tiebreak, allow_missing=True).codes
        return replace(log.take(log.canonical_order(last)), is_canonical=True)

    @classmethod
    def _of_rows(cls, rows: Rows, options: LogOptions) -> Self:
        table = rows.table
        maker, names = columns.read_decision_makers(table, options)
        stratum = columns.read_strata(table, options)
        state, trial, lives = columns.read_outcomes(rows, options)
        live = Live(lives, stratum, Lives.earlier(rows, options)) if lives else None
        if live and live.lives.is_open.any():
            (live.lives + live.earlier if live.earlier else live.lives).require_mature()
        by_person, cluster = maker < len(names), columns.read_clusters(table, options)
        decisions = Decisions(maker, stratum, state, cluster, count=read_counts(table, options))
        book = Book.of(rows, options, decisions, len(names))
        since = _rule_since(book, options)
        incumbent, histories = None, Histories()
        if options.incumbent is not None:
            incumbent, histories = Incumbent.read(book, options, since)
        todays_rule = TodaysRule.of(book, histories, options, since)
        periods = shortfall = None
        if rows.day is not None:
            matured = options.matures_after is not None
            if "settled" not in options.assume and not live:
                shortfall = late_shortfall(book, incumbent, options.matures_after)
            compared = by_person if options.automatic and names else slice(None)
            periods = Periods.of(rows.day, options.period, stratum, matured, compared)
            stratum = periods.within(stratum)
        decisions = replace(
            decisions,
            stratum=apart_from_rule(stratum, by_person) if options.automatic else stratum,
            amount=columns.read_amounts(table, options),
        )
        log = cls(
            decisions=decisions,
            decision_makers=names,
            named_lenient=columns.find_people(options.lenient, names),
            periods=periods,
            trial=trial,
            scores=columns.read_scores(table, options),
            features=pd.DataFrame({str(name): table.feature(name) for name in options.features}),
            groups={str(name): columns.read_groups(table, name) for name in options.group},
            notes=table.notes,
            row=slice(None) if rows.used.all() else np.flatnonzero(rows.used),
            ignored=rows.ignored,
            too_young=rows.too_young,
            in_training=rows.in_training,
            young=rows.young and Young.read(*rows.young, options),
            shortfall=shortfall,
            incumbent=incumbent and incumbent.take(book.cases),
            todays_rule=todays_rule and todays_rule.take(book.cases),
            live=live,
            is_ruled=bool(options.automatic or (not names and incumbent and incumbent.explains)),
        )
        if options.earns is None:
            return log
        return replace(log, money=Money.read(table, options, decisions, lives))

    def __len__(self) -> int:
        return len(self.decisions)

    @property
    def has_people(self) -> bool:
        return bool(self.decision_makers)

    @property
    def people_decided(self) -> bool:
        """Under the latest rule, a log's people may be left with no case."""
        return self.has_people and bool(self.peoples_parts.any())

    @property
    def has_rule(self) -> bool:
        """Whether some cases were decided by a rule whose score is known."""
        return self.is_ruled and self.incumbent is not None

    @cached_property
    def peoples_parts(self) -> np.ndarray:
        """Marks the parts of `held_out` that a rule did not decide. With no people, all of them."""
        return (self.held_out.decision_maker < len(self.decision_makers)) | (not self.has_people)

    @property
    def caseloads(self) -> Caseloads:
        return self.decisions.caseloads

    @cached_property
    def leniency(self) -> Leniency:
        return Leniency.of(self.caseloads)

    @cached_property
    def held_out(self) -> HeldOutLeniency:
        return HeldOutLeniency.of(self.decisions, self.leniency)

    @cached_property
    def lenient_group(self) -> LenientGroup:
        """The group behind contraction and the bounds."""
        if len(self.named_lenient):
            return LenientGroup.named(self.held_out, self.named_lenient)
        return LenientGroup.for_bounds(self.held_out, self.held_out.cases @ self.peoples_parts)

    @cached_property
    def veto_group(self) -> LenientGroup:
        """A veto hides no outcome however wide its group, so it takes a wider one for power."""
        if len(self.named_lenient):
            return self.lenient_group
        return LenientGroup.top(self.held_out, VETO_SHARE)

    @cached_property
    def lenient_people(self) -> list[str]:
        """Whom a veto follows: those with more of its group than of the log, the chief first."""
        parts = self.held_out
        own = np.bincount(parts.decision_maker, parts.cases)
        weight = np.bincount(parts.decision_maker, parts.cases * self.veto_group.weight)
        followed = self.named_lenient
        if len(followed) == 0:
            followed = np.flatnonzero(weight > 1.01 * own)
        order = followed[np.argsort(-weight[followed].round(6), kind="stable")]
        return list(dict.fromkeys(self.decision_makers[person] for person in order))

    @cached_property
    def thinned(self) -> tuple[Self, np.ndarray | slice]:
        """The log, with its rows kept in proportion to their sampling weights, and those rows.

        That leaves an even sample of all cases, which tests that know no weights can take.
        """
        if (count := self.decisions.count) is None:
            return self, slice(None)
        ordered = np.sort(count)
        largest = ordered[np.cumsum(ordered).searchsorted(0.95 * count.sum())]
        rng, draw = np.random.default_rng(0), np.empty(len(self))
        for own in rows_of_each(self.decisions.state):
            draw[own] = rng.random(len(count[own]))
        rows = np.flatnonzero(draw * largest < count)
        log = self.take(rows)
        decisions = replace(log.decisions, count=None, stratum=renumber(log.decisions.stratum)[1])
        return replace(log, decisions=decisions), rows

    @cached_property
    def feature_encoder(self) -> FeatureEncoder:
        return FeatureEncoder.learn(self.features, self.notes)

    @cached_property
    def encoded_features(self) -> pd.DataFrame:
        """The features as numbers with no gaps."""
        return pd.DataFrame() if self.features.empty else self.feature_encoder.encode(self.features)

    def canonical_order(self, tiebreak: np.ndarray | None) -> np.ndarray:
        """By content, so that folds, fits and rounding can't depend on the file's order.

        What a model is fitted on leads. If there is none the first score does, which ranks it too.
        """
        features = [c.cat.codes if c.dtype == "category" else c for _, c in self.features.items()]
        content: list[Any] = [
            *([*features, self.decisions.state] if features else ()),
            *(score.risk for score in self.scores.values()),
            self.decisions.stratum,
            self.decisions.decision_maker,
            self.decisions.state,
            self.decisions.cluster,
            *(group.codes for group in self.groups.values()),
            self.decisions.amount,
            self.decisions.count,
            *((self.live.lives.age, self.live.lives.failed_at) if self.live else ()),
            self.incumbent and self.incumbent.level,
            *((self.todays_rule.treatment, self.todays_rule.shown) if self.todays_rule else ()),
            *((self.trial.chance, self.trial.outcome) if self.trial else ()),
            *(self.money.given if self.money else ()),
            tiebreak,
        ]
        return lexical_order(np.asarray(key) for key in content if np.ndim(key))

    def take(self, rows: np.ndarray) -> Self:
        decisions = self.decisions.take(rows)
        return replace(
            self,
            decisions=decisions,
            scores={name: score.take(rows) for name, score in self.scores.items()},
            features=self.features.iloc[rows] if len(self.features) else self.features,
            groups={name: group[rows] for name, group in self.groups.items()},
            periods=self.periods and self.periods.take(rows),
            trial=self.trial and self.trial.take(rows),
            money=self.money and self.money.take(rows, decisions.weights),
            live=self.live and self.live.take(rows),
            arrived=None if self.arrived is None else self.arrived[rows],
            incumbent=self.incumbent and self.incumbent.take(rows),
            todays_rule=self.todays_rule and self.todays_rule.take(rows),
            row=rows if isinstance(self.row, slice) else self.row[rows],
        )
