"""The curves of one audited log."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from selective_labels.audit.report.policy_words import overall_verdict
from selective_labels.audit.results import Audit
from selective_labels.core.style import SKY, VERMILION, house_style, plain
from selective_labels.methods.looks import looks
from selective_labels.methods.registry import role_of


@house_style()
def curves_figure(audit: Audit, models: list[str]) -> Figure:
    figure = Figure(figsize=(9, 4.4 * len(models)))
    for axes, model in zip(figure.subplots(len(models), squeeze=False)[:, 0], models, strict=True):
        overall = overall_verdict(audit, model)
        curves = audit.curves[audit.curves["model"] == model]
        _draw_curves(axes, curves, overall["estimate_method"], audit)
        axes.plot(
            *overall[["acceptance_rate", "human_failure_rate"]],
            marker="*",
            markersize=13,
            color=VERMILION,
            markeredgecolor="white",
            linestyle="",
            zorder=5,
            label="Decision-makers, overall",
        )
        axes.set(
            title=f"The model '{plain(model)}' against the people (lower is better)",
            xlabel=f"Share of {whole(audit)} accepted",
            ylabel=f"Failures, as a share of all {whole(audit)}",
            xlim=(0, 1.01),
        )
        axes.set_ylim(bottom=0)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure


def whole(audit: Audit) -> str:
    return "cases" if audit.amount is None else f"'{plain(audit.amount, 20)}'"


def _draw_curves(axes: Axes, curves: pd.DataFrame, best: str | None, audit: Audit) -> None:
    role = curves["method"].map(role_of)
    lower, upper = curves[role == "lower"], curves[role == "upper"]
    if len(lower) == len(upper) > 1:
        curves, rates = curves[~role.isin(["lower", "upper"])], lower["acceptance_rate"]
        shade: dict[str, Any] = {"color": SKY, "linewidth": 0}
        span = lower["failure_rate"], upper["failure_rate"]
        axes.fill_between(rates, *span, alpha=0.4, label="Bounds on the model", **shade)
        if lower["ci_low"].notna().any():
            label = f"... with {audit.confidence:.0%} sampling error"
            span = lower["ci_low"], upper["ci_high"]
            axes.fill_between(rates, *span, alpha=0.18, label=label, **shade)
    styles = looks(audit.curves["method"], audit.context.own_methods)
    for method, rows in curves.groupby("method", sort=False):
        x, y, style = rows["acceptance_rate"], rows["failure_rate"], styles[method]
        axes.plot(x, y, markersize=3.5 if len(rows) <= 25 else 0, **style)
        if method == best:
            axes.lines[-1].set_label(f"{style['label']} (best estimate)")
        if role_of(method) == "people":
            axes.vlines(x, rows["ci_low"], rows["ci_high"], color=style["color"], linewidth=1)
