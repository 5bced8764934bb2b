"""The figures of the studies that compare no curves: decisions, training and offsets."""

from itertools import cycle
from math import ceil

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from selective_labels.core.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    PURPLE,
    error_note,
    house_style,
    plain,
)
from selective_labels.studies.appearance import PLAIN, Appearance
from selective_labels.studies.experiments.study_tables import TRAINING_METHODS
from selective_labels.studies.figures.canvas import add_legend, fitted, overview

_MARKS = {
    "accepted_only": (GREY, "o"),
    "reweighting": (GREEN, "v"),
    "parcelling": (ORANGE, "^"),
    "fuzzy_augmentation": (PURPLE, "D"),
    "correction": (BLUE, "s"),
    "all_outcomes": ("black", "x"),
}
_PANELS = {
    "log_loss_saved": ("Log loss saved", "Against accepted cases only"),
    "gap_closed": ("Share of the gap closed", "1: as good as knowing all outcomes"),
    "auc": ("AUC", "On all new cases"),
}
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
def decisions_figure(table: pd.DataFrame, appearance: Appearance = PLAIN) -> Figure:
    """An answer that most logs don't get, such as a veto among identical people, is left out."""
    table = table[table["logs"] >= table["logs"].max() / 2]
    worlds = list(table["world"].unique())
    figure = overview(2.4 + 0.4 * len(worlds), appearance.width)
    panels = figure.subplots(1, len(_DECISION_PANELS), sharey=True)
    for axes, (title, aim, labels) in zip(panels, _DECISION_PANELS, strict=True):
        for turn, (measure, label) in enumerate(labels.items()):
            rows = table[table["measure"] == measure]
            place = rows["world"].map(worlds.index) + 0.2 * (turn - (len(labels) - 1) / 2)
            name = fitted(label, axes, 1)
            axes.errorbar(rows["mean"], place, xerr=2 * rows["se"], fmt="os^"[turn], label=name)
        axes.axvline(aim, color="black", linewidth=1)
        axes.set(title=fitted(title, axes), xlabel="Share of logs")
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2))
    panels[0].set_yticks(range(len(worlds)), map(plain, worlds))
    panels[0].set_ylim(len(worlds) - 0.5, -0.5)
    error_note(figure, table["logs"].max())
    return figure


@house_style()
def training_study_figure(table: pd.DataFrame, appearance: Appearance = PLAIN) -> Figure:
    worlds = list(table["world"].unique())
    figure = overview(1.5 + 0.8 * len(worlds), appearance.width)
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, (measure, (title, label)) in zip(panels, _PANELS.items(), strict=True):
        for turn, (method, (color, marker)) in enumerate(_MARKS.items()):
            name = plain((TRAINING_METHODS | appearance.labels)[method])
            color = appearance.colours.get(method, color)
            rows = table[table["method"] == method]
            place = rows["world"].map(worlds.index) + 0.13 * (turn - (len(_MARKS) - 1) / 2)
            bars = 2 * rows[f"{measure}_se"]
            axes.errorbar(rows[measure], place, xerr=bars, fmt=marker, color=color, label=name)
        axes.set(title=fitted(title, axes, 0.8), xlabel=fitted(label, axes, 0.8))
        axes.grid(visible=False, axis="y")
        for edge in range(1, len(worlds)):
            axes.axhline(edge - 0.5, color="#cccccc", linewidth=0.8)
    panels[0].set_yticks(range(len(worlds)), map(plain, worlds))
    panels[0].set_ylim(len(worlds) - 0.5, -0.5)
    add_legend(figure, panels[0].get_legend_handles_labels()[0])
    error_note(figure, table["replicates"].max())
    return figure


@house_style()
def experiment_figure(table: pd.DataFrame, appearance: Appearance = PLAIN) -> Figure:
    panels = list(table.groupby("panel", sort=False))
    columns = min(2 if len(panels) == 4 else 3, int((appearance.width or 11.5) // 3))
    rows = ceil(len(panels) / columns)
    figure = Figure(figsize=(appearance.width or 11.5, 0.5 + 3.4 * rows))
    names = table.loc[table["series"] != "truth", "series"].unique()
    colours = dict(zip(names, cycle(PALETTE), strict=False)) | {"truth": "black"}
    for place, (title, points) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        _draw(axes, points, colours)
        axes.set_title(fitted(title, axes, 0.5))
        axes.set(xlabel=points["variable"].iloc[0], ylabel=points["measure"].iloc[0])
    if table["replicates"].max() > 1:
        error_note(figure, table["replicates"].max())
    return figure


def _draw(axes: Axes, points: pd.DataFrame, colours: dict[str, str]) -> None:
    x = pd.to_numeric(points["setting"], errors="coerce")
    series = list(points.groupby("series", sort=False))
    if named := x.isna().any():
        codes, names = pd.factorize(points["setting"])
        side = pd.factorize(points["series"])[0] - (len(series) - 1) / 2
        x = pd.Series(codes + 0.11 * side, points.index)
        axes.set_xticks(range(len(names)), [name.replace(" ", "\n") for name in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif x.min() >= 50:  # sample sizes
        axes.set_xscale("log")
        axes.set_xticks(x.unique(), [f"{size:,.0f}" for size in x.unique()])
        axes.xaxis.set_minor_formatter(NullFormatter())
    for name, rows in series:
        axes.errorbar(
            x[rows.index],
            rows["value"],
            2 * rows["se"].fillna(0),
            label=name,
            color=colours[str(name)],
            marker="o" if len(rows) < 12 else "",
            linestyle="" if named else "--" if name == "truth" else "-",
            elinewidth=0.8,
            zorder=3 if name == "truth" else 2,
        )
    if named and points["value"].min() > 0:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    if len(series) > 1:
        axes.legend(fontsize=8, frameon=True, framealpha=0.9)
