"""The figures of one audited log.

The one on the report's first page is narrow, so that a phone can show it.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from selective_labels.audit.monitoring import UNSTABLE
from selective_labels.audit.report.advice import Advice
from selective_labels.audit.report.policy_words import (
    TITLES,
    failures_saved,
    overall_verdict,
    per_hundred,
)
from selective_labels.audit.results import Audit
from selective_labels.core.style import (
    BLUE,
    GREEN,
    GREY,
    PURPLE,
    SKY,
    VERMILION,
    house_style,
    plain,
)
from selective_labels.core.words import money, ratio
from selective_labels.methods.looks import look, looks
from selective_labels.methods.registry import role_of

WIDTH = 5.2
COLOURS = {"model_better": BLUE, "undecided": GREY, "humans_better": VERMILION}
MOST_PANELS = 12
PER_ROW = 3
MOST_TICKS = MOST_VINTAGES = 8
MOST_NAMES = 30
MOST_POINTS = 1500  # beyond this, points are drawn as an image to keep files small


@house_style()
def decision_figure(advice: Advice) -> Figure:
    """Each policy's gain with its range. A best estimate is left to the text."""
    claims = [
        claim
        for claim in advice.recommendation.claims.values()
        if np.isfinite(claim.row["fewer_failures_low"])
        and (claim.offer.name == "replace" or not claim.row.get("note"))
    ]
    figure = Figure(figsize=(WIDTH, 1.1 + 0.45 * len(claims)))
    axes = figure.subplots()
    for place, claim in enumerate(claims):
        gain, low, high = failures_saved(claim.row)
        axes.plot([low, high], [place, place], "|-", color=COLOURS[claim.verdict], linewidth=2.5)
        if claim.offer.basis != "bounds":
            axes.plot(gain, place, "o", color=COLOURS[claim.verdict], markersize=7)
    labels = [
        TITLES[c.offer.name] + (",\nover tightening" if c.offer.against else "") for c in claims
    ]
    axes.set_yticks(range(len(claims)), labels)
    axes.set(ylim=(max(len(claims), 1) - 0.5, -0.5), title="Right of the line is a gain")
    axes.set_xlabel(f"Failures saved {plain(per_hundred(advice.audit), 30)}")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.grid(axis="y", visible=False)
    return figure


@house_style()
def profit_figure(advice: Advice) -> Figure:
    policy, table = advice.lead.name, advice.audit.profit
    rows = table[(table["model"] == advice.model) & (table["policy"] == policy)]
    rows = rows[np.isfinite(rows["cutoff"].astype(float))]
    figure = Figure(figsize=(WIDTH, 2.9))
    axes = figure.subplots()
    limits = rows["more_profit_low"], rows["more_profit_high"]
    band = f"{advice.audit.confidence:.0%} band"
    axes.fill_between(rows["cutoff"], *limits, color=BLUE, alpha=0.2, linewidth=0, label=band)
    is_estimate = advice.lead.claim.offer.basis == "bounds"
    if not is_estimate:
        axes.plot(rows["cutoff"], rows["more_profit"], color=BLUE, label=TITLES[policy])
    if len(chosen := rows[rows["chosen"]]):
        height = chosen["more_profit_low" if is_estimate else "more_profit"]
        label = "Chosen" if advice.recommendation.chosen else "Best, but not advised"
        axes.plot(chosen["cutoff"], height, "o", color=VERMILION, markersize=7, label=label)
    axes.axhline(0, color="black", linewidth=0.8)
    unit = "the expected loss by " if "rank_by" in advice.audit.context.options else ""
    axes.set(
        title="More profit than today",
        xlabel=f"Cut-off of {unit}'{plain(advice.model, 40)}'",
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: money(value)))
    axes.legend()
    return figure


@house_style()
def gains_figure(audit: Audit, models: list[str]) -> Figure:
    figure = Figure(figsize=(10, 4.6 * len(models)))
    for (by_rate, by_ratio), model in zip(
        figure.subplots(len(models), 2, squeeze=False), models, strict=True
    ):
        gains, policies, sensitivity, swaps = (
            table[table["model"] == model]
            for table in (audit.gains, audit.policies, audit.sensitivity, audit.swaps)
        )
        _around_the_peoples_rate(by_rate, gains, policies.set_index("policy"))
        _by_odds_ratio(by_ratio, sensitivity, swaps.iloc[0])
        by_rate.set_title(f"'{plain(model, 24)}' against today (higher is better)")
        for axes in (by_rate, by_ratio):
            axes.set_ylabel(f"Failures saved {plain(per_hundred(audit), 30)}")
            axes.axhline(0, color="black", linewidth=0.8)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="upper left", bbox_to_anchor=(0, -0.16), ncols=2, fontsize=8.5)
    return figure


