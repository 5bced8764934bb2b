"""Figures that compare methods against the truth."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from selective_labels.core.style import error_note, house_style, plain
from selective_labels.methods.registry import role_of
from selective_labels.studies.appearance import PLAIN, Appearance
from selective_labels.studies.experiments.summaries import is_one_sided
from selective_labels.studies.figures.canvas import (
    add_legend,
    fitted,
    overview,
    panels,
    wrap_footnote,
)
from selective_labels.studies.figures.lines import Lines, circle, styles_of

MOST_ACROSS = 4  # panels
PARTIAL = "Circled: answered at only some of the rates, so not comparable."
ONE_SIDED = "A bound's coverage is one-sided."
FAILURES = "Failures as a share of all cases"


@house_style()
def curves_figure(curves: pd.DataFrame, appearance: Appearance = PLAIN) -> Figure:
    width = appearance.width
    figure, (level, error) = panels(2, 1 if width and width < 5.5 else 2, (4, 4.1), width)
    curves = curves.assign(value=curves["acceptance_rate"], answered=1)
    lines = Lines.of(curves, "difference", appearance)
    lines.draw(level, curves, "failure_rate")
    lines.draw(error, curves, "difference", "difference_se")
    level.set(title="Failure rate by method", ylabel=FAILURES)
    error.set(title="Paired difference from the truth", ylabel="Method − truth")
    for axes in (level, error):
        axes.set_xlabel("Acceptance rate")
    return _finish(figure, curves, lines)


@house_style()
def grid_curves_figure(
    cells: pd.DataFrame, curves: pd.DataFrame, appearance: Appearance = PLAIN
) -> Figure:
    """A panel for each point. `cells` has a row for each, and `curves` is indexed by its place."""
    curves = curves.assign(value=curves["acceptance_rate"], answered=1)
    if len(curves) and "truth" not in set(curves["method"]):
        curves = pd.concat([*(_truth(rows) for _, rows in curves.groupby(level=0)), curves])
    lines = Lines.of(curves, "failure_rate", appearance, curves.index)
    run = cells.iloc[:, -1].nunique() if cells.shape[1] > 1 else MOST_ACROSS
    across = run if 1 < run <= MOST_ACROSS else MOST_ACROSS
    figure, made = panels(
        len(cells), across, (3.5 if across < 3 else 2.5, 2.7), appearance.width, True
    )
    for place, (axes, title) in enumerate(zip(made, _titles(cells), strict=True)):
        lines.draw(axes, curves[curves.index == place], "failure_rate")
        axes.set_title(fitted(title, axes, 0.3), fontsize="medium", y=1)
        axes.locator_params(nbins=5)
    _label_edges(made, "Acceptance rate", "Failure rate")
    return _finish(figure, curves, lines)


def _truth(curves: pd.DataFrame) -> pd.DataFrame:
    """From beside the method that answered most often."""
    fullest = curves.groupby("method", sort=False)["replicates"].sum().idxmax()
    rows = curves[curves["method"] == fullest]
    return rows.assign(method="truth", failure_rate=rows["truth"], se=0)


@house_style()
def grid_figure(
    cells: pd.DataFrame,
    errors: pd.DataFrame,
    appearance: Appearance = PLAIN,
    label: str | None = None,
    log_scale: bool = False,
) -> Figure:
    """Lines along the first of `cells`, with a panel for each setting of the rest.

    For the people, the column `mae` holds their signed distance from the model.
    """
    first, *others = list(cells) or [""]
    errors = errors.reset_index(drop=True).assign(value=cells.get(first, ""))
    errors = errors.assign(panel=_titles(cells[others]), role=errors["method"].map(role_of))
    methods = errors[~errors["role"].isin(["truth", "people"])]
    shown = methods if others else errors[errors["role"] != "truth"]
    lines = Lines.of(methods, "mae", appearance, methods["panel"])
    lines = lines._replace(styles=styles_of(shown["method"], appearance))
    label = plain(label or first, most=90)
    if others:
        titles, across = errors["panel"].unique(), min(cells[others[-1]].nunique(), MOST_ACROSS)
        figure, made = panels(len(titles), across, (3.5, 3), appearance.width, shared=True)
        for axes, title in zip(made, titles, strict=True):
            if log_scale:
                axes.set_xscale("log")
            lines.draw(axes, methods[methods["panel"] == title], "mae")
            axes.set_title(fitted(title, axes))
        _label_edges(made, label, "Mean absolute error")
    else:
        figure = _measures(shown, lines, appearance.width, label, log_scale)
    figure.axes[0].set_ylim(bottom=0)
    return _finish(figure, shown, lines, coverage=not others)


def _measures(
    errors: pd.DataFrame, lines: Lines, width: float | None, label: str, log_scale: bool
) -> Figure:
    humans, methods = errors[errors["role"] == "people"], errors[errors["role"] != "people"]
    covered = methods[methods["coverage"].notna()]
    wanted = [(methods, "mae", "se", "Error in the estimated failure rate", "Mean absolute error")]
    if len(humans):
        title = "Below zero, humans beat the model"
        wanted.append((humans, "mae", "se", title, "Human − model failure rate"))
    if len(covered):
        title = "Coverage of the intervals"
        wanted.append((covered, "coverage", "coverage_se", title, "Share holding the truth"))
    across = max(1, int(width // 3)) if width else len(wanted)
    figure, made = panels(len(wanted), across, (2 / len(wanted) + 3.3, 4), width)
    for axes, (rows, y, se, title, ylabel) in zip(made, wanted, strict=True):
        if log_scale:
            axes.set_xscale("log")
        (lines if rows is methods else lines._replace(coinciding={})).draw(axes, rows, y, se)
        axes.set(title=fitted(title, axes, 0.9), xlabel=fitted(label, axes), ylabel=ylabel)
        if rows is humans:
            axes.axhline(0, color="black", linewidth=1)
    return figure


def _titles(cells: pd.DataFrame) -> list[str]:
    def setting(key: str, value: object) -> str:
        return f"{key} = {value:.6g}" if isinstance(value, float) else f"{key} = {value}"

    rows = cells.to_numpy(object)
    return [plain(", ".join(map(setting, cells, row)), most=200) for row in rows]


def _label_edges(made: list[Axes], xlabel: str, ylabel: str) -> None:
    across = made[0].get_subplotspec().get_gridspec().ncols  # type: ignore[union-attr]
    for axes in made[-across:]:
        axes.set_xlabel(fitted(xlabel, axes))
    for axes in made[::across]:
        axes.set_ylabel(ylabel)


@house_style()
def worlds_figure(world: pd.Series, errors: pd.DataFrame, appearance: Appearance = PLAIN) -> Figure:
    """A row for each world or log. The bounds estimate nothing, so they show under coverage."""
    place, worlds = pd.factorize(world)
    turn = errors.groupby(place).cumcount().to_numpy()
    errors = errors.assign(place=place - 0.4 + 0.8 * (turn + 0.5) / np.bincount(place)[place])
    figure = overview(max(4.5, 1.4 + 0.55 * len(worlds)), appearance.width)
    error, bias, coverage = figure.subplots(1, 3, sharey=True, width_ratios=[3, 2.4, 1.8])
    styles = styles_of(errors["method"], appearance)
    for style in styles.values():
        style |= {"linestyle": "", "markersize": 5.5}
    for method, rows in errors.groupby("method", sort=False):
        measures = [(coverage, "coverage", rows["coverage_se"])]
        if role_of(method) == "estimate":
            measures += [(error, "mae", rows["se"]), (bias, "bias", rows["bias_se"])]
        for axes, name, se in measures:
            axes.errorbar(rows[name], rows["place"], xerr=2 * se, elinewidth=0.8, **styles[method])
            circle(axes, rows[rows["answered"] < 1], name, "place")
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
    for axes in figure.axes:
        axes.set(title=fitted(axes.get_title("left"), axes, 1.2))
        axes.set_xlabel(fitted(axes.get_xlabel(), axes, 1.2))
    return _finish(figure, errors, Lines(styles, {}), coverage=True)


def _finish(figure: Figure, table: pd.DataFrame, lines: Lines, coverage: bool = False) -> Figure:
    add_legend(figure, [Line2D([], [], **lines.styles[m]) for m in table["method"].unique()])
    most, notes = table["replicates"].max(), lines.notes
    even = most == 1 or table["replicates"].min() == most
    if table["answered"].between(0, 1, "neither").any():
        notes.append(PARTIAL)
    if coverage and any(map(is_one_sided, table.loc[table["coverage"].notna(), "method"])):
        notes.append(ONE_SIDED)
    error_note(figure, most if even else f"up to {most}", *notes)
    wrap_footnote(figure)
    return figure
