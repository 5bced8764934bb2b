"""Figures that compare methods against the truth."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from selective_labels.core.style import error_note, house_style, plain
from selective_labels.methods.looks import looks
from selective_labels.methods.registry import role_of

Looks = dict[str, dict[str, Any]]
BARS: dict[str, Any] = {"elinewidth": 0.8, "capsize": 1.5}
MOST_ACROSS = 3  # panels
PARTIAL = "Circled: answered at only some of the rates, so not comparable."


@house_style()
def curves_figure(curves: pd.DataFrame, own: Collection[str] = ()) -> Figure:
    figure, styles = Figure(figsize=(10, 4.2)), looks(curves["method"], own)
    level, error = figure.subplots(1, 2)
    curves = curves.assign(
        value=curves["acceptance_rate"], gap=curves["failure_rate"] - curves["truth"], answered=1
    )
    _lines(level, curves, "failure_rate", styles)
    _lines(error, curves, "gap", styles)
    level.set(title="Failure rate by method", ylabel="Failures as a share of all cases")
    error.set(title="Difference from the model's true failure rate", ylabel="Method − truth")
    for axes in (level, error):
        axes.set_xlabel("Acceptance rate")
    return _finish(figure, curves, styles)


@house_style()
def grid_figure(
    cells: pd.DataFrame,
    errors: pd.DataFrame,
    own: Collection[str] = (),
    label: str | None = None,
    log_scale: bool = False,
) -> Figure:
    """Lines along the first of `cells`, with columns of panels for the second, rows for the rest.

    For the people, the column `mae` holds their signed distance from the model.
    """
    first, *others = list(cells) or [""]
    errors = errors.reset_index(drop=True).assign(value=cells.get(first, ""))
    errors = errors[errors["method"].map(role_of) != "truth"]
    styles = looks(errors["method"], own)
    if others:
        errors = errors[errors["method"].map(role_of) != "people"]
        figure = _facets(cells[others], errors, styles, plain(label or first))
    else:
        figure = _panels(errors, styles, plain(label or first, most=90))
    for axes in figure.axes if log_scale else ():
        axes.set_xscale("log")
    return _finish(figure, errors, styles)


def _panels(errors: pd.DataFrame, styles: Looks, label: str) -> Figure:
    is_human = errors["method"].map(role_of) == "people"
    humans, methods = errors[is_human], errors[~is_human]
    covered = methods[methods["coverage"].notna()].assign(se=0)
    count = 1 + sum(len(rows) > 0 for rows in (humans, covered))
    figure = Figure(figsize=(4 + 3 * count, 4.2))
    panels = iter(figure.subplots(1, count, squeeze=False)[0])
    axes = next(panels)
    _lines(axes, methods, "mae", styles)
    axes.set(title="Error in the estimated failure rate", ylabel="Mean absolute error")
    axes.set_ylim(bottom=0)
    if len(humans):
        axes = next(panels)
        _lines(axes, humans, "mae", styles)
        axes.axhline(0, color="black", linewidth=1)
        axes.set(title="Below zero, humans beat the model")
        axes.set_ylabel("Human − model failure rate (mean)")
    if len(covered):
        axes = next(panels)
        _lines(axes, covered, "coverage", styles)
        axes.set(title="Coverage of the intervals", ylabel="Share holding the truth")
    for axes in figure.axes:
        axes.set_xlabel(label)
    return figure


def _facets(cells: pd.DataFrame, errors: pd.DataFrame, styles: Looks, label: str) -> Figure:
    import seaborn  # slow to load, and only facets need it

    def titles(names: list[str]) -> list[str]:
        rows = cells.loc[errors.index, names].itertuples(index=False)
        return [plain(", ".join(map("{} = {}".format, names, row))) for row in rows]

    across, *down = cells
    errors = errors.assign(across=titles([across]))
    layout: dict[str, Any] = {"col_wrap": min(errors["across"].nunique(), MOST_ACROSS)}
    if down:
        errors["down"], layout = titles(down), {"row": "down"}
    with rc_context({"figure.constrained_layout.use": False}):  # seaborn starts with its own
        grid = seaborn.FacetGrid(errors, col="across", height=3, aspect=1.25, **layout)
    for (row, column, _), rows in grid.facet_data():
        _lines(grid.facet_axis(row, column), rows, "mae", styles)
    grid.set_titles("{row_name}\n{col_name}" if down else "{col_name}")
    grid.set_axis_labels(label, "Mean absolute error").set(ylim=(0, None))
    grid.figure.set_layout_engine("constrained")
    grid.figure.set_figwidth(grid.figure.get_figwidth() + 2)  # for the legend
    return grid.figure


@house_style()
def worlds_figure(world: pd.Series, errors: pd.DataFrame, own: Collection[str] = ()) -> Figure:
    """A row for each world or log. The bounds estimate nothing, so they show under coverage."""
    place, worlds = pd.factorize(world)
    turn = errors.groupby(place).cumcount().to_numpy()
    errors = errors.assign(place=place - 0.4 + 0.8 * (turn + 0.5) / np.bincount(place)[place])
    figure = Figure(figsize=(11.5, max(4.5, 1.4 + 0.55 * len(worlds))))
    error, bias, coverage = figure.subplots(1, 3, sharey=True, width_ratios=[3, 2.4, 1.8])
    styles = looks(errors["method"], own)
    for style in styles.values():
        style |= {"linestyle": "", "markersize": 5.5}
    for method, rows in errors.groupby("method", sort=False):
        panels = [(coverage, "coverage", 0)]
        if role_of(method) == "estimate":
            panels += [(error, "mae", rows["se"]), (bias, "bias", rows["bias_se"])]
        for axes, name, se in panels:
            axes.errorbar(rows[name], rows["place"], xerr=2 * se, elinewidth=0.8, **styles[method])
            _circle(axes, rows[rows["answered"] < 1], name, "place")
    for axes in figure.axes:
        axes.grid(visible=False, axis="y")
        for edge in range(1, len(worlds)):
            axes.axhline(edge - 0.5, color="#cccccc", linewidth=0.8)
    error.set(title="Mean absolute error", xlabel="Log scale; lower is better")
    if (errors["mae"] > 0).any():
        error.set_xscale("log")
    error.xaxis.set_major_formatter("{x:g}")
    error.set_yticks(range(len(worlds)), map(plain, worlds))
    error.set_ylim(len(worlds) - 0.5, -0.5)
    bias.set(title="Bias", xlabel="Below zero flatters the model")
    bias.locator_params("x", nbins=4)
    bias.axvline(0, color="black", linewidth=1)
    coverage.set(title="Coverage of 95% intervals", xlabel="Share holding the truth")
    coverage.axvline(0.95, color="black", linewidth=1)
    return _finish(figure, errors, styles)


def _lines(axes: Axes, table: pd.DataFrame, y: str, styles: Looks) -> None:
    """A line joins only the points at which its method answered in full."""
    if pd.api.types.is_numeric_dtype(table["value"]):
        table = table.sort_values("value", kind="stable")
    else:
        table = table.assign(value=table["value"].map(plain))
    for method, rows in table.groupby("method", sort=False):
        partial, style = rows["answered"] < 1, styles[method] | BARS
        axes.errorbar(rows["value"], rows[y].mask(partial), 2 * rows["se"], **style)
        if len(rows := rows[partial & rows[y].notna()]):
            style["linestyle"] = ""
            axes.errorbar(rows["value"], rows[y], 2 * rows["se"], **style)
            _circle(axes, rows, "value", y)


def _circle(axes: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    axes.plot(rows[x], rows[y], "o", color="black", markersize=10, fillstyle="none", mew=0.7)


def _finish(figure: Figure, table: pd.DataFrame, styles: Looks) -> Figure:
    lines = [Line2D([], [], **styles[method]) for method in table["method"].unique()]
    figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside right upper")
    most = table["replicates"].max()
    even = most == 1 or table["replicates"].min() == most
    partial = [PARTIAL] if table["answered"].between(0, 1, "neither").any() else []
    error_note(figure, most if even else f"up to {most}", *partial)
    return figure