def _around_the_peoples_rate(axes: Axes, gains: pd.DataFrame, policies: pd.DataFrame) -> None:
    rate, shown = policies["acceptance_rate"].iloc[0], [0.0]
    alone = gains[gains["policy"] == "replace"]
    _, *bounds = failures_saved(alone)
    label = "Model alone: bounds"
    axes.fill_between(alone["acceptance_rate"], *bounds, color=SKY, alpha=0.22, lw=0, label=label)
    lines = {"replace": (GREEN, "Model alone: best estimate"), "veto": (BLUE, "Veto")}
    for policy, rows in gains.dropna(subset="fewer_failures").groupby("policy"):
        colour, label = lines[policy]
        axes.plot(rows["acceptance_rate"], 100 * rows["fewer_failures"], color=colour, label=label)
        shown += list(100 * rows["fewer_failures"])
    for policy, row in policies[policies["basis"].isin(["known outcomes", "trial"])].iterrows():
        gain, low, high = failures_saved(row)
        colour, label = (BLUE, "") if policy == "veto" else (PURPLE, "Model alone: by the trial")
        axes.vlines(rate, low, high, color=colour, linewidth=2.2, zorder=4)
        axes.plot(rate, gain, "o", color=colour, markersize=6, zorder=4, label=label)
        shown += [low, high]
    star = {"color": VERMILION, "markersize": 13, "markeredgecolor": "white", "zorder": 3}
    axes.plot(rate, 0, "*", label="Today", **star)  # type: ignore[arg-type]
    if spread := np.ptp(shown):  # the bounds may run far off the page
        axes.set_ylim(min(shown) - 0.15 * spread, max(shown) + 0.15 * spread)
    axes.set_xlabel("Share accepted")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params("x", steps=[1, 2, 5, 10], nbins=6)


