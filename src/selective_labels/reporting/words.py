"""Numbers and lines as a reader wants them."""

import textwrap

import pandas as pd


def number(value: float) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def bullet(text: str) -> str:
    return textwrap.fill(
        text, 96, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False
    )


def per_100(share: float, signed: bool = False) -> str:
    if pd.isna(share):
        return "–"
    digits = 1 if abs(share) < 1e-9 or abs(share) >= 0.01 else 2 if abs(share) >= 1e-4 else 3
    return f"{100 * share:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def fewer_or_more(change: float) -> str:
    """A change in a share, per 100."""
    return f"{per_100(abs(change))} {'fewer' if change < 0 else 'more'}"


def change_between(low: float, high: float) -> str:
    if low < 0 <= high:
        return f"between {fewer_or_more(low)} and {fewer_or_more(high)}"
    smaller, larger = sorted((low, high), key=abs)
    return f"{per_100(abs(smaller))} to {fewer_or_more(larger)}"


def ratio(value: float) -> str:
    if pd.isna(value):
        return "–"
    return "∞" if value == float("inf") else f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def score_value(value: float) -> str:
    """A cut-off, with the digits that it takes to apply it."""
    if pd.isna(value):
        return "–"
    return "unscored" if abs(value) == float("inf") else f"{value:.5g}"


def check_title(check: str) -> str:
    return check.replace("_", " ").capitalize()
