"""Did decisions or outcomes change over the log's time?"""

import numpy as np
from scipy.special import chdtrc

from selective_labels.audit.checks.check import Check, judged, p_text
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, REJECTED, STATES, SUCCEEDED
from selective_labels.decision_log.keys import paired, renumber
from selective_labels.decision_log.periods import Periods, month_name

SPANS = 8
DRIFT_LEVEL = 0.01


def drift(log: DecisionLog, periods: Periods) -> Check:
    """`statistic` is the p-value of acceptance and failure rates being the same throughout."""
    first, months = periods.month.min(), np.ptp(periods.month) + 1
    if months == 1:
        return Check("drift", "not_run", "Every case was decided in the same month.")
    _, span = renumber((periods.month - first) * SPANS // months)
    key = paired(span, log.decisions.state, STATES)
    counts = np.bincount(key, minlength=(span.max() + 1) * STATES).reshape(-1, STATES)
    cases, seen = counts.sum(axis=1), counts[:, SUCCEEDED:].sum(axis=1)
    accepted, failed = cases - counts[:, REJECTED], counts[:, FAILED]
    p_value = min(1.0, 2 * min(_equal_rates(accepted, cases), _equal_rates(failed, seen)))
    acceptance, failure = accepted / cases, failed / np.maximum(seen, 1)
    compared = f"Cases are compared only within each {periods.length}"
    remedy = " If the latest cases have had less time to fail, give `matures_after`."
    return judged(
        "drift",
        p_value >= DRIFT_LEVEL,
        f"From {month_name(first)} to {month_name(first + months - 1)}, acceptance went from "
        f"{acceptance[0]:.0%} to {acceptance[-1]:.0%}, and failures among accepted cases from "
        f"{failure[0]:.1%} to {failure[-1]:.1%} ({p_text(p_value)} for no change).",
        f"{compared}.",
        f"{compared}, so the verdict allows for that, but it is an average over time, and today "
        f"may differ.{'' if periods.matured else remedy}",
        p_value,
    )


def _equal_rates(events: np.ndarray, cases: np.ndarray) -> float:
    """Pearson's test."""
    events, cases = events[cases > 0], cases[cases > 0]
    rate = events.sum() / cases.sum()
    if len(cases) < 2 or rate in (0, 1):
        return 1.0
    statistic = np.sum((events - rate * cases) ** 2 / (cases * rate * (1 - rate)))
    return float(chdtrc(len(cases) - 1, statistic))
