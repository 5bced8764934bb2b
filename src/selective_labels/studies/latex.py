"""A study's table for a paper: methods down the side, and the grid across. It needs booktabs."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

PAGE, DIGIT, GAP = 470, 4.5, 8  # in points: 6.5 inches, a typical sign, and between columns
MOST_DECIMALS = 8
ERRORS = "Monte Carlo standard errors are in brackets."
PARTIAL = "† Answered at only this share of the rates, so not comparable."
# In LaTeX's default font encoding, the last few would print as other signs, or not at all.
_SIGNS = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "√": r"$\surd$",
    "†": r"\dag{}",
}


class Panel(NamedTuple):
    """One measure. Each series has an entry for each cell, and is indexed by the cell's column."""

    title: str
    rows: pd.Series
    values: pd.Series
    errors: pd.Series | None = None
    answered: pd.Series | None = None


def latex_table(
    grid: pd.DataFrame, panels: Sequence[Panel], stub: str = "Method", notes: Sequence[str] = ()
) -> str:
    """`grid` has a row for each of the table's columns, and a column for each key, in words.

    Its first key varies fastest. Columns that the page can't hold go on in another tabular.
    """
    heads = grid.map(_heading)
    outer = [pd.factorize(heads[key])[0] for key in heads.columns[1:]]
    heads = heads.iloc[np.lexsort([np.arange(len(heads)), *outer])]
    bodies = {panel.title: body for panel in panels if len(body := _body(panel))}
    cells = pd.concat(bodies).reindex(columns=heads.index)
    shown = "".join(cells.stack().dropna().explode())
    notes = [*([ERRORS] if "(" in shown else []), *([PARTIAL] if "†" in shown else []), *notes]
    *first, last = _blocks(heads, cells)
    tabulars = [_tabular(heads.loc[block], cells[block], stub, ()) for block in first]
    tabulars.append(_tabular(heads.loc[last], cells[last], stub, notes))
    return _wrapped("\\par\\medskip\n".join(tabulars))


def latex_note(sentence: str) -> str:
    """In place of a table that has no rows."""
    return _wrapped(_environment("l", [_row([_escaped(sentence)])]))


def _body(panel: Panel) -> pd.DataFrame:
    """Each cell is its lines: the value, and under it any standard error."""
    values = panel.values.to_numpy(float)
    errors = values * np.nan if panel.errors is None else panel.errors.to_numpy(float)
    answered = np.ones(len(values)) if panel.answered is None else panel.answered.to_numpy(float)
    turns = panel.rows.groupby([panel.rows.index, panel.rows.to_numpy()]).cumcount()
    rows: dict[tuple[str, int], dict[int, tuple[str, str]]] = {}  # two may have one label
    for i, decimals in enumerate(_decimals(values, errors)):
        cells = rows.setdefault((panel.rows.iloc[i], turns.iloc[i]), {})
        if not np.isnan(values[i]):
            figure = f"{values[i]:z.{decimals}f}".replace("-", "−")
            mark = f" †{np.floor(100 * answered[i]):.0f}%" if answered[i] < 1 else ""
            error = "" if np.isnan(errors[i]) else f"({errors[i]:.{decimals}f})"
            cells[panel.rows.index[i]] = figure + mark, error
    return pd.DataFrame(list(rows.values()), [label for label, _ in rows], dtype=object)


