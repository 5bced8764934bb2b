"""The cheapest way to find out: approve a random share of the swap-ins, and no other reject."""

from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from selective_labels.audit.policies.swaps import Swaps
from selective_labels.core.errors import Unavailable
from selective_labels.decision_log.decisions import (
    IS_ACCEPTED,
    IS_FAILED,
    IS_OBSERVED,
    IS_REJECTED,
    IS_UNKNOWN,
    REJECTED,
    STATES,
)
from selective_labels.decision_log.trial import Trial
from selective_labels.methods.curve import critical_value, share_interval
from selective_labels.methods.policy import Gain, Mean, Tally

POWER = 0.8
FEWEST_APPROVALS = 10  # the normal approximation means nothing below this


def plan(swaps: Swaps, odds_ratio: float) -> dict[str, float]:
    """The least chance of approval that would decide a log of this size, if the ratio is true.

    With the chance π, the gain's variance is V + D·q·(1 − q) / π. V comes from the known part, q
    is the swap-ins' failure rate, and D is the sum of their squared shares. The gain at that ratio
    is itself an estimate, with the variance S. So the trial is decided with the wanted power when

        |gain| = z·sd(at the break-even q) + z_power·√(variance at the true q + S).
    """
    tally, risk = swaps.tally, swaps.similar.at_ratio(odds_ratio)
    rate = swaps.in_failures(odds_ratio) / swaps.in_share
    side = -1 if swaps.out_failures > rate * swaps.in_share else 1  # the limit that must clear 0
    lost = tally.mean(IS_UNKNOWN) / tally.mean(IS_ACCEPTED)  # such outcomes count against it
    rate += lost * ((side < 0) - rate)
    saved = [*swaps.known_part(side, risk), -Mean(swaps.swapped_in * rate)]
    gain, known = tally.value(saved), tally.variance(saved).item()
    level_rate = np.clip(rate + gain / swaps.in_share, 0, 1)
    squares = np.sum(tally.squares() * swaps.swapped_in**2) / tally.totals().sum() ** 2
    of_estimate = tally.variance(swaps.saved(odds_ratio, side)).item()
    critical = critical_value(swaps.confidence, tally.size()[1])

    def to_spare(chance: float) -> float:
        level, true = (known + squares * q * (1 - q) / chance for q in (level_rate, rate))
        return -side * gain - critical * np.sqrt(level) - ndtri(POWER) * np.sqrt(true + of_estimate)

    if to_spare(1) <= 0:
        raise Unavailable("No trial within a log of this size would be conclusive.")
    cutoff, eligible = _reach(swaps)
    least = min(FEWEST_APPROVALS / eligible.sum(), 1)
    chance = least if to_spare(least) >= 0 else brentq(to_spare, least, 1)
    return {
        "cutoff": cutoff,
        "chance": chance,
        "approvals": chance * eligible.sum(),
        "expected_failures": chance * eligible @ risk.ravel(),
    }


def _reach(swaps: Swaps) -> tuple[float, np.ndarray]:
    """The trial's cut-off, and each run's rejected cases within it.

    The next log's own cut-off will differ by chance, and swap-ins beyond the trial's would stay
    unknown. So it reaches two standard errors of that difference further.
    """
    cases = swaps.tally.cases
    margin = 2 * np.sqrt(2 * swaps.tally.variance([Mean(IS_ACCEPTED - swaps.kept)]).item())
    score = cases.ranking.cutoff(min(cases.acceptance_rate + margin, 1) * cases.ranking.size).score
    reaches_unscored = np.isinf(score) and np.isfinite(cases.peoples_cutoff.score)
    if reaches_unscored:
        score = cases.score[np.searchsorted(cases.score, np.inf) - 1]
    edges = np.minimum(swaps.tally.edges, np.searchsorted(cases.score, score, "right"))
    rejected = ~cases.accepted if cases.count is None else ~cases.accepted * cases.count
    return float(score), np.array([rejected[a:b].sum() for a, b in pairwise(edges)], float)


# The two classes of case. One that had a chance takes its state from the trial.
OUTSIDE, IN_TRIAL = np.eye(2)[..., None]
DRAWN = "drawn"


def gain_from(trial: Trial, swaps: Swaps) -> Gain:
    """Drawn cases, weighted by 1 / chance, stand for the swap-ins that had a chance.

        gain = the swap-outs' failures − (those swap-ins' share)·q − (the other swap-ins)·u

    q is the drawn swap-ins' failure rate. Their failures are few, so it gets Wilson's interval,
    whose distance is added in squares to that of the rest (MOVER). For the lower limit u is 1, and
    every missing outcome is against the model. For the upper, the reverse.
    """
    cases = swaps.tally.cases
    chance, outcome = trial.chance[cases.row], trial.outcome[cases.row]
    inverse = np.divide(cases.weights, chance, out=np.zeros(len(cases)), where=chance > 0)
    kind = np.where(chance > 0, STATES + outcome, cases.state)
    samples = {DRAWN: inverse * (outcome != REJECTED)}
    tally = Tally(cases, [], swaps.tally.edges, kind, classes=2, samples=samples)
    covered, uncovered = swaps.kept * IN_TRIAL, swaps.kept * OUTSIDE * IS_REJECTED
    if not np.any(covered * tally.totals(DRAWN)):
        raise Unavailable("The trial drew no swap-in, so it adds nothing.")

    share, drawn = tally.mean(covered), tally.mean(covered, DRAWN)
    kept = cases.peoples_cutoff.kept(cases.score) * (chance > 0)
    by_design = (kept @ cases.weights) ** 2 / np.sum(kept**2 * cases.weights * inverse)
    critical = critical_value(swaps.confidence, tally.size()[1])
    limits = []
    for side in (-1, 1):
        failed = IS_FAILED + IS_UNKNOWN * (side < 0)
        q = tally.mean(covered * failed, DRAWN) / drawn
        variance = tally.variance([Mean(covered * (failed - q) / drawn, DRAWN)]).item()
        ends = share_interval(q, 1, max(variance, q * (1 - q) / by_design), critical, by_design)
        rest = [Mean(_as_decided(mean.table)) for mean in swaps.known_part(side, q)]
        rest.append(-Mean(covered * q + uncovered * (side < 0)))
        margin = np.hypot(share * (ends[side < 0] - q), critical * np.sqrt(tally.variance(rest)))
        limits.append(tally.value(rest) + side * margin.item())

    seen = tally.mean(covered * IS_OBSERVED, DRAWN)
    q = tally.mean(covered * IS_FAILED, DRAWN) / seen if seen else np.nan
    return Gain(swaps.out_failures - swaps.in_share * q, *limits)


def _as_decided(table: np.ndarray | float) -> np.ndarray:
    """The people rejected every case in the trial, whatever its state there."""
    by_state = table * np.ones(STATES)
    return OUTSIDE * by_state + IN_TRIAL * by_state[..., [REJECTED]]
