"""Figures of the decision-makers in one audited log."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from selective_labels.audit.report.curves_figure import whole
from selective_labels.audit.results import Audit
from selective_labels.core.style import BLUE, GREY, SKY, VERMILION, house_style, plain

MOST_NAMES = 30
MOST_POINTS = 1500  # beyond this, points are drawn as an image to keep files small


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
        ("The veto's people", SKY, in_veto & ~lenient),
        ("The lenient group too", BLUE, lenient),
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
        ("Can't be told from colleagues", GREY, excess.abs() <= margin),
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
