"""A score's record from period to period, its checks, and the advised policy's gain in each.

The record counts cases, whatever their amounts. Its checks set the failures so far against those
that were due so far, so no projected outcome plays a part. Each warns only beyond chance and by
enough to matter. Whoever decided took the safer cases at each score, so a probability that is right
for all applicants looks too high among those accepted. That alone is no warning.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import betainc, chdtrc, gammainc, ndtr, ndtri

from selective_labels.audit.checks.check import Check, judged
from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.scored import Scored
from selective_labels.core.keys import paired, sums_by
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import as_evidence, design_effect
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.decisions import FAILED
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.policy import Gain

BANDS = 10  # of the score, for the stability index
FIRST_SHARE = 0.25  # of the cases: the periods that later ones are compared with
LATEST_SHARES = (1 / 6, 1 / 3)
NEWEST_SHARES = (1 / 6, 1 / 12, 1 / 24)  # scores show a change sooner than outcomes do
COLUMNS = [
    *("period", "cases", "acceptance_rate"),
    *("predicted", "actual", "stability_index", "failures", "too_young"),
]
LEVEL = 0.005  # for each test, of which a check makes up to five
MATTERS = 1.2  # a ratio of failures
UNSTABLE = 0.1  # the usual limit of the stability index
GAIN = list(Gain().columns("fewer_failures"))


@dataclass(frozen=True)
class Record:
    """Arrays have an entry for each period. With no dates, the log is one period."""

    names: list[str]
    by_band: np.ndarray  # periods × bands, of young rows too. The last band is the unscored
    cases: np.ndarray
    accepted: np.ndarray
    seen: np.ndarray  # these five are of accepted cases with a score and an outcome
    failures: np.ndarray
    expected: np.ndarray  # by the score if it is a probability, and else by each band's own rate
    actual: np.ndarray  # the same two, once the open cases have ended
    predicted: np.ndarray
    is_probability: bool
    mean_score: float  # of all scored cases, as a probability
    clustering: float  # the design effect on failures
    repeats: float  # that on scores
    unit: float  # the least that a row stands for

    @classmethod
    def of(cls, cases: Cases, score: Score, young: np.ndarray | None = None) -> Self | None:
        """None if there is nothing to follow: no dates, and a score that is no probability."""
        is_probability = score.is_probability
        if not is_probability and cases.log.periods is None:
            return None

        def count_of(marked: np.ndarray) -> np.ndarray | None:
            return None if cases.count is None else cases.count[marked]

        scored, count = np.isfinite(cases.score), cases.count
        risk = cases.score[scored]
        cuts = risk[equal_bands(risk, BANDS, count_of(scored))[1:-1]]
        band, bands = _band(cuts, cases.score), len(cuts) + 2
        names, period = [""], np.zeros(len(cases), np.int8)
        cell = band
        if periods := cases.log.periods:
            period = periods.number[cases.row]
            cell = paired(period, band, bands)
            if young is not None and cases.log.young:  # they come last, so no number changes
                periods = replace(periods, month=np.append(periods.month, cases.log.young.month))
                late = periods.number[len(cases) :]
                cell = np.append(cell, paired(late, _band(cuts, young), bands))
                count = None if count is None else np.append(count, cases.log.young.count)
            names = periods.names
        seen = np.flatnonzero(cases.observed & scored)
        failed, outcome, weight = (
            cases.state[seen] == FAILED,
            cases.outcome[seen],
            cases.counts[seen],
        )
        if is_probability:
            chance = cases.score[seen] + score.higher_is_safer
        else:
            own = band[seen]
            chance = np.bincount(own, weight * outcome)[own] / np.bincount(own, weight)[own]
        arrived = cases.log.arrived
        due = chance if arrived is None else chance * arrived[cases.rows_at(seen)]
        clustering = repeats = 1.0
        if cases.cluster is not None and len(seen):
            clustering = design_effect(weight * (failed - due), cases.cluster[seen])
            repeats = design_effect(band - band.mean(), cases.cluster)
        if count is not None and failed.any():
            clustering *= weight[0] / as_evidence(weight, failed)[0]
            repeats *= count @ count / count.sum()
        when = period[seen]
        by_decision = sums_by(paired(period, cases.accepted, 2), cases.count, 2 * len(names))

        def by_period(values: np.ndarray | float) -> np.ndarray:
            return sums_by(when, values if count is None else weight * values, len(names))

        return cls(
            names=names,
            by_band=sums_by(cell, count, len(names) * bands).reshape(len(names), -1),
            cases=by_decision.reshape(-1, 2).sum(axis=1),
            accepted=by_decision[1::2],
            seen=by_period(1.0),
            failures=by_period(failed),
            expected=by_period(due),
            actual=by_period(outcome),
            predicted=by_period(chance),
            is_probability=is_probability,
            mean_score=float(np.average(risk, weights=count_of(scored))) + score.higher_is_safer,
            clustering=clustering,
            repeats=repeats,
            unit=cases.counts.min(),
        )

    @cached_property
    def rows(self) -> np.ndarray:
        return self.by_band.sum(axis=1)

    @cached_property
    def first(self) -> np.ndarray:
        return np.cumsum(self.cases) - self.cases < FIRST_SHARE * self.cases.sum()

    @cached_property
    def latest(self) -> list[np.ndarray]:
        """The last sixth and the last third of the cases."""
        return _last_periods(self.cases, LATEST_SHARES)

    @cached_property
    def newest(self) -> list[np.ndarray]:
        """The last sixth of the rows, young ones too, and ever less."""
        return _last_periods(self.rows, NEWEST_SHARES)

    def span(self, periods: np.ndarray) -> str:
        return f"since {self.names[np.argmax(periods)]}"

    def stability_index(self, counts: np.ndarray) -> np.ndarray:
        """Σ (p − q)·ln(p / q) over the bands, where q are the first periods' shares."""
        used = self.by_band.any(axis=0)
        p, q = (
            c[..., used] + self.unit / 2 for c in (counts, self.by_band[self.first].sum(axis=0))
        )
        p, q = p / p.sum(axis=-1, keepdims=True), q / q.sum()
        return np.sum((p - q) * np.log(p / q), axis=-1)

    def table(self) -> pd.DataFrame:
        seen = np.where(self.seen > 0, self.seen, np.nan)
        columns = {
            "period": self.names,
            "cases": self.cases.round().astype(int),
            "acceptance_rate": self.accepted / np.where(self.cases > 0, self.cases, np.nan),
            "predicted": self.predicted / seen if self.is_probability else np.nan,
            "actual": self.actual / seen,
            "stability_index": self.stability_index(self.by_band),
            "failures": self.failures.round().astype(int),
            "too_young": (self.rows - self.cases).round().astype(int),
        }
        return pd.DataFrame(columns)[COLUMNS]


def _band(cuts: np.ndarray, risk: np.ndarray) -> np.ndarray:
    band = np.searchsorted(cuts, risk, "right").astype(np.int8)
    band[~np.isfinite(risk)] = len(cuts) + 1
    return band


def _last_periods(sizes: np.ndarray, shares: tuple[float, ...]) -> list[np.ndarray]:
    """Whole periods, as near as may be to each of these last shares."""
    if np.count_nonzero(sizes) < 2:
        return []
    after = 1 - np.cumsum(np.trim_zeros(sizes, "b"))[:-1] / sizes.sum()
    starts = dict.fromkeys(np.abs(after - share).argmin() + 1 for share in shares)
    return [np.arange(len(sizes)) >= start for start in starts]


class GainsByTime(NamedTuple):
    policy: str
    latest: Gain
    rest: Gain


def calibration(record: Record, most_failing: float, matured: bool) -> Check:
    """`most_failing` limits all cases' failure rate. `statistic` is actual over predicted."""
    if not record.failures.any() or not (record.is_probability or record.latest):
        why = "The score is no probability, and there is only one period."
        return Check("calibration", "not_run", why if record.failures.any() else "Nothing failed.")
    faults = list(_changes(record, matured))
    fine, ratio = "Failures at a given score are steady.", np.nan
    if record.is_probability:
        faults = [*_levels(record, most_failing), *faults]
        ratio = record.failures.sum() / max(record.expected.sum(), 1e-300)
        fine = _rates(record, np.ones(len(record.seen), bool), "in all")
    return judged(
        "calibration",
        not faults,
        faults[0] if faults else fine,
        "That gives no ground to doubt the score.",
        "Don't price or set a cut-off by its past meaning.",
        ratio,
    )


def _levels(record: Record, most_failing: float) -> Iterator[str]:
    whole = np.ones(len(record.seen), bool)
    spans = [(whole, "in all"), *((late, record.span(late)) for late in record.latest)]
    for periods, when in spans:
        actual = record.failures[periods].sum() / record.clustering
        expected = record.expected[periods].sum() / record.clustering
        if actual > MATTERS * expected and gammainc(actual, expected) < LEVEL:  # Poisson's tail
            yield f"The probability is too low. {_rates(record, periods, when)}"
    if record.mean_score > MATTERS * most_failing:
        yield (
            f"The probability is too high. It averages {record.mean_score:.1%}, but under "
            f"{most_failing:.1%} of all cases would fail."
        )


def _changes(record: Record, matured: bool) -> Iterator[str]:
    """Given all the failures, those in the latest periods are binomial."""
    for late in record.latest:
        now, before = (record.failures[p].sum() / record.clustering for p in (late, ~late))
        share = record.expected[late].sum() / max(record.expected.sum(), 1e-300)
        ratio = (now + 0.5) / (before + 0.5) * (1 - share) / max(share, 1e-300)
        tail = betainc(now, before + 1, share) if ratio > 1 else betainc(before, now + 1, 1 - share)
        if 0 < share < 1 and tail < LEVEL / 2 and max(ratio, 1 / ratio) > MATTERS:
            young = " Those cases may be too young to have failed: give `matures_after`."
            yield (
                f"At a given score, failures {record.span(late)} are {ratio:.2g} times what they "
                f"were before.{young if ratio < 1 and not matured else ''}"
            )


