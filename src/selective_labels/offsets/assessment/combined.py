"""The relativities of frequency and of severity, side by side and multiplied."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.offsets.assessment.effects import (
    Points,
    at_labels,
    relativities,
)
from selective_labels.offsets.learners.glm import sides_of
from selective_labels.offsets.storage.saved_premium import PARTS, SavedPremium
from selective_labels.terms.design import Design, Interaction, Term
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Number, Spline

KEYS = ["feature", "level"]
LEARNED = {"levels", "base", "median", "spread", "has_gaps", "span", "partners"}
LEARNED |= {"unseen_codes", "monotone"}


def combined_relativities(
    saved: SavedPremium, xs: list[np.ndarray], exposure: np.ndarray
) -> pd.DataFrame:
    """Against the frequency's base levels. A term that only one part has is 1 in the other."""
    if not all(part.model.is_one_glm for part in saved.parts):
        raise InputError("Only two plain GLMs have combined relativities. Take rates from predict.")
    apart = _shaped_apart(saved)
    points = partial(_at_shared_labels, shared=_shared_numbers(saved, apart))
    often, dear = (
        relativities(part, x, exposure, Notes(), points)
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


def _at_shared_labels(term: Term, x: np.ndarray, place: int, shared: dict[str, Number]) -> Points:
    """A term with a `shared` number has the same points in both parts."""
    if sides_of(term).isdisjoint(shared):
        return at_labels(term, x, place)
    if isinstance(term, Interaction):
        first, second = (
            _side(feature, x[:, column], shared.get(feature.name))
            for feature, column in zip((term.first, term.second), term.columns, strict=True)
        )
        labels = [" * ".join(pair) for pair in product(first.labels, second.labels)]
        groups = first.groups * len(second.labels) + second.groups
        groups[(first.groups < 0) | (second.groups < 0)] = -1
        return Points(labels, np.kron(first.contrasts, second.contrasts), groups, None)
    points = _side(term, x[:, place], shared[term.name])
    own_base = None if term.reference is None else term.labels[term.reference]
    # The severity's may not be shown. It is not needed: the table is against the frequency's.
    return points._replace(
        base=points.labels.index(own_base) if own_base in points.labels else None
    )


def _side(feature: Feature, x: np.ndarray, shown: Number | None) -> Points:
    if shown is None:
        groups = pd.Index(feature.free).get_indexer(feature.groups(x))
        labels = [feature.labels[place] for place in feature.free]
        return Points(labels, feature.gaps_in_full / feature.units, groups, None)
    if isinstance(shown, Spline):
        curve = feature.basis(np.array(shown.knots))
    else:
        curve = np.eye(len(feature.free))[:1] / feature.units
    # A part that met no gap, or not every code, prices it as its median.
    specials = feature.basis(feature.encode(np.array(shown.specials), doubts=[])) + feature.centre
    return Points(shown.labels, np.vstack([curve, specials]), shown.groups(x), None)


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
