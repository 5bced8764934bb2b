"""A study's table for a paper. It needs the LaTeX package booktabs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from selective_labels.folders import write_text
from selective_labels.methods.registry import described
from selective_labels.tables.writing import write_table

MOST_ACROSS = 4  # methods; with more, each gets a row of its own
# pandas escapes the rest. In LaTeX's default font encoding, these would print as other signs.
_BY_NAME = {"<": "textless", ">": "textgreater", "|": "textbar"}


def latex_table(table: pd.DataFrame, keys: Sequence[str], figures: Mapping[str, str | None]) -> str:
    """`keys` name a row. `figures` maps a column of numbers to that of its standard errors."""
    shown = pd.DataFrame({key: [_label(key, value) for value in table[key]] for key in keys})
    for name, errors in figures.items():
        shown[name] = _with_errors(table[name], None if errors is None else table[errors])
    if keys[-1] == "method" and len(keys) > len(figures) == 1 and _few(shown["method"]):
        keys = keys[:-1]
        shown = _methods_across(shown, list(keys), *figures)
    alignment = "l" * len(keys) + "r" * (len(shown.columns) - len(keys))
    text = shown.to_latex(index=False, escape=True, column_format=alignment, na_rep="--")
    text = re.sub("[<>|]", lambda sign: rf"\{_BY_NAME[sign[0]]}{{}}", text).replace("−", "$-$")
    text = re.sub(r"^(?=[\[*])", "{}", text, flags=re.MULTILINE)  # not an option of the \\ above
    aside = ", with standard errors in brackets" if any(figures.values()) else ""
    return f"% {', '.join(figures)}{aside}. Needs \\usepackage{{booktabs}}.\n{text}"


def write_study(
    table: pd.DataFrame,
    path: str | Path,
    keys: Sequence[str],
    figures: Mapping[str, str | None],
    digits: int = 10,
) -> None:
    """The whole table at `path`, and its `figures` in a .tex file beside it."""
    write_table(table, path, digits)
    write_text(latex_table(table, keys, figures), Path(path).with_suffix(".tex"))


def write_grid(
    tables: Mapping[str, pd.DataFrame], path: str | Path, value: str | None = None
) -> None:
    """A grid's errors, with its other tables beside them. `value` is what that column holds."""
    write_table(tables["replicates"], Path(path).with_suffix(".replicates.csv"))
    for name, ending, figure in (
        ("errors", "", "mae"),
        ("differences", ".differences", "difference"),
    ):
        write_table(tables[name], Path(path).with_suffix(f"{ending}.csv"))
        table = tables[name].rename(columns={"value": value or "value"})
        keys = list(table.loc[:, : "against" if ending else "method"])
        text = latex_table(table, keys, {figure: "se"})
        write_text(text, Path(path).with_suffix(f"{ending}.tex"))


def _label(key: str, value: object) -> str:
    if key in ("method", "against"):
        return described(str(value)).label
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())


def _with_errors(values: pd.Series, errors: pd.Series | None) -> list[str]:
    """The whole column has the decimals that show a typical error to two figures."""
    scale = (values.abs() / 10 if errors is None else errors).loc[lambda sizes: sizes > 1e-12]
    decimals = int(np.clip(1 - np.floor(np.log10(scale.median())), 0, 6)) if len(scale) else 3
    cells = []
    for value, error in zip(values, values * np.nan if errors is None else errors, strict=True):
        figure = "--" if np.isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")
        cells.append(figure if np.isnan(error) else f"{figure} ({error:.{decimals}f})")
    return cells


def _few(methods: pd.Series) -> bool:
    return methods.nunique() <= MOST_ACROSS


def _methods_across(shown: pd.DataFrame, keys: list[str], figure: str) -> pd.DataFrame:
    wide = shown.pivot_table(figure, keys, "method", aggfunc="first", sort=False)
    return wide.rename_axis(columns=None).reset_index(allow_duplicates=True)
