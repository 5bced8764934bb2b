"""A score's record from period to period."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from selective_labels.audit.monitoring.checks import UNSTABLE
from selective_labels.audit.report.policy_words import TITLES, failures_saved, per_hundred
from selective_labels.audit.results import Audit
from selective_labels.core.style import BLUE, GREY, VERMILION, house_style, plain

MOST_TICKS = 8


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
        for axes in (failures, gain):
            axes.axvspan(*span, color=GREY, alpha=0.15, linewidth=0, label="Possibly immature")
    failures.legend(ncols=3, loc="lower left")
    step = -(-len(rows) // MOST_TICKS)
    gain.set_xticks(time[::step], rows["period"].iloc[::step])
    return figure
