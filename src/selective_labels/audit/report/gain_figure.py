"""The gap that matters: a policy's gain over the people, and what it hangs on."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from selective_labels.audit.report.policy_words import failures_saved, per_hundred
from selective_labels.audit.results import Audit
from selective_labels.core.style import (
    BLUE,
    GREEN,
    PURPLE,
    SKY,
    VERMILION,
    house_style,
    plain,
)
from selective_labels.core.words import ratio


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
        by_rate.set_title(f"'{plain(model, 24)}' against the people (higher is better)")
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
    axes.plot(rate, 0, "*", label="The people", **star)  # type: ignore[arg-type]
    if spread := np.ptp(shown):  # the bounds may run far off the page
        axes.set_ylim(min(shown) - 0.15 * spread, max(shown) + 0.15 * spread)
    axes.set_xlabel("Share accepted")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params("x", steps=[1, 2, 5, 10], nbins=6)


def _by_odds_ratio(axes: Axes, sensitivity: pd.DataFrame, swaps: pd.Series) -> None:
    axes.set(title="What the model alone gains, by what you believe", xscale="log")
    axes.set_xlabel("Rejects' odds of failing, over accepted cases' with the same score")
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
