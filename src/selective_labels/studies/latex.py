"""A study's table for a paper. It needs the LaTeX package booktabs."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from selective_labels.methods.registry import described

MOST_ACROSS = 4  # methods; with more, each gets a row of its own
PARTIAL = "† Answered at only this share of the rates, so not comparable."
# pandas escapes the rest. In LaTeX's default font encoding, these would print as other signs.
_SIGNS = {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "†": r"\dag{}",
}


def latex_table(
    keys: pd.DataFrame,
    table: pd.DataFrame,
    figures: Mapping[str, str | None],
    own: Collection[str] = (),
) -> str:
    """`keys` name each row. `figures` maps a column of numbers to that of its standard errors."""
    labels = pd.DataFrame({key: [_label(key, v, own) for v in keys[key]] for key in keys})
    cells = pd.DataFrame({name: _with_errors(table, name, se) for name, se in figures.items()})
    partial = np.array(table["answered"] < 1 if "answered" in table else [False] * len(table))
    if partial.any():
        cells.iloc[partial, 0] += [
            f" †{np.floor(100 * share):.0f}%" for share in table["answered"][partial]
        ]
    shown, names = labels.join(cells.rename(columns={k: f"{k}_" for k in keys})), list(labels)
    by_method = names[-1] == "method" and len(names) > 1
    if by_method and len(figures) == 1 and shown["method"].nunique() <= MOST_ACROSS:
        names = names[:-1]
        shown = _methods_across(shown, names, shown.columns[-1])
    aside = ", with standard errors in brackets" if any(figures.values()) else ""
    text = _tabular(shown, len(names), PARTIAL if partial.any() else "")
    return f"% {', '.join(figures)}{aside}. Needs \\usepackage{{booktabs}}.\n{text}"


def latex_note(sentence: str) -> str:
    """In place of a table that has no rows."""
    return _tabular(pd.DataFrame({"Nothing to compare": [sentence]}), 1, "")


def _tabular(shown: pd.DataFrame, labels: int, footnote: str) -> str:
    alignment = "l" * labels + "r" * (len(shown.columns) - labels)
    text = shown.to_latex(index=False, escape=True, column_format=alignment, na_rep="--")
    if footnote:
        line = rf"\multicolumn{{{len(alignment)}}}{{l}}{{\footnotesize {footnote}}} \\"
        text = text.replace("\\bottomrule\n", f"\\bottomrule\n{line}\n")
    text = text.translate(str.maketrans(_SIGNS))
    return re.sub(r"^(?=[\[*])", "{}", text, flags=re.MULTILINE)  # not an option of the \\ above


def _label(key: str, value: object, own: Collection[str]) -> str:
    if key in ("method", "against"):
        return described(str(value), own).label
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())


def _with_errors(table: pd.DataFrame, name: str, se: str | None) -> list[str]:
    """The whole column has the decimals that show a typical error to two figures."""
    values = table[name].to_numpy(float)
    errors = table[se].to_numpy(float) if se else values * np.nan
    scale = np.abs(values) / 10 if np.isnan(errors).all() else errors
    scale = scale[scale > 1e-12]
    decimals = int(np.clip(1 - np.floor(np.log10(np.median(scale))), 0, 6)) if len(scale) else 3
    cells = []
    for value, error in zip(values, errors, strict=True):
        figure = "--" if np.isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")
        cells.append(figure if np.isnan(error) else f"{figure} ({error:.{decimals}f})")
    return cells


def _methods_across(shown: pd.DataFrame, keys: list[str], figure: str) -> pd.DataFrame:
    wide = shown.pivot_table(figure, keys, "method", aggfunc="first", sort=False)
    return wide.rename_axis(columns=None).reset_index(allow_duplicates=True)
