"""Numbers and lines as a reader wants them."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.policies.rule import Rule
from selective_labels.errors import count

WIDTH = 96  # of the terminal
MOST_LISTED = 6


def log_size(judged: int | None) -> str:
    """`judged` is the number of cases in the verdicts, if an earlier rule keeps some out."""
    return f"a log of {judged:,} cases" if judged else "a log of this size"


def number(value: float) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def bullet(text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False
    )


def block(headline: str, lines: list[str]) -> str:
    return "\n".join([textwrap.fill(headline, WIDTH), *map(bullet, lines)])


def per_100(share: float, signed: bool = False) -> str:
    if pd.isna(share):
        return "–"
    digits = 1
    if 1e-9 <= abs(share) < 0.01:
        digits = 2 if abs(share) >= 1e-4 else 3
    return f"{100 * share:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def money(amount: float) -> str:
    """A change, to three digits. The log's currency is not known."""
    digits = np.format_float_positional(abs(amount), 3, fractional=False, trim="-")
    size = f"{float(digits):,.0f}" if abs(amount) >= 100 else digits
    return size if amount == 0 else f"{'+' if amount > 0 else '−'}{size}"


def some_of(items: Iterable[str], most: int = MOST_LISTED) -> str:
    every = list(items)
    more = f" and {count(len(every) - most, 'other')}" if len(every) > most else ""
    return ", ".join(every[:most]) + more


def options(given: Mapping[str, Any], most: int = MOST_LISTED) -> str:
    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return some_of(map(text, value), most)
        return getattr(value, "__name__", None) or str(value)

    return "; ".join(f"{name} = {text(value)}" for name, value in given.items())


def fewer_or_more(change: float) -> str:
    """A change in a share, per 100."""
    return f"{per_100(abs(change))} {'fewer' if change < 0 else 'more'}"


def change_between(low: float, high: float) -> str:
    if low == high == 0:
        return "no more or fewer"
    if low < 0 <= high:
        return f"between {fewer_or_more(low)} and {fewer_or_more(high)}"
    smaller, larger = sorted((low, high), key=abs)
    return f"{per_100(abs(smaller))} to {fewer_or_more(larger)}"


def ratio(value: float) -> str:
    if pd.isna(value):
        return "–"
    if value == np.inf:
        return "∞"
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def percent(share: float) -> str:
    """To three digits, and never rounded to none or all."""
    text = f"{100 * share:.3g}" if share < 0.999 else f"{100 * share:.6g}"
    return f"{np.format_float_positional(float(text), trim='-')}%"


def score_value(rule: Rule) -> str:
    return "unscored" if np.isinf(rule.cutoff) else repr(rule.cutoff + 0.0).removesuffix(".0")


def accepted_by(rule: Rule) -> str:
    value, by_lot = score_value(rule), f"by lot {percent(rule.share)} of"
    if np.isinf(rule.cutoff):
        some = f"{by_lot} the unscored" if rule.share < 1 else "the unscored"
        return f"every scored case, and {some}" if rule.unscored == "riskiest" else f"only {some}"
    beyond, side = ("more", "above") if rule.higher_is_safer else ("less", "below")
    scored = f"cases that score {value} or {beyond}"
    if rule.share < 1:
        scored = f"cases that score {side} {value}, and {by_lot} those that score {value}"
    return f"{scored}, and all the unscored" if rule.unscored == "safest" else scored


def turned_down_by(rule: Rule) -> str:
    value, by_lot = score_value(rule), f"by lot {percent(1 - rule.share)} of"
    if np.isinf(rule.cutoff):
        parts = {
            "every scored case": rule.unscored == "safest",
            f"{by_lot} the unscored": rule.share < 1,
        }
    else:
        side = "below" if rule.higher_is_safer else "above"
        parts = {
            f"those that score {side} {value}": not rule.is_last,
            f"{by_lot} those that score {value}": rule.share < 1,
            "all the unscored": rule.unscored == "riskiest",
        }
    return ", and ".join(part for part, applies in parts.items() if applies) or "none"


def check_title(check: str) -> str:
    return check.replace("_", " ").capitalize()
