"""Figures of the simulation studies."""

from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selective_labels.methods.registry import role_of
from selective_labels.reporting.methods import look
from selective_labels.reporting.style import error_note, house_style, plain

MOST_ACROSS = 3  # panels
# By the first word of a method's name, so that families don't hide each other.
_NUDGES = {"selection": -0.2, "contraction": 0.2, "imputation": -0.25, "doubly": 0.25}
# A title, the share that is aimed at, and each measure's label.
_DECISION_PANELS = [
    (
        "Verdicts for the model (line: 5%)",
        0.05,
        {"veto_wins": "The veto wins", "false_win": "A policy wins with no true gain"},
    ),
    (
        "Coverage of 95% intervals",
        0.95,
        {
            "veto_covers": "Veto",
            "sensitivity_covers": "Sensitivity, at the true odds ratio",
            "trial_covers": "Trial",
        },
    ),
    ("Trials planned for 80% power", 0.8, {"trial_decides": "Decided rightly, on the next log"}),
]


@house_style()
def curves_figure(curves: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4.2))
    level, error = figure.subplots(1, 2)
    _lines(level, curves, "acceptance_rate", "failure_rate", "se")
    gaps = curves.assign(gap=curves["failure_rate"] - curves["truth"])
    _lines(error, gaps, "acceptance_rate", "gap", "se")
    level.set(title="Failure rate by method", ylabel="Failures as a share of all cases")
    error.set(title="Difference from the model's true failure rate", ylabel="Method − truth")
    for axes in (level, error):
        axes.set_xlabel("Acceptance rate")
    return _finish(figure, curves)


@house_style()
def sweep_figure(sweep: pd.DataFrame, label: str, log_scale: bool = False) -> Figure:
    """The humans estimate nothing, so their distance from the model gets a panel of its own."""
    role = sweep["method"].map(role_of)
    is_human, estimators = role == "people", sweep[~role.isin(["people", "truth"])]
    figure = Figure(figsize=(10 if is_human.any() else 7, 4.2))
    panels = figure.subplots(1, 1 + int(is_human.any()), squeeze=False)[0]
    _lines(panels[0], estimators, "value", "mae", "se")
    panels[0].set(title="Error in the estimated failure rate", ylabel="Mean absolute error")
    panels[0].set_ylim(bottom=0)
    if is_human.any():
        _lines(panels[1], sweep[is_human], "value", "bias", "bias_se")
        panels[1].axhline(0, color="black", linewidth=1)
        panels[1].set(
            title="Below zero, humans beat the model", ylabel="Human − model failure rate (mean)"
        )
    for axes in panels:
        axes.set_xlabel(plain(label, most=90))
        if log_scale:
            axes.set_xscale("log")
    return _finish(figure, sweep)


@house_style()
def grid_figure(table: pd.DataFrame, label: str | None, log_scale: bool) -> Figure:
    """Lines along the first key, in a column of panels for the second and a row for the rest."""
    first, *others = list(table.loc[:, :"method"])[:-1] or [""]
    if not others:
        return sweep_figure(table.assign(value=table.get(first, "")), label or first, log_scale)
    import seaborn  # slow to load, and only facets need it

    def titles(names: list[str]) -> list[str]:
        rows = table[names].itertuples(index=False)
        return [plain(", ".join(map("{} = {}".format, names, row))) for row in rows]

    panels = table[["method", "mae", "se"]].assign(value=table[first], across=titles(others[:1]))
    layout: dict[str, Any] = {"col_wrap": min(panels["across"].nunique(), MOST_ACROSS)}
    if others[1:]:
        panels["down"], layout = titles(others[1:]), {"row": "down"}
    panels = panels[~panels["method"].map(role_of).isin(["people", "truth"])]
    with rc_context({"figure.constrained_layout.use": False}):  # seaborn starts with its own
        grid = seaborn.FacetGrid(panels, col="across", height=3, aspect=1.25, **layout)
    for (row, column, _), rows in grid.facet_data():
        _lines(grid.facet_axis(row, column), rows, "value", "mae", "se")
    grid.set_titles("{row_name}\n{col_name}" if others[1:] else "{col_name}")
    grid.set_axis_labels(plain(label or first), "Mean absolute error").set(ylim=(0, None))
    if log_scale:
        grid.set(xscale="log")
    grid.figure.set_layout_engine("constrained")
    grid.figure.set_figwidth(grid.figure.get_figwidth() + 2)  # for the legend
    return _finish(grid.figure, table)


