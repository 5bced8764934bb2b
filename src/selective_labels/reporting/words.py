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
