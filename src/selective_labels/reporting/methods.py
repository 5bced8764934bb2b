"""One colour, marker and label for each method, in every figure."""

from typing import Any

from selective_labels.estimators.registry import label
from selective_labels.reporting.style import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION

# A family of methods shares a colour.
_LOOKS = {
    "truth": ("black", "", "-"),
    "human": (VERMILION, "s", "-"),
    "contraction": (BLUE, "o", "-"),
    "selection_model": (GREEN, "D", "-"),
    "lower_bound": (SKY, "v", "--"),
    "upper_bound": (SKY, "^", "--"),
    "labeled_only": (GREY, "x", "--"),
    "labeled_only_by_rate": (GREY, "+", ":"),
    "propensity_weighting": (PURPLE, "<", "--"),
    "propensity_matching": (PURPLE, ">", ":"),
    "doubly_robust": (PURPLE, "*", "-."),
    "imputation_logistic": (ORANGE, "1", "--"),
    "imputation_boosted": (ORANGE, "2", ":"),
    "imputation_nearest": (ORANGE, "3", "-."),
}
_PROMINENT = ("truth", "human", "contraction", "selection_model")


def look(method: str) -> dict[str, Any]:
    """Keywords for `Axes.plot` or `Axes.errorbar`."""
    colour, marker, line = _LOOKS.get(method, ("#8c510a", "p", "-"))
    prominent = method in _PROMINENT
    return {
        "label": label(method),
        "color": colour,
        "marker": marker,
        "linestyle": line,
        "linewidth": 1.8 if prominent else 1.1,
        "zorder": 3 if prominent else 2,
    }
