"""Estimates with their limits, over bars of exposure, laid out for templates/offsets/parts.html.

A page may have dozens. The browser draws them, so they cost no time and fit any width.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.words import number

MOST_LEVELS = 25
HEIGHT, TALLEST_BAR = 170, 60  # pixels
ROOM_FOR_BARS = 0.2  # below the lowest value, as a share of the values' range
LONGEST_LABEL, LEVEL_LABELS = 16, 40  # characters: of one, and of all where they lie flat
RUNAWAY = 1e6  # the ratio of a relativity's limits, where it has no finite estimate


@dataclass(frozen=True)
class Chart:
    """Places across are percentages of its width, and places down are pixels."""

    points: list[dict[str, Any]]
    ticks: list[tuple[float, str]]
    reference: float
    slanted: bool
    remark: str

    height = HEIGHT

    @classmethod
    def of(cls, rows: pd.DataFrame, reference: float, most: int = MOST_LEVELS) -> Self:
        """`rows` has a label, exposure, value, low and high, and may have `marked` and `before`."""
        shown = rows.loc[rows["exposure"].nlargest(most).index].sort_index()
        bottom, top = _range(shown, reference)

        def down(values: Any) -> Any:
            return np.round(HEIGHT * np.clip((top - values) / (top - bottom), 0, 1), 1)

        shown = shown.reindex(columns=[*dict.fromkeys([*shown, "before", "marked"])])
        points = shown.assign(
            x=np.round(100 * (np.arange(len(shown)) + 0.5) / len(shown), 2),
            bar=(TALLEST_BAR * shown["exposure"] / shown["exposure"].max()).fillna(0).round(1),
            short=shown["label"].map(_shortened),
            marked=shown["marked"].eq(True),
            beyond=(shown["value"] > top) | (shown["value"] < bottom),
            **{f"{name}_y": down(shown[name]) for name in ("value", "low", "high", "before")},
        )
        ticks = _ticks(max(bottom, 0) if reference == 1 else bottom, top)
        return cls(
            points.to_dict("records"),
            [(down(tick), label) for tick, label in ticks],
            down(reference),
            points["short"].str.len().max() * len(points) > LEVEL_LABELS,
            _remark(rows, shown),
        )


def _range(rows: pd.DataFrame, reference: float) -> tuple[float, float]:
    """One thin level's limits must not flatten the rest, so they may run off the chart."""
    sound = rows[
        ~(rows["high"] > RUNAWAY * rows["low"]) | (rows["low"] == 0) & (rows["value"] == 0)
    ]
    sound = sound if reference else rows
    values = pd.concat([sound["value"], sound.get("before"), pd.Series([reference])])
    low, high = values[np.isfinite(values)].agg(["min", "max"])
    widths = (sound["high"] - sound["low"]).replace(np.inf, np.nan).dropna()
    room = max((high - low) / 2, widths.median() if len(widths) else 0)
    low = max(np.fmin(low, sound["low"].min()), low - room)
    high = min(np.fmax(high, sound["high"].max()), high + room)
    span = high - low if high - low > 1e-9 * abs(high) else 0.2
    return low - ROOM_FOR_BARS * span, high + 0.05 * span


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Up to six, in steps of 1, 2 or 5 times a power of ten."""
    if not 0 < (least := (high - low) / 5) < np.inf:
        return []
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps >= least)]
    ticks = step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)
    return [(tick, f"{tick + 0:,.6g}") for tick in ticks if low <= tick <= high]


def _shortened(label: str) -> str:
    """In the middle, since names often differ only at one end."""
    half = LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"


def _remark(rows: pd.DataFrame, shown: pd.DataFrame) -> str:
    remark = f"The tallest bar is {number(shown['exposure'].max())}."
    if len(shown) == len(rows):
        return remark
    share = shown["exposure"].sum() / rows["exposure"].sum()
    return (
        f"{remark} These are the {len(shown)} largest of {len(rows):,} levels: {share:.0%} of all."
    )


def factor_chart(rows: pd.DataFrame) -> Chart:
    """From one term's rows of `factors`."""
    multiplies = "relativity" in rows
    names = {"level": "label", "ci_low": "low", "ci_high": "high"}
    names["relativity" if multiplies else "effect"] = "value"
    return Chart.of(rows.rename(columns=names), reference=int(multiplies))


def dependence_chart(rows: pd.DataFrame) -> Chart:
    """From one feature's rows of `feature_effects`, which have no limits and no exposure."""
    labels = [v if isinstance(v, str) else number(v) for v in rows["value"]]
    blank = {"exposure": 0.0, "low": np.nan, "high": np.nan}
    points = pd.DataFrame({"label": labels, "value": rows["prediction"].to_numpy(), **blank})
    chart = Chart.of(points, points["value"].mean(), most=len(points))
    return replace(chart, remark="The offset is removed.")


def experience_chart(rows: pd.DataFrame, adds: bool) -> Chart:
    """From one column's rows of `actual_expected`. Where effects add, it shows the mean miss."""

    def against(actual: str, expected: str = "expected") -> pd.Series:
        if adds:
            return (rows[actual] - rows[expected]) / rows["exposure"]
        return rows[actual] / rows[expected]

    columns = {
        "label": rows["band"],
        "value": against("actual"),
        "low": against("actual_low"),
        "high": against("actual_high"),
        "marked": rows["p_value"] < 0.05,
    }
    if "before_edit" in rows:
        columns["before"] = against("actual", "before_edit")
    return Chart.of(rows.assign(**columns), reference=int(not adds))