@house_style()
def worlds_figure(table: pd.DataFrame) -> Figure:
    """The bounds estimate nothing, so they appear only under coverage."""
    worlds = list(table["world"].unique())
    figure = Figure(figsize=(11.5, 1.4 + 0.4 * len(worlds)))
    error, bias, coverage = figure.subplots(1, 3, sharey=True, width_ratios=[3, 2.4, 1.8])
    for method, rows in table.groupby("method", sort=False):
        place = rows["world"].map(worlds.index) + _NUDGES.get(method.split("_")[0], 0)
        style = look(method) | {"linestyle": "", "markersize": 5.5, "elinewidth": 0.8}
        if role_of(method) == "estimate":
            error.errorbar(rows["mae"], place, xerr=2 * rows["se"], **style)
            bias.errorbar(rows["bias"], place, xerr=2 * rows["bias_se"], **style)
        coverage.errorbar(rows["coverage"], place, **style)
    error.set(title="Mean absolute error", xscale="log", xlabel="Log scale; lower is better")
    error.xaxis.set_major_formatter("{x:g}")
    error.set_yticks(range(len(worlds)), map(plain, worlds))
    error.set_ylim(len(worlds) - 0.5, -0.5)
    bias.set(title="Bias", xlabel="Below zero flatters the model")
    bias.locator_params("x", nbins=4)
    bias.axvline(0, color="black", linewidth=1)
    coverage.set(title="Coverage of 95% intervals", xlabel="Share holding the truth")
    coverage.axvline(0.95, color="black", linewidth=1)
    return _finish(figure, table)


@house_style()
def decisions_figure(table: pd.DataFrame) -> Figure:
    """An answer that most logs don't get, such as a veto among identical people, is left out."""
    table = table[table["logs"] >= table["logs"].max() / 2]
    worlds = list(table["world"].unique())
    figure = Figure(figsize=(11.5, 2.4 + 0.4 * len(worlds)))
    panels = figure.subplots(1, len(_DECISION_PANELS), sharey=True)
    for axes, (title, aim, labels) in zip(panels, _DECISION_PANELS, strict=True):
        for turn, (measure, label) in enumerate(labels.items()):
            rows = table[table["measure"] == measure]
            place = rows["world"].map(worlds.index) + 0.2 * (turn - (len(labels) - 1) / 2)
            axes.errorbar(rows["mean"], place, xerr=2 * rows["se"], fmt="os^"[turn], label=label)
        axes.axvline(aim, color="black", linewidth=1)
        axes.set(title=title, xlabel="Share of logs")
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2))
    panels[0].set_yticks(range(len(worlds)), map(plain, worlds))
    panels[0].set_ylim(len(worlds) - 0.5, -0.5)
    error_note(figure, table["logs"].max())
    return figure


def _lines(axes: Axes, table: pd.DataFrame, x: str, y: str, se: str) -> None:
    numeric = pd.api.types.is_numeric_dtype(table[x])
    for method, rows in table.groupby("method", sort=False):
        rows = rows.sort_values(x) if numeric else rows
        bars = {"yerr": 2 * rows[se], "elinewidth": 0.8, "capsize": 1.5}
        place = rows[x] if numeric else rows[x].map(plain)
        axes.errorbar(place, rows[y], **bars, **look(method))


def _finish(figure: Figure, table: pd.DataFrame) -> Figure:
    lines = {bars.get_label(): bars.lines[0] for axes in figure.axes for bars in axes.containers}  # type: ignore[attr-defined]
    figure.legend(lines.values(), map(str, lines), loc="outside right upper")
    most = table["replicates"].max()
    error_note(figure, most if table["replicates"].min() == most else f"up to {most}")
    return figure
