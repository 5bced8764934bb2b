"""A line for each method, drawn so that none hides another."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from selective_labels.core.style import plain
from selective_labels.methods.looks import looks
from selective_labels.methods.registry import role_of
from selective_labels.studies.appearance import Appearance

Looks = dict[str, dict[str, Any]]
Groups = dict[tuple[str, ...], float]  # each with the greatest distance between its members
BARS: dict[str, Any] = {"elinewidth": 0.8, "capsize": 1.5}
NO_LINE: dict[str, Any] = {"linestyle": ""}
NO_MARKER: dict[str, Any] = {"marker": ""}
ON_TOP: dict[str, Any] = {"zorder": 2.5, "markeredgewidth": 1.3}
UNSEEN = 0.025  # of an axis: lines that are never further apart than this hide one another


def styles_of(methods: Iterable[str], appearance: Appearance) -> Looks:
    styles = looks(methods, appearance.own)
    for method, style in styles.items():
        style["label"] = plain(appearance.label(method))
        style["color"] = appearance.colours.get(method, style["color"])
    return styles


class Lines(NamedTuple):
    """They draw a table with the columns `method`, `value`, `answered` and `se`, and a measure."""

    styles: Looks
    coinciding: Groups

    @classmethod
    def of(cls, table: pd.DataFrame, y: str, appearance: Appearance, panel: Any = 0) -> Self:
        """Methods coincide if they do in every `panel`. Only a numeric axis has room to show it."""
        groups: Groups = {}
        if pd.api.types.is_numeric_dtype(table["value"]) and table["value"].nunique() > 1:
            whole = table.assign(panel=panel)[table["answered"] == 1]
            heights = whole.pivot_table(y, ["panel", "value"], "method", sort=False)
            groups = _coinciding(heights[[m for m in heights if role_of(m) != "truth"]])
        return cls(styles_of(table["method"], appearance), groups)

    @property
    def notes(self) -> list[str]:
        return [
            f"These {len(group)} coincide to within {gap:.2g}, so their markers take turns along "
            f"the line: {'; '.join(self.styles[method]['label'] for method in group)}."
            for group, gap in self.coinciding.items()
        ]

    def draw(self, axes: Axes, table: pd.DataFrame, y: str, se: str = "se") -> None:
        """A line joins only the points at which its method answered in full."""
        if pd.api.types.is_numeric_dtype(table["value"]):
            table = table.sort_values("value", kind="stable")
        else:
            table = table.assign(value=table["value"].map(plain))
        turns = {m: i / len(group) for group in self.coinciding for i, m in enumerate(group)}
        for method, rows in table.groupby("method", sort=False):
            partial, style = rows["answered"] < 1, self.styles[method]
            x, whole = rows["value"].to_numpy(), rows[y].mask(partial).to_numpy()
            bars = 2 * rows[se].to_numpy() if rows[se].gt(0).any() else None
            if turn := turns.get(method) if len(rows) > 1 else None:
                axes.plot(*_along(axes, x, whole, turn), **style | NO_LINE | ON_TOP)
            axes.errorbar(x, whole, bars, **style | BARS | (NO_MARKER if turn else {}))
            if len(rows := rows[partial & rows[y].notna()]):
                axes.errorbar(rows["value"], rows[y], 2 * rows[se], **style | BARS | NO_LINE)
                circle(axes, rows, "value", y)


def circle(axes: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    axes.plot(rows[x], rows[y], "o", color="black", markersize=10, fillstyle="none", mew=0.7)


def _coinciding(heights: pd.DataFrame) -> Groups:
    """Groups of columns that have the same points, at which all are close to one another."""
    close = UNSEEN * (heights.max().max() - heights.min().min())
    groups: list[list[str]] = []

    def gap(names: list[str]) -> float:
        points = heights[names].dropna(how="all").to_numpy()
        return np.ptp(points, axis=1).max() if len(points) > 1 else np.nan

    for method in heights:
        if group := next((group for group in groups if gap([*group, method]) <= close), None):
            group.append(method)
        else:
            groups.append([method])
    return {tuple(group): gap(group) for group in groups if len(group) > 1}


def _along(axes: Axes, x: np.ndarray, y: np.ndarray, turn: float) -> tuple[np.ndarray, np.ndarray]:
    """The places that share of the way from each point to the next."""
    scale = axes.xaxis.get_transform()
    even = scale.transform(x.astype(float))
    return scale.inverted().transform(even[:-1] + turn * np.diff(even)), y[:-1] + turn * np.diff(y)
