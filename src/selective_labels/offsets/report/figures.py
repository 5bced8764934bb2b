"""Figures of one offset model, and of its rivals."""

from math import ceil

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selective_labels.core.style import BLUE, GREEN, GREY, VERMILION, house_style, plain
from selective_labels.offsets.assessment.assessment import Assessment


@house_style()
def accuracy_figure(assessment: Assessment, gini: float) -> Figure:
    bands, curve = assessment.tables["lift"], assessment.tables["lorenz"]
    has_exposure = assessment.saved.parts[0].options.exposure is not None
    figure = Figure(figsize=(10, 3.9))
    lift, lorenz = figure.subplots(1, 2)
    lift.plot(bands["expected"] / bands["exposure"], "o-", color=BLUE, label="Predicted")
    lift.plot(bands["actual"] / bands["exposure"], "x", color=VERMILION, label="Actual")
    _name_ticks(lift, bands["band"])
    unit = "Per unit of exposure" if has_exposure else "Mean"
    lift.set(title="Lift: by predicted rate", ylabel=unit)
    lift.legend()
    if len(curve):
        lorenz.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
        lorenz.plot(curve["exposure_share"], curve["actual_share"], color=BLUE)
        lorenz.set(
            title=f"Lorenz curve: Gini {gini:.3f}",
            xlabel=f"Share of {'exposure' if has_exposure else 'rows'}, lowest rate first",
            ylabel="Share of the actual total",
        )
    else:
        lorenz.remove()
    return figure


@house_style()
def double_lift_figure(table: pd.DataFrame) -> Figure:
    """Where two models disagree, the better one is nearer to what happened."""
    panels = list(table.groupby(["model", "against", "by"], sort=False))
    columns = min(len(panels), 2)
    rows = ceil(len(panels) / 2)
    figure = Figure(figsize=(10, 4 * rows))
    for place, ((model, against, by), bands) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        at = range(len(bands))
        model, against = plain(model, 25), plain(against, 25)
        rates = bands[["expected_against", "expected", "actual"]].div(bands["exposure"], axis=0)
        lines = [
            *axes.plot(at, rates["expected_against"], "o-", color=BLUE),
            *axes.plot(at, rates["expected"], "s-", color=GREEN),
            *axes.plot(at, rates["actual"], "x", color=VERMILION, markersize=7),
        ]
        _name_ticks(axes, bands["band"])
        axes.legend(lines, [against, model, "Actual"], frameon=True)
        axes.set(
            title=f"Double lift: {model} against {against}",
            xlabel=f"Predicted rate: {model} {'÷' if by == 'ratio' else '−'} {against}",
            ylabel="Rate",
        )
    return figure


def _name_ticks(axes: Axes, names: pd.Series) -> None:
    labels = [plain(name, 18) for name in names]
    axes.set_xticks(
        range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor", size=8
    )
