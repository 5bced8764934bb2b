"""A cut-off, a log and a check, as the audit's sentences name them."""

import numpy as np

from selective_labels.audit.policies.cutoffs import Rule
from selective_labels.core.words import percent


def log_size(judged: int | None) -> str:
    """`judged` is the number of cases in the verdicts, if an earlier rule keeps some out."""
    return f"a log of {judged:,} cases" if judged else "a log of this size"


def score_value(rule: Rule) -> str:
    return "unscored" if np.isinf(rule.cutoff) else repr(rule.cutoff + 0.0).removesuffix(".0")


def accepted_by(rule: Rule) -> str:
    value, random_part = score_value(rule), f"a random {percent(rule.share)} of"
    if np.isinf(rule.cutoff):
        some = f"{random_part} the unscored" if rule.share < 1 else "the unscored"
        return f"every scored case, and {some}" if rule.unscored == "riskiest" else f"only {some}"
    beyond, side = ("more", "above") if rule.higher_is_safer else ("less", "below")
    scored = f"cases that score {value} or {beyond}"
    if rule.share < 1:
        scored = f"cases that score {side} {value}, and {random_part} those that score {value}"
    return f"{scored}, and all the unscored" if rule.unscored == "safest" else scored


def turned_down_by(rule: Rule) -> str:
    value, random_part = score_value(rule), f"a random {percent(1 - rule.share)} of"
    if np.isinf(rule.cutoff):
        parts = {
            "every scored case": rule.unscored == "safest",
            f"{random_part} the unscored": rule.share < 1,
        }
    else:
        side = "below" if rule.higher_is_safer else "above"
        parts = {
            f"those that score {side} {value}": not rule.is_last,
            f"{random_part} those that score {value}": rule.share < 1,
            "all the unscored": rule.unscored == "riskiest",
        }
    return ", and ".join(part for part, applies in parts.items() if applies) or "none"


def check_title(check: str) -> str:
    return check.replace("_", " ").capitalize()
