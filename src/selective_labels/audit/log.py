"""Turn a user's table into checked arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.audit.options import AuditOptions
from selective_labels.errors import InputError, count, suggestion
from selective_labels.estimators.cases import Decisions, renumber
from selective_labels.tables.table import Table
from selective_labels.tables.text import folded

MAX_GROUPS = 200


@dataclass(frozen=True)
class Log:
    decisions: Decisions
    decision_makers: list[str]
    scores: dict[str, np.ndarray]  # higher is riskier
    features: pd.DataFrame
    groups: dict[str, pd.Categorical]
    would_fail: np.ndarray | None

    @classmethod
    def read(cls, table: Table, options: AuditOptions) -> Self:
        for name in options.columns:
            table.column(name)
        if len(table) == 0:
            raise InputError("The log is empty.")
        makers = table.names(options.decision_maker)
        decisions = _decisions(table, options, makers)
        as_risk = np.negative if options.higher_is_safer else np.asarray
        log = cls(
            decisions,
            list(makers.categories),
            {str(name): as_risk(table.numbers(name)) for name in options.score},
            pd.DataFrame({str(name): table.feature(name) for name in options.features}),
            {str(name): _groups(table, name) for name in options.group},
            _truth(table, options, decisions),
        )
        return log._in_canonical_order() if options.features or options.cluster is not None else log

    def cases_of(self, names: list[object]) -> np.ndarray:
        """Mark the cases that the named decision-makers heard."""
        code = {folded(name): i for i, name in enumerate(self.decision_makers)}
        for name in names:
            if folded(name) not in code:
                hint = suggestion(name, self.decision_makers)
                raise InputError(f"lenient: there is no decision-maker {name!r}. {hint}")
        return np.isin(self.decisions.decision_maker, [code[folded(name)] for name in names])

    def _in_canonical_order(self) -> Self:
        """Sort rows by content, so that folds and fits can't depend on the file's order."""
        decisions = self.decisions
        keys = [
            *(c.cat.codes if c.dtype == "category" else c for _, c in self.features.items()),
            decisions.state,
            *self.scores.values(),
            decisions.postings.of_case,
            decisions.cluster,
            *(group.codes for group in self.groups.values()),
            self.would_fail,
        ]
        order = np.lexsort([key for key in reversed(keys) if key is not None])
        return replace(
            self,
            decisions=decisions.take(order),
            scores={name: score[order] for name, score in self.scores.items()},
            features=self.features.iloc[order] if len(self.features) else self.features,
            groups={name: group[order] for name, group in self.groups.items()},
            would_fail=None if self.would_fail is None else self.would_fail[order],
        )


def _decisions(table: Table, options: AuditOptions, makers: pd.Categorical) -> Decisions:
    if len(makers.categories) < 2 and not options.lenient:
        raise InputError(
            f"Column {options.decision_maker!r} has only one decision-maker, "
            f"{makers.categories[0]!r}. The comparison needs several, who differ in leniency."
        )
    accepted, undecided = table.answers(options.decision, options.accepted, "--accepted")
    if undecided.any():
        table.refuse(options.decision, undecided, "is missing, and every case needs a decision.")
    if not accepted.any():
        raise InputError(f"Column {options.decision!r} shows no accepted case. Check --accepted.")
    observed, failed = _outcomes(table, options, accepted)

    stratum = np.zeros(len(table), dtype=np.int8)
    for name in options.strata:
        part = table.names(name)
        _, stratum = renumber(stratum * np.int64(len(part.categories)) + part.codes)
    cluster = None if options.cluster is None else table.names(options.cluster).codes
    if cluster is not None and cluster.max() == 0:
        raise InputError(
            f"Column {options.cluster!r} has only one cluster; intervals need several."
        )
    return Decisions(makers.codes, stratum, accepted, observed, failed, cluster)


def _outcomes(
    table: Table, options: AuditOptions, accepted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    failed, missing = table.answers(options.outcome, options.failure, "--failure", rows=accepted)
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


def _truth(table: Table, options: AuditOptions, decisions: Decisions) -> np.ndarray | None:
    if options.truth is None:
        return None
    would_fail, missing = table.answers(options.truth, options.failure, "--failure")
    if missing.any():
        table.refuse(options.truth, missing, "is missing, and the truth must cover every case.")
    if conflicts := int((decisions.observed & (would_fail != decisions.failed)).sum()):
        table.notes.append(
            f"{options.truth!r} contradicts {options.outcome!r} on "
            f"{count(conflicts, 'accepted case')}, so the true curve is in doubt."
        )
    return would_fail


def _groups(table: Table, name: str | int) -> pd.Categorical:
    groups = table.names(name, allow_missing=True)
    if len(groups.categories) > MAX_GROUPS:
        raise InputError(
            f"Column {name!r} has {len(groups.categories):,} groups; the limit is {MAX_GROUPS}."
        )
    if groups.isna().any():
        return groups.set_categories(groups.categories.union(["(missing)"])).fillna("(missing)")
    return groups
