"""One colour, marker and label for each method, in every figure."""

from collections.abc import Collection, Iterable
from typing import Any
from zlib import crc32

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from selective_labels.core.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    plain,
)
from selective_labels.methods.method import Method
from selective_labels.methods.registry import described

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
    "extrapolation": ("#8C510A", "X", "-"),
    "latent_logit": ("#6A3D9A", "P", "-"),
}
# For a user's own methods, from Paul Tol's schemes.
_OWN_COLOURS = (
    "#882255",
    "#999933",
    "#332288",
    "#EE3377",
    "#44AA99",
    "#661100",
    "#225522",
    "#99AABB",
)
# How the report explains each curve.
ABOUT = {
    "selection_model": "It learns how risky rejected cases are from similar cases that were "
    "accepted, and fills in their outcomes. It assumes that hidden risk and the reasons for "
    "rejecting are linked as two normal variables are (a bivariate probit), which no log can fully "
    "confirm.",
    "contraction": "Start from the cases that the lenient group accepted, and let the model reject "
    "the riskiest. Every outcome used is real, but it tends to flatter the model, and it stops at "
    "the group's own rate.",
    "labeled_only": "The usual test, on accepted cases alone. It is shown for contrast; don't rely "
    "on it.",
    "truth": "From the column of true outcomes that this log happens to have. Nothing else here "
    "uses it.",
}


def looks(names: Iterable[str], own: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """For each method, keywords for `Axes.plot` or `Axes.errorbar`."""
    names = list(dict.fromkeys(names))
    styles = _LOOKS | _own_styles([name for name in names if name in own or name not in _LOOKS])
    return {name: _keywords(described(name, own), *styles[name]) for name in names}


def look(name: str) -> dict[str, Any]:
    return looks([name])[name]


def _keywords(method: Method, colour: str, marker: str, line: str) -> dict[str, Any]:
    prominent = method.role in ("truth", "people") or method.precedence > 0
    return {
        "label": plain(method.label),
        "color": colour,
        "marker": marker,
        "linestyle": line,
        "linewidth": 1.8 if prominent else 1.1,
        "zorder": 3 if prominent else 2,
    }


def _own_styles(names: list[str]) -> dict[str, tuple[str, str, str]]:
    """A name picks its colour, or the next one free. So adding a method changes no other's."""
    colours = list(_OWN_COLOURS)
    if len(names) > len(colours):
        colours = list(map(to_hex, colormaps["turbo"](np.linspace(0, 1, len(names)))))
    taken: dict[int, str] = {}
    for name in names:
        place = crc32(name.encode())
        while (place := place % len(colours)) in taken:
            place += 1
        taken[place] = name
    return {
        name: (colours[place], "pPXh^vsd"[place % 8], ("-", "--", "-.")[place % 3])
        for place, name in taken.items()
    }