def _decimals(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each error has one or two figures and, as far as that allows, the same decimals as the rest.

    A value with no error, or one of zero, has two decimals and two figures at least.
    """
    known, sizes = errors > 10.0**-MOST_DECIMALS, np.abs(values)
    visible = sizes > 10.0**-MOST_DECIMALS
    scales = errors[known] / 3 if known.any() else sizes[visible] / 100
    usual = -np.floor(np.log10(np.median(scales))) if len(scales) else 3
    first_figure = -np.floor(np.log10(np.select([known, visible], [errors, sizes], 1)))
    starts_with_one = errors * 10**first_figure < 2  # rounding could change it by a third
    suited = np.clip(usual, first_figure + starts_with_one, first_figure + 1)
    unbound = np.maximum(max(usual, 2), first_figure + 1)
    return np.clip(np.where(known, suited, unbound), 0, MOST_DECIMALS).astype(int)


def _heading(value: object) -> str:
    if isinstance(value, float):
        return "none" if np.isnan(value) else f"{value:.6g}".replace("-", "−")
    return " ".join(str(value).split())


def _blocks(heads: pd.DataFrame, cells: pd.DataFrame) -> list[list[int]]:
    """The columns, in the fewest runs of even length that each fit the page."""

    # Columns that differ only in the first key share the headings above it, and stay together.
    run = heads.iloc[:, 0].nunique() if heads.shape[1] > 1 else 1

    def width(column: int) -> float:
        own = heads.loc[column]
        lines = [*" ".join(own.iloc[:1]).split(), *cells[column].dropna().explode()]
        shared = [len(f"{key} = {value}") / run for key, value in own.iloc[1:].items()]
        return DIGIT * max([*map(len, lines), *shared], default=0) + GAP

    widths = {column: width(column) for column in heads.index}
    room = PAGE - DIGIT * max(map(len, cells.index.get_level_values(1)))
    columns = list(widths)
    for count in range(1, len(columns) + 1):
        size = ceil(len(columns) / count)
        size -= size % run if size > run else 0
        blocks = [columns[start : start + size] for start in range(0, len(columns), size)]
        if all(sum(map(widths.__getitem__, block)) <= room for block in blocks):
            break
    return blocks


def _tabular(heads: pd.DataFrame, cells: pd.DataFrame, stub: str, notes: Sequence[str]) -> str:
    across, lines = len(heads) + 1, list(_header(heads, stub))
    for title, panel in cells.dropna(how="all").groupby(level=0, sort=False):
        lines += [r"\midrule", *_spanning(across, r"\itshape", [str(title)])]
        for (_, name), row in panel.iterrows():
            filled = [cell if isinstance(cell, tuple) else ("--", "") for cell in row]
            values, errors = zip(*filled, strict=True)
            lines.append(_row(map(_escaped, [" ".join(name.split()), *values])))
            lines += [_row(["", *errors])] if any(errors) else []
    footer = _spanning(across, r"\footnotesize", notes)
    return _environment("l" + "c" * len(heads), lines, footer)


def _header(heads: pd.DataFrame, stub: str) -> Iterator[str]:
    def spans(labels: Iterable[str]) -> Iterator[str]:
        runs = [(label, len(list(run))) for label, run in groupby(labels)]
        yield _row(["", *(rf"\multicolumn{{{n}}}{{c}}{{{_escaped(text)}}}" for text, n in runs)])
        ends = np.cumsum([1, *(n for _, n in runs)])
        yield "".join(rf"\cmidrule(lr){{{a + 1}-{b}}}" for a, b in pairwise(ends))

    if heads.columns.empty:
        yield _row([stub, ""])
        return
    first, *outer = heads
    for key in reversed(outer):
        yield from spans(f"{key} = {value}" for value in heads[key])
    yield from spans([first] * len(heads))
    stacks = (r"\\{}".join(map(_escaped, head.split())) for head in heads[first])
    yield _row([stub, *(rf"\shortstack{{{s}}}" if r"\\{}" in s else s for s in stacks)])


def _spanning(across: int, font: str, sentences: Sequence[str]) -> list[str]:
    lines = [line for sentence in sentences for line in textwrap.wrap(sentence, 90)]
    return [_row([rf"\multicolumn{{{across}}}{{l}}{{{font} {_escaped(line)}}}"]) for line in lines]


def _environment(alignment: str, lines: list[str], footer: Sequence[str] = ()) -> str:
    start, end = rf"\begin{{tabular}}{{{alignment}}}", r"\end{tabular}"
    return "\n".join([start, r"\toprule", *lines, r"\bottomrule", *footer, end, ""])


def _wrapped(tabulars: str) -> str:
    spacing = f"\\begingroup\\small\\setlength{{\\tabcolsep}}{{{GAP // 2}pt}}"
    return f"% Needs \\usepackage{{booktabs}}.\n{spacing}\n{tabulars}\\endgroup\n"


def _row(cells: Iterable[str]) -> str:
    line = " & ".join(cells) + r" \\"
    return re.sub(r"^(?=[\[*(])", "{}", line)  # not an option of the line above


def _escaped(text: str) -> str:
    return text.translate(str.maketrans(_SIGNS))
