"""Tell a cut-off that has moved from knock-out rules and overrides, in a log with no dates.

Those leave a share of exceptions that changes smoothly with the score. An earlier cut-off leaves a
second step in the share rejected.
"""

import numpy as np
from scipy.special import expit, ndtri, xlogy

from selective_labels.decision_log.cutoff_history import REFERS, REJECTS
from selective_labels.decision_log.ranking import Ranking, equal_bands

BANDS = 64
STEEPEST = 5  # log-odds for each standard deviation of the score, in a trend that is still smooth
CLEARLY_BETTER = 10  # in log-likelihood
LEAST_MOVED = 0.01  # of the decisions


def has_second_cutoff(risk: np.ndarray, made: np.ndarray, beyond: np.ndarray) -> bool:
    """The cases come in order of `risk`, and `beyond` marks those past the main cut-off."""
    normal, by_rule = ndtri(Ranking(risk).percentiles()), made != REFERS
    for sign, side in ((1, by_rule & ~beyond), (-1, by_rule & beyond)):
        if not side.any():
            continue
        edges = equal_bands(risk[side], BANDS)
        exception = (made[side] == REJECTS) != beyond[side]
        # From the far end of the side toward the cut-off.
        sums = (np.add.reduceat(v, edges[:-1], dtype=float) for v in (exception, normal[side]))
        exceptions, position, cases = (v[::sign] for v in (*sums, np.diff(edges)))
        if len(cases) > 1 and exceptions.any():
            fit, moved = _step(exceptions, cases)
            is_large = moved > LEAST_MOVED * by_rule.sum()
            if is_large and fit > _trend(exceptions, cases, position / cases) + CLEARLY_BETTER:
                return True
    return False


def _step(events: np.ndarray, cases: np.ndarray) -> tuple[float, float]:
    """The log-likelihood of the best single step, and the events that it adds."""
    before = np.cumsum([events, cases], axis=1)[:, :-1]
    after = np.sum([events, cases], axis=1, keepdims=True) - before
    fits = np.sum([_log_likelihood(k, n, k / n) for k, n in (before, after)], axis=0)
    best = np.argmax(fits)
    return fits[best], after[0, best] - after[1, best] * before[0, best] / before[1, best]


def _trend(events: np.ndarray, cases: np.ndarray, position: np.ndarray) -> float:
    """The log-likelihood of the best logistic trend."""
    from scipy.optimize import minimize  # slow to load

    def loss(line: np.ndarray) -> float:
        chance = expit(line[0] + line[1] * position).clip(1e-12, 1 - 1e-12)
        return -_log_likelihood(events, cases, chance).sum() / cases.sum()

    bounds = [(None, None), (-STEEPEST, STEEPEST)]
    return -minimize(loss, [0, 0], bounds=bounds, tol=1e-12).fun * cases.sum()


def _log_likelihood(events: np.ndarray, cases: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return xlogy(events, chance) + xlogy(cases - events, 1 - chance)
