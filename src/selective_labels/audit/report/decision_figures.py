"""The one figure on the report's first page. It is narrow, so that a phone can show it."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from selective_labels.audit.report.advice import Advice
from selective_labels.audit.report.policy_words import TITLES, failures_saved, per_hundred
from selective_labels.core.style import BLUE, GREY, VERMILION, house_style, plain
from selective_labels.core.words import money

WIDTH = 5.2
COLOURS = {"model_better": BLUE, "undecided": GREY, "humans_better": VERMILION}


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
    axes.set(
        title="More profit than today",
        xlabel=f"Cut-off of '{plain(advice.model, 40)}'",
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: money(value)))
    axes.legend()
    return figure
