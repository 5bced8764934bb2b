"""The cheapest way to find out: approve a random share of the swap-ins, and no other reject."""

from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from selective_labels.audit.policies.swaps import Swaps
from selective_labels.audit.policies.tally import Gain, Subsample, Tally, Unavailable
from selective_labels.log.decisions import (
    FAILED,
    IS_ACCEPTED,
    IS_UNKNOWN,
    REJECTED,
    STATES,
    UNKNOWN,
)
from selective_labels.log.trial import Trial
from selective_labels.methods.uncertainty import share_interval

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
    gain, known = tally.estimate(swaps.known_part(side, risk) - swaps.swapped_in * rate)
    level_rate = np.clip(rate + gain / swaps.in_share, 0, 1)
    squares = np.sum(tally.squares * swaps.swapped_in**2) / tally.totals.sum() ** 2
    of_estimate = swaps.estimate(odds_ratio, side).variance

    def to_spare(chance: float) -> float:
        level, true = (known + squares * q * (1 - q) / chance for q in (level_rate, rate))
        needed = tally.critical_value(swaps.confidence) * np.sqrt(level)
        return -side * gain - needed - ndtri(POWER) * np.sqrt(true + of_estimate)

    if to_spare(1) <= 0:
        raise Unavailable("No trial within a log of this size would decide.")
    cutoff, eligible = _reach(swaps)
    least = min(FEWEST_APPROVALS / eligible.sum(), 1)
    chance = least if to_spare(least) >= 0 else brentq(to_spare, least, 1)
    return {
        "cutoff": cutoff,
        "chance": chance,
        "approvals": chance * eligible.sum(),
        "expected_failures": chance * eligible @ risk[:, 0],
    }


def _reach(swaps: Swaps) -> tuple[float, np.ndarray]:
    """The trial's cut-off, and each run's rejected cases within it.

    The next log's own cut-off will differ by chance, and swap-ins beyond the trial's would stay
    unknown. So it reaches two standard errors of that difference further.
    """
    cases = swaps.tally.cases
    margin = 2 * np.sqrt(2 * swaps.tally.estimate(IS_ACCEPTED - swaps.kept).variance)
    score = cases.ranking.cutoff(min(cases.acceptance_rate + margin, 1) * cases.ranking.size).score
    if np.isinf(score) and np.isfinite(swaps.cutoff.score):  # the margin reached the unscored
        score = cases.score[np.searchsorted(cases.score, np.inf) - 1]
    edges = np.minimum(swaps.tally.edges, np.searchsorted(cases.score, score, "right"))
    rejected = [np.count_nonzero(~cases.accepted[start:end]) for start, end in pairwise(edges)]
    return float(score), np.array(rejected)


# Beyond the four states, a rejected case that had a chance: not drawn, or drawn and in some state.
IN_TRIAL = STATES


def gain_from(trial: Trial, swaps: Swaps) -> Gain:
    """Drawn cases, weighted by 1 / chance, stand for the swap-ins that had a chance.

    Swap-ins that had none, and drawn cases with no outcome, count as all failing for the lower
    limit and all succeeding for the upper. The drawn cases' failures are few, so their rate gets
    Wilson's interval, whose distance is then added in squares to that of the rest (MOVER).
    """
    cases = swaps.tally.cases
    chance, outcome = trial.chance[cases.row], trial.outcome[cases.row]
    drawn = np.flatnonzero(outcome != REJECTED)
    kind = np.where(chance > 0, IN_TRIAL + outcome, cases.state)
    sample = Subsample(drawn, cases.weights[drawn] / chance[drawn])
    tally, place = Tally(cases, swaps.tally.edges, kind, 2 * STATES, sample), np.arange(2 * STATES)
    covered, uncovered = swaps.kept * (place >= IN_TRIAL), swaps.kept * (place == REJECTED)
    if len(drawn) == 0 or tally.subsample_mean(covered) == 0:
        raise Unavailable("The trial drew no swap-in, so it adds nothing.")

    share, in_sample = tally.mean(covered), tally.subsample_mean(covered)
    weight = swaps.cutoff.kept(cases.score) * cases.weights * (chance > 0)
    by_design = weight.sum() ** 2 / np.sum(weight[chance > 0] ** 2 / chance[chance > 0])
    critical, limits = swaps.tally.critical_value(swaps.confidence), []
    for side in (-1, 1):
        failed = (place == IN_TRIAL + FAILED) | ((place == IN_TRIAL + UNKNOWN) & (side < 0))
        rate = tally.subsample_mean(covered * failed) / in_sample
        variance = tally.estimate(0, covered * (failed - rate) / in_sample).variance
        variance = max(variance, rate * (1 - rate) / by_design)
        ends = share_interval(rate, 1, variance, critical, by_design)
        known = swaps.known_part(side, np.array(rate))
        known = np.hstack([known, np.repeat(known[:, [REJECTED]], STATES, axis=1)])
        value, rest = tally.estimate(known - covered * rate - uncovered * (side < 0))
        from_rate = share * (ends[side < 0] - rate)
        limits.append(value + side * np.hypot(from_rate, critical * np.sqrt(rest)))

    seen = tally.subsample_mean(covered * (place > IN_TRIAL + UNKNOWN))
    rate = tally.subsample_mean(covered * (place == IN_TRIAL + FAILED)) / seen if seen else np.nan
    return Gain(swaps.out_failures - swaps.in_share * rate, *limits)
