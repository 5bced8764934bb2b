"""The figure of an offset experiment: a panel for each `panel` of its table."""

from itertools import cycle
from math import ceil

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from selective_labels.core.style import PALETTE, error_note, house_style


@house_style()
def experiment_figure(table: pd.DataFrame) -> Figure:
    panels = list(table.groupby("panel", sort=False))
    columns = 2 if len(panels) == 4 else 3
    rows = ceil(len(panels) / columns)
    figure = Figure(figsize=(11.5, 0.5 + 3.4 * rows))
    names = table.loc[table["series"] != "truth", "series"].unique()
    colours = dict(zip(names, cycle(PALETTE), strict=False)) | {"truth": "black"}
    for place, (title, points) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        _draw(axes, points, colours)
        axes.set(title=title, xlabel=points["variable"].iloc[0], ylabel=points["measure"].iloc[0])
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
