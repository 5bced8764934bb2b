"""The relativities of frequency and of severity, side by side and multiplied."""

from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.offsets.diagnostics.explanations import (
    coefficients,
    relativities,
    with_fixed,
)
from selective_labels.offsets.model import Model
from selective_labels.offsets.storage.saved_premium import PARTS, SavedPremium
from selective_labels.terms.design import Design, Interaction
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Number, Spline

KEYS = ["feature", "level"]
LEARNED = {"levels", "base", "median", "spread", "has_gaps", "span", "partners"}
LEARNED |= {"unseen_codes", "monotone"}


class View(NamedTuple):
    """A feature's rows in the table."""

    labels: list[str]
    effects: np.ndarray  # turns its coefficients into an effect for each label
    groups: np.ndarray  # the label that each policy counts towards, or −1


def combined_relativities(
    saved: SavedPremium, xs: list[np.ndarray], exposure: np.ndarray
) -> pd.DataFrame:
    """Against the frequency's base levels. A term that only one part has is 1 in the other."""
    if not all(part.model.is_one_glm for part in saved.parts):
        raise InputError("Only two plain GLMs have combined relativities. Take rates from predict.")
    apart = _shaped_apart(saved)
    shared = _shared_numbers(saved, apart)
    often, dear = (
        with_fixed(_part_relativities(part.model, x, exposure, shared), part.options)
        .rename(columns={"relativity": name})
        .filter([*KEYS, "base", "exposure", name])
        for name, part, x in zip(PARTS, saved.parts, xs, strict=True)
    )
    dear["feature"] = [f"{name} (severity)" if name in apart else name for name in dear["feature"]]
    both = pd.concat([often, dear]).groupby(KEYS, sort=False).first().reset_index()
    both[list(PARTS)] = both[list(PARTS)].fillna(1)
    both = both.iloc[np.argsort(pd.factorize(both["feature"])[0], kind="stable")]
    # Severity has base levels of its own. Moving them moves its base rate the other way.
    at_base = both[both["base"]].groupby("feature")["severity"].first()
    both["severity"] /= both["feature"].map(at_base).fillna(1)
    both.loc[0, "severity"] *= at_base.prod()
    return both.assign(relativity=both["frequency"] * both["severity"]).reset_index(drop=True)


def _part_relativities(
    model: Model, x: np.ndarray, exposure: np.ndarray, shared: dict[str, Number]
) -> pd.DataFrame:
    """The part's own, but a term with a `shared` number has the same rows in both parts."""
    own = relativities(model, x, exposure, notes=Notes())
    tables = dict(list(own.groupby("feature", sort=False)))
    design = Design(model.features)
    bases = own.loc[own["base"], KEYS].to_numpy().tolist()
    estimates = design.split(coefficients(model)["estimate"].to_numpy())
    for place, (term, estimate) in enumerate(zip(design.terms, estimates, strict=True)):
        columns = term.columns if isinstance(term, Interaction) else [place]
        sides = [(model.features[column], x[:, column]) for column in columns]
        if any(feature.name in shared for feature, _ in sides):
            view = reduce(_crossed, (_view(f, values, shared.get(f.name)) for f, values in sides))
            rows = {
                "feature": term.name,
                "level": view.labels,
                "base": [[term.name, label] in bases for label in view.labels],
                "exposure": np.bincount(view.groups + 1, exposure, len(view.labels) + 1)[1:],
                "relativity": np.exp(view.effects @ estimate),
            }
            tables[term.name] = pd.DataFrame(rows)
    return pd.concat(tables.values(), ignore_index=True)


def _view(feature: Feature, x: np.ndarray, shown: Number | None) -> View:
    if shown is None:
        labels = [feature.labels[place] for place in feature.free]
        return View(
            labels, feature.gaps_in_full, pd.Index(feature.free).get_indexer(feature.groups(x))
        )
    if isinstance(shown, Spline):
        effects = feature.basis(np.array(shown.knots))
    else:
        effects = np.eye(len(feature.free))[:1]
    # A part that met no gap, or not every code, prices it as its median.
    specials = feature.basis(feature.encode(np.array(shown.specials), doubts=[]))
    effects = np.vstack([effects, (specials + feature.centre) * feature.units])
    return View(shown.labels, effects, shown.groups(x))


def _crossed(first: View, second: View) -> View:
    labels = [" * ".join(pair) for pair in product(first.labels, second.labels)]
    groups = first.groups * len(second.labels) + second.groups
    neither = (first.groups < 0) | (second.groups < 0)
    return View(labels, np.kron(first.effects, second.effects), np.where(neither, -1, groups))


def _shared_numbers(saved: SavedPremium, apart: set[str]) -> dict[str, Number]:
    """The numbers that both parts have, with the knots at which to show a spline."""
    dear = {feature.name: feature for feature in saved.severity.model.features}
    shared: dict[str, Number] = {}
    for feature in saved.frequency.model.features:
        other = dear.get(feature.name)
        if isinstance(feature, Number) and other and feature.name not in apart:
            shared[feature.name] = feature
            if isinstance(feature, Spline) and isinstance(other, Spline):
                knots = [*feature.knots, *other.knots]
                shown = sorted({*feature.knots, *other.asked, min(knots), max(knots)})
                shared[feature.name] = feature.model_copy(update={"knots": shown})
    return shared


def _shaped_apart(saved: SavedPremium) -> set[str]:
    """Terms of one name whose levels don't mean the same in both parts."""
    often, dear = ({f.name: _shape(f) for f in part.model.features} for part in saved.parts)
    apart = {name for name in dear if name in often and dear[name] != often[name]}
    crossed = Design(saved.severity.model.features).interactions
    return apart | {pair.name for pair in crossed if apart & {pair.first.name, pair.second.name}}


def _shape(feature: Feature) -> dict[str, object]:
    """Any two splines can be shown at the same values."""
    return feature.model_dump(
        include={"kind", "codes"} if isinstance(feature, Spline) else None, exclude=LEARNED
    )