def _by_odds_ratio(axes: Axes, sensitivity: pd.DataFrame, swaps: pd.Series) -> None:
    axes.set(title="What the model alone gains, at each assumed odds ratio", xscale="log")
    axes.set_xlabel("Odds of failing, rejected over accepted, at equal scores")
    ratios = sensitivity["odds_ratio"]
    gain, low, high = failures_saved(sensitivity)
    axes.fill_between(ratios, low, high, color=GREEN, alpha=0.2, linewidth=0)
    axes.plot(ratios, gain, "o-", color=GREEN, markersize=3.5)
    marks = [
        ("break_even_odds", "Break-even", VERMILION, "--"),
        ("implied_odds", "Best estimate", "#555555", ":"),
    ]
    for column, label, colour, line in marks:
        if 0 < (odds := swaps[column]) < np.inf:
            axes.axvline(odds, color=colour, linestyle=line, label=f"{label}: {ratio(odds)}")
    low, high = axes.get_xlim()
    ticks = [t for t in (0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 100, 1000) if low <= t <= high]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_formatter(NullFormatter())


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
            label="Today, overall",
        )
        axes.set(
            title=f"The model '{plain(model)}' against today's decisions (lower is better)",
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


@house_style()
def periods_figure(audit: Audit, model: str) -> Figure:
    rows = audit.periods[audit.periods["model"] == model]
    figure, time = Figure(figsize=(8, 7)), np.arange(len(rows))
    failures, index, gain = figure.subplots(3, sharex=True)

    failures.plot(time, rows["actual"], "o-", color=VERMILION, markersize=3, label="Actual")
    if rows["predicted"].notna().any():
        failures.plot(time, rows["predicted"], color=BLUE, label=f"'{plain(model, 30)}'")
    failures.set(title="Failures among accepted cases", ylim=(0, None))
    failures.yaxis.set_major_formatter(PercentFormatter(1))

    index.plot(time, rows["stability_index"], "o-", color=BLUE, markersize=3)
    index.axhline(UNSTABLE, color=GREY, linestyle="--")
    index.set(title="The score's stability index, against the first periods", ylim=(0, None))

    saved, low, high = failures_saved(rows)
    gain.vlines(time, low, high, color=BLUE, alpha=0.5)
    gain.plot(time, saved, "o", color=BLUE, markersize=3)
    gain.axhline(0, color="black", linewidth=0.8)
    policy = TITLES.get(rows["policy"].iloc[0], "No policy")
    gain.set_title(f"{policy}: failures saved {plain(per_hundred(audit), 30)}")

    if len(young := time[rows["possibly_immature"].to_numpy(bool)]):
        span = young[0] - 0.5, young[-1] + 0.5
        label = "Partly projected" if audit.context.open_book else "Possibly immature"
        for axes in (failures, gain):
            axes.axvspan(*span, color=GREY, alpha=0.15, linewidth=0, label=label)
    failures.legend(ncols=3, loc="lower left")
    step = -(-len(rows) // MOST_TICKS)
    gain.set_xticks(time[::step], rows["period"].iloc[::step])
    return figure


@house_style()
def vintages_figure(audit: Audit, model: str) -> Figure:
    """A panel for each of some periods, the first and the last among them."""
    table = audit.vintages[audit.vintages["model"] == model]
    periods = table["period"].unique()
    shown = periods[np.unique(np.linspace(0, len(periods) - 1, MOST_VINTAGES).round().astype(int))]
    across = min(len(shown), MOST_VINTAGES // 2)
    figure = Figure(figsize=(9, 1 + 2.3 * -(-len(shown) // across)))
    for place, period in enumerate(shown, 1):
        shared = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(-(-len(shown) // across), across, place, sharey=shared)
        rows = table[table["period"] == period]
        columns = ["age", "failed_so_far", "projected", "projected_low", "projected_high"]
        age, so_far, projected, *band = np.pad(rows[columns].to_numpy(float).T, ((0, 0), (1, 0)))
        reached = np.count_nonzero(projected <= so_far)
        axes.plot(age[:reached], so_far[:reached], "o-", color=VERMILION, ms=3, label="So far")
        axes.plot(age[reached - 1 :], projected[reached - 1 :], "--", color=BLUE, label="Projected")
        label = f"{audit.confidence:.0%} band"
        axes.fill_between(age, *band, color=BLUE, alpha=0.2, linewidth=0, label=label)
        axes.set_title(period)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    figure.axes[0].set_ylim(bottom=0)
    figure.supxlabel("Days since the decision", fontsize=9.5)
    figure.supylabel("Accepted cases that have failed", fontsize=9.5)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


@house_style()
def leniency_figure(audit: Audit) -> Figure:
    people = audit.decision_makers.iloc[::-1]
    figure = Figure(figsize=(9, 3.6))
    axes = figure.subplots()
    rank = np.arange(1, len(people) + 1)
    area = np.clip(28 * people["cases"] / people["cases"].mean(), 4, 150)
    area *= min(1, 15 / np.sqrt(len(people)))
    lenient, in_veto = ((people[share] > 0).to_numpy() for share in ("lenient_share", "veto_share"))
    for label, colour, rows in (
        ("Others", GREY, ~in_veto),
        ("Most lenient: used for the veto", SKY, in_veto & ~lenient),
        ("Also used for the bounds", BLUE, lenient),
    ):
        axes.scatter(
            rank[rows],
            people["acceptance_rate"][rows],
            area[rows],
            colour,
            linewidth=0,
            label=label,
            rasterized=len(people) > MOST_POINTS,
        )
    if len(people) <= MOST_NAMES:
        names = [plain(name, most=18) for name in people["decision_maker"]]
        axes.set_xticks(rank, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set(
        title="How lenient each decision-maker is (larger dots have more cases)",
        xlabel="Decision-makers, strictest first",
        ylabel=f"Share of {whole(audit)} accepted",
        ylim=(-0.03, 1.03),
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure


@house_style()
def funnel_figure(audit: Audit) -> Figure:
    people = audit.decision_makers.dropna(subset="excess_failures")
    margin, excess = 100 * people["excess_margin"], 100 * people["unshrunk_excess"]
    figure = Figure(figsize=(9, 4))
    axes = figure.subplots()
    ends = np.array([1.1 * margin.max(), 0])
    chance = f"Chance, at {audit.confidence:.0%} for everyone at once"
    axes.fill_between(ends, -ends, ends, color=GREY, alpha=0.12, linewidth=0, label=chance)
    axes.axhline(0, color=GREY, linewidth=1)
    area = 26 * min(1, 15 / np.sqrt(len(people)))
    for label, colour, rows in (
        ("More failures than colleagues", VERMILION, excess > margin),
        ("No significant difference", GREY, excess.abs() <= margin),
        ("Fewer failures than colleagues", BLUE, excess < -margin),
    ):
        dense = len(people) > MOST_POINTS
        axes.scatter(margin[rows], excess[rows], area, colour, lw=0, label=label, rasterized=dense)
    axes.set(
        title="Each person against colleagues who accept as often",
        xlabel="Margin of error, per 100 cases (better measured people lie to the right)",
        ylabel="Excess failures per 100 cases, not shrunk",
        xlim=ends,
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure
