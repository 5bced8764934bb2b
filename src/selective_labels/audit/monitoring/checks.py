"""The checks `calibration` and `stability`. Each warns only beyond chance and by enough to matter.

Whoever decided took the safer cases at each score, so a probability that is right for all
applicants looks too high among those accepted. That alone is no warning.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, gammainc, ndtr, ndtri

from selective_labels.audit.checks.check import Check, judged
from selective_labels.audit.monitoring.record import Record
from selective_labels.methods.policy import Gain

LEVEL = 0.005  # for each test, of which a check makes up to five
MATTERS = 1.2  # a ratio of failures
UNSTABLE = 0.1  # the usual limit of the stability index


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
    return f"Of accepted cases {when}, it predicted {predicted:.1%} to fail, and {actual:.1%} did."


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
