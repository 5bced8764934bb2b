"""One colour, marker and label for each method, in every figure."""

from typing import Any
from zlib import crc32

from selective_labels.methods.registry import described
from selective_labels.reporting.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    plain,
)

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
# How the report explains each curve.
ABOUT = {
    "selection_model": "It compares strict and lenient people to learn how risky rejected cases "
    "are, and fills in their outcomes. It assumes that hidden risk and the reasons for rejecting "
    "are linked as two normal variables are (a bivariate probit), which no log can fully confirm.",
    "contraction": "Start from the cases that the lenient group accepted, and let the model reject "
    "the riskiest. Every outcome used is real, but it tends to flatter the model, and it stops at "
    "the group's own rate.",
    "labeled_only": "The usual test, on accepted cases alone. It is shown for contrast; don't rely "
    "on it.",
    "truth": "From the column of true outcomes that this log happens to have. Nothing else here "
    "uses it.",
}


def look(name: str) -> dict[str, Any]:
    """Keywords for `Axes.plot` or `Axes.errorbar`."""
    colour, marker, line = _LOOKS.get(name) or _own_look(name)
    method = described(name)
    prominent = method.role in ("truth", "people") or method.precedence > 0
    return {
        "label": plain(method.label),
        "color": colour,
        "marker": marker,
        "linestyle": line,
        "linewidth": 1.8 if prominent else 1.1,
        "zorder": 3 if prominent else 2,
    }


def _own_look(name: str) -> tuple[str, str, str]:
    """By its name alone, so that adding a method changes no other's. The colours are Paul Tol's."""
    colours, markers = ("#882255", "#999933", "#332288", "#AA4499", "#661100"), "pPXh^vsd"
    number = crc32(name.encode())
    return colours[number % 5], markers[number % 8], ("-", "--", "-.")[number % 3]
