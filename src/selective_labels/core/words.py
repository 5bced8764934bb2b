"""Numbers and lines as a reader wants them."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import count

WIDTH = 96  # of the terminal
MOST_LISTED = 6


def number(value: float) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def in_form(value: float, form: str) -> str:
    """Unless it has run away, when a fixed number of decimals would give it scores of digits."""
    return f"{value:{form}}" if abs(value) < 1e4 else f"{value:.3g}"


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


def total(amount: float) -> str:
    """To four digits, or to the unit below that."""
    if pd.isna(amount):
        return "–"
    rounded = float(f"{amount:.4g}") if abs(amount) >= 1e5 else amount
    return (f"{rounded:,.0f}" if abs(amount) >= 10 else f"{rounded:.2g}").replace("-", "−")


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
