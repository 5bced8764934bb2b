"""Figures of one offset model, and of its rivals."""

from math import ceil
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selective_labels.core.style import BLUE, GREEN, GREY, VERMILION, house_style, plain
from selective_labels.offsets.assessment.fit import Assessment

MOST_FEATURES = 8
MOST_LEVELS = 25


@house_style()
def accuracy_figure(assessment: Assessment) -> Figure:
    found, has_exposure = assessment.diagnostics, assessment.has_exposure
    figure = Figure(figsize=(10, 3.9))
    lift, by_exposure, lorenz = figure.subplots(1, 3)
    _actual_and_expected(lift, found.lift)
    lift.set(title="Lift: by predicted rate", ylabel=_unit(assessment))
    lift.legend()
    _actual_and_expected(by_exposure, found.by_exposure)
    by_exposure.set_title("By exposure" if has_exposure else "By offset")
    if len(found.lorenz):
        lorenz.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
        lorenz.plot(found.lorenz["exposure_share"], found.lorenz["actual_share"], color=BLUE)
        lorenz.set(
            title=f"Lorenz curve: Gini {found.summary['gini']:.3f}",
            xlabel=f"Share of {'exposure' if has_exposure else 'rows'}, lowest rate first",
            ylabel="Share of the actual total",
        )
    else:
        lorenz.remove()
    return figure


@house_style()
def features_figure(assessment: Assessment) -> Figure:
    """A row for each of the features with most impact."""
    tables = assessment.tables
    names = tables["feature_impact"].groupby("feature", sort=False)["impact"].sum()
    names = names.nlargest(MOST_FEATURES).index
    features = [feature for part in assessment.saved.parts for feature in part.model.features]
    categories = {feature.name for feature in features if feature.levels}
    figure = Figure(figsize=(10, 2.5 * len(names)))
    for (effect, fit), name in zip(
        figure.subplots(len(names), 2, squeeze=False), names, strict=True
    ):
        effects, totals = (
            table[table["feature"] == name]
            for table in (tables["feature_effects"], tables["by_feature"])
        )
        if name in categories:
            totals = totals.nlargest(MOST_LEVELS, "exposure").sort_index()
        _effects(effect, effects, totals["band"] if name in categories else None)
        effect.set_title(f"{plain(name, 30)}: effect, with the offset removed")
        _actual_and_expected(fit, totals, joined=name not in categories)
        fit.set(title=f"{plain(name, 30)}: actual and predicted", ylabel=_unit(assessment))
    figure.axes[1].legend()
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


def _effects(axes: Axes, effects: pd.DataFrame, levels: pd.Series | None) -> None:
    """A premium's parts are in different units, so each is drawn against its own mean."""
    parts = list(effects.groupby("part", sort=False)) if "part" in effects else [(None, effects)]
    for part, rows in parts:
        y = rows["prediction"] / (rows["prediction"].mean() if part else 1)
        style: dict[str, Any] = {"color": GREEN if part == "severity" else BLUE, "label": part}
        if levels is None:
            axes.plot(rows["value"].astype(float), y, **style)
        elif (shown := rows["value"].isin(levels)).any():
            axes.plot(pd.Index(levels).get_indexer(rows["value"][shown]), y[shown], "o", **style)
    if levels is not None:
        _name_ticks(axes, levels)
    axes.set_ylabel("Against the part's mean" if "part" in effects else "Mean prediction")
    if "part" in effects:
        axes.legend(frameon=True)


def _unit(assessment: Assessment) -> str:
    return "Per unit of exposure" if assessment.has_exposure else "Mean"


def _actual_and_expected(axes: Axes, totals: pd.DataFrame, joined: bool = True) -> None:
    place = range(len(totals))
    rates = totals[["actual", "expected"]].div(totals["exposure"], axis=0)
    axes.plot(place, rates["expected"], "o-" if joined else "o", color=BLUE, label="Predicted")
    axes.plot(place, rates["actual"], "x", color=VERMILION, markersize=6, label="Actual")
    _name_ticks(axes, totals["band"])


def _name_ticks(axes: Axes, names: pd.Series) -> None:
    labels = [plain(name, 18) for name in names]
    axes.set_xticks(
        range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor", size=8
    )
