"""Read each of a log's columns as its part requires, or refuse it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count, suggestion
from selective_labels.log.decisions import Decisions
from selective_labels.log.keys import paired, renumber
from selective_labels.log.options import LogOptions
from selective_labels.settings import Column
from selective_labels.tables.table import Table
from selective_labels.tables.text import folded

MAX_GROUPS = 200


@dataclass(frozen=True)
class Score:
    risk: np.ndarray  # higher is riskier
    higher_is_safer: bool = False  # in the user's own units

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, risk=self.risk[rows])

    def converted(self, values: np.ndarray) -> np.ndarray:
        """From risk to the user's own units, or back."""
        return -values if self.higher_is_safer else values


def read_scores(table: Table, options: LogOptions) -> dict[str, Score]:
    safer = options.higher_is_safer
    given = {str(name): table.numbers(name) for name in options.score}
    return {name: Score(-values if safer else values, safer) for name, values in given.items()}


def read_decision_makers(table: Table, options: LogOptions) -> pd.Categorical:
    makers = table.names(options.decision_maker)
    if len(makers.categories) < 2 and not options.lenient:
        raise InputError(
            f"Column {options.decision_maker!r} has only one decision-maker, "
            f"{makers.categories[0]!r}. The comparison needs several, who differ in leniency."
        )
    return makers


def find_people(names: list[object], known: list[str]) -> np.ndarray:
    code = {folded(name): i for i, name in enumerate(known)}
    for name in names:
        if folded(name) not in code:
            hint = suggestion(name, known)
            raise InputError(f"lenient: there is no decision-maker {name!r}. {hint}")
    return np.array([code[folded(name)] for name in names], dtype=int)


def read_decisions(table: Table, options: LogOptions, makers: pd.Categorical) -> Decisions:
    accepted, undecided = table.answers(options.decision, options.accepted, "accepted")
    if undecided.any():
        table.refuse(options.decision, undecided, "is missing, and every case needs a decision.")
    if not accepted.any():
        raise InputError(f"Column {options.decision!r} shows no accepted case. Check --accepted.")
    observed, failed = _outcomes(table, options, accepted)
    state = accepted.astype(np.int8) + observed + failed
    return Decisions(makers.codes, _strata(table, options), state, _clusters(table, options))


def read_groups(table: Table, name: Column) -> pd.Categorical:
    groups = table.names(name, allow_missing=True)
    if len(groups.categories) > MAX_GROUPS:
        raise InputError(
            f"Column {name!r} has {len(groups.categories):,} groups; the limit is {MAX_GROUPS}."
        )
    if groups.isna().any():
        return groups.set_categories(groups.categories.union(["(missing)"])).fillna("(missing)")
    return groups


def _strata(table: Table, options: LogOptions) -> np.ndarray:
    stratum = np.zeros(len(table), dtype=np.int8)
    for name in options.strata:
        part = table.names(name)
        _, stratum = renumber(paired(stratum, part.codes, len(part.categories)))
    return stratum


def _clusters(table: Table, options: LogOptions) -> np.ndarray | None:
    if options.cluster is None:
        return None
    cluster = table.names(options.cluster).codes
    if cluster.max() == 0:
        raise InputError(
            f"Column {options.cluster!r} has only one cluster; intervals need several."
        )
    return cluster


def _outcomes(
    table: Table, options: LogOptions, accepted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    failed, missing = table.answers(options.outcome, options.failure, "failure", rows=accepted)
    observed, unknown = accepted & ~missing, accepted & missing
    if not observed.any():
        raise InputError(f"Column {options.outcome!r} has no outcome for any accepted case.")
    if unknown.any() and options.missing_outcome == "refuse":
        table.refuse(
            options.outcome,
            unknown,
            "leaves an accepted case with no outcome, which can't be counted as a success. "
            "Fill it in, or give --missing-outcome unknown.",
        )
    if unknown.any():
        table.notes.append(
            f"The outcome is unknown for {count(int(unknown.sum()), 'accepted case')}. Bounds and "
            "verdicts allow for any outcome; estimates assume that they fail as similar scores do."
        )
    if ignored := int((~accepted & ~missing).sum()):
        table.notes.append(
            f"Ignored the outcomes recorded for {count(ignored, 'rejected case')}: "
            "a rejected case can't be seen to fail."
        )
    return observed, failed & observed
