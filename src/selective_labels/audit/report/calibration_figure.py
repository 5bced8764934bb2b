"""Is a score right as a probability?"""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from selective_labels.audit.results import Audit
from selective_labels.core.style import GREY, SKY, house_style, plain
from selective_labels.methods.looks import look

MOST_PANELS = 12
PER_ROW = 3


@house_style()
def calibration_figure(audit: Audit, models: list[str]) -> Figure:
    """A panel for each model on all cases, and then for as many subgroups as fit."""
    table = audit.calibration[audit.calibration["model"].isin(models)]
    table = table.sort_values("column", na_position="first", kind="stable")
    panels = list(table.groupby(["model", "column", "group"], sort=False, dropna=False))
    panels = panels[:MOST_PANELS]
    across, down = min(len(panels), PER_ROW), -(-len(panels) // PER_ROW)
    figure = Figure(figsize=(9, 0.9 + (3.6 if across == 1 else 2.9) * down))
    for place, ((model, column, group), rows) in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place)
        _draw(axes, rows)
        among = "all cases" if pd.isna(column) else f"{plain(column, 12)}: {plain(group, 14)}"
        axes.set_title(f"{plain(model, 16)}, {among}")
    figure.supxlabel("Predicted chance of failure, by tenth of the cases", fontsize=9.5)
    figure.supylabel("Share that fail", fontsize=9.5)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _draw(axes: Axes, rows: pd.DataFrame) -> None:
    predicted = rows["predicted"]
    bounds = rows["lower_bound"], rows["upper_bound"]
    axes.fill_between(predicted, *bounds, color=SKY, alpha=0.25, linewidth=0, label="Bounds")
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1, label="As predicted")
    usual: dict[str, Any] = look("labeled_only") | {"label": "Accepted cases only"}
    axes.plot(predicted, rows["accepted_only"], **usual)
    if rows["estimate"].notna().any():
        best: dict[str, Any] = look("selection_model") | {"label": "All cases (best estimate)"}
        axes.plot(predicted, rows["estimate"], **best)
        axes.vlines(predicted, rows["ci_low"], rows["ci_high"], color=best["color"], linewidth=1)
    highest = rows[["predicted", "accepted_only", "ci_high"]].max(axis=None)
    axes.set(xlim=(0, 1.05 * predicted.max() or 1), ylim=(0, min(1.15 * highest, 1.03) or 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
