"""Figures of one offset model."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selective_labels.offsets.assessment import Assessment
from selective_labels.reporting.style import BLUE, GREY, VERMILION, house_style, plain

MOST_FEATURES = 8
MOST_LEVELS = 25


@house_style()
def accuracy_figure(assessment: Assessment) -> Figure:
    found, has_exposure = assessment.diagnostics, assessment.saved.options.exposure is not None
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
    names = tables["feature_impact"]["feature"].head(MOST_FEATURES)
    categories = {f.name for f in assessment.saved.model.features if f.levels}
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
            effects = effects[effects["value"].isin(totals["band"])]
            effect.plot(range(len(effects)), effects["prediction"], "o", color=BLUE)
            _name_ticks(effect, effects["value"])
        else:
            effect.plot(effects["value"].astype(float), effects["prediction"], color=BLUE)
        effect.set(
            title=f"{plain(name, 30)}: effect, with the offset removed", ylabel="Mean prediction"
        )
        _actual_and_expected(fit, totals, joined=name not in categories)
        fit.set(title=f"{plain(name, 30)}: actual and predicted", ylabel=_unit(assessment))
    figure.axes[1].legend()
    return figure


def _unit(assessment: Assessment) -> str:
    return "Mean" if assessment.saved.options.exposure is None else "Per unit of exposure"


def _actual_and_expected(axes: Axes, totals: pd.DataFrame, joined: bool = True) -> None:
    place, rates = (
        range(len(totals)),
        totals[["actual", "expected"]].div(totals["exposure"], axis=0),
    )
    axes.plot(place, rates["expected"], "o-" if joined else "o", color=BLUE, label="Predicted")
    axes.plot(place, rates["actual"], "x", color=VERMILION, markersize=6, label="Actual")
    _name_ticks(axes, totals["band"])


def _name_ticks(axes: Axes, names: pd.Series) -> None:
    labels = [plain(name, 18) for name in names]
    axes.set_xticks(
        range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor", size=8
    )