def _rates(record: Record, periods: np.ndarray, when: str) -> str:
    cases = record.seen[periods].sum()
    predicted, actual = (c[periods].sum() / cases for c in (record.expected, record.failures))
    fail = "fail by now" if np.any(record.expected != record.predicted) else "fail"
    return (
        f"Of accepted cases {when}, it predicted {predicted:.1%} to {fail}, and {actual:.1%} did."
    )


def stability(record: Record, gains: GainsByTime | None, confidence: float) -> Check:
    """`statistic` is the stability index of the latest periods."""
    if not record.newest:
        return Check("stability", "not_run", "There is only one period.")
    shifts = [(index, late) for late in record.newest if (index := _shift(record, late))]
    late = record.newest[0]
    usual = float(record.stability_index(record.by_band[late].sum(axis=0))), late
    index, late = max(shifts, key=lambda shift: shift[0], default=usual)
    found = f"Against the first periods, its stability index {record.span(late)} is {index:.2f}."
    faded = gains is not None and _differ([gains.latest, gains.rest], confidence)
    if gains and faded:
        latest, rest = (f"{100 * g.low:.2f} to {100 * g.high:.2f}" for g in gains[1:])
        found += (
            f" The policy {gains.policy!r} saves {latest} failures per 100 "
            f"{record.span(record.latest[0])}, and {rest} before."
        )
    return judged(
        "stability",
        not (shifts or faded),
        found,
        "The log looks alike throughout.",
        "The whole log's figures may not hold today: see the table periods.",
        index,
    )


def _shift(record: Record, late: np.ndarray) -> float:
    """The stability index of these periods, or 0 if it is small or may be chance."""
    counts = record.by_band[late].sum(axis=0)
    index, bands = float(record.stability_index(counts)), record.by_band.any(axis=0).sum()
    scale = record.repeats * (1 / counts.sum() + 1 / record.rows[record.first].sum())
    return index if index > UNSTABLE and chdtrc(max(bands - 1, 1), index / scale) < LEVEL else 0


def _differ(gains: list[Gain], confidence: float) -> bool:
    latest, rest = ((gain.low + gain.high) / 2 for gain in gains)
    error = np.hypot(*(gain.high - gain.low for gain in gains)) / 2 / ndtri((1 + confidence) / 2)
    gap = abs(latest - rest)
    return bool(gap > abs(rest) / 2 and 2 * ndtr(-gap / error) < LEVEL)


@dataclass(frozen=True)
class FollowUp:
    scored: Scored
    offer: Offer
    record: Record | None

    def periods(self) -> pd.DataFrame:
        if (periods := self.scored.log.periods) is None or self.record is None:
            return pd.DataFrame(columns=[*COLUMNS, *GAIN, "policy", "possibly_immature"])
        ends = np.cumsum(sums_by(self._period, None, len(self.record.names)))
        members = np.split(np.argsort(self._period, kind="stable"), ends[:-1])
        gains = pd.DataFrame(map(self._gain, members)).set_axis(GAIN, axis=1)
        table = self.record.table().join(gains)
        policy = self.offer.name if self.offer.policy else None
        immature = pd.Series(periods.possibly_immature).reindex(table.index, fill_value=False)
        immature |= self.record.actual > self.record.failures
        return table.assign(policy=policy, possibly_immature=immature)

    def checks(self) -> list[Check]:
        if self.scored.log.periods is None or self.record is None:
            return []
        return [stability(self.record, self._gains(self.record.latest), self.scored.confidence)]

    def _gains(self, latest: list[np.ndarray]) -> GainsByTime | None:
        if not latest or self.offer.policy is None:
            return None
        late = latest[0][self._period]
        gains = (self._gain(np.flatnonzero(cases)) for cases in (late, ~late))
        return GainsByTime(self.offer.name, *gains)

    def _gain(self, positions: np.ndarray) -> Gain:
        members, policy = self.scored.cases.take(positions), self.offer.policy
        if policy is None or not members.accepted.any():
            return Gain()
        gain = self.offer.effect_on(members, self.scored.confidence)[1]
        if self.offer.name == "replace" and policy.cutoff and self._risk is not None:
            failures = members.mean(policy.cutoff.kept(members.score) * self._risk[positions])
            estimate = np.clip(members.human_failure_rate - failures, gain.low, gain.high)
            return gain._replace(value=estimate)
        return gain

    @cached_property
    def _period(self) -> np.ndarray:
        assert self.scored.log.periods is not None
        return self.scored.log.periods.number[self.scored.rows]

    @cached_property
    def _risk(self) -> np.ndarray | None:
        fit = self.scored.latest.selection
        return fit.risk() if fit else None
