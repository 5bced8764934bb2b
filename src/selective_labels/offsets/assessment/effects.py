"""A GLM's effects: each term at some points, against its base, with limits and exposure.

The tables of relativities and of factors differ only in their points.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.offsets.assessment.totals import range_names
from selective_labels.offsets.learners.glm import GLM, sides_of
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.storage.saved_model import PARTS, SavedModel, SavedPremium
from selective_labels.offsets.tariffs.writing import LOADING
from selective_labels.terms.categories import Levelled
from selective_labels.terms.design import Design, Interaction, Term
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Log, Number, Rank, Spline

CURVE_POINTS = 20
KEYS = ["feature", "level"]
LEARNED = {"levels", "base", "median", "spread", "has_gaps", "span", "partners"}
LEARNED |= {"unseen_codes", "monotone", "ordered", "has_unlisted"}


class Points(NamedTuple):
    """Where a term's effect is shown."""

    labels: list[str]
    contrasts: np.ndarray  # turn its coefficients into the effect at each
    groups: np.ndarray  # the point that each row counts towards, or −1
    base: int | None


# From a term, the `x` of its stage, and its place among the stage's terms.
PointsOf = Callable[[Term, np.ndarray, int], Points]


def effects_of(
    stage: Stage,
    x: np.ndarray,
    volume: np.ndarray,
    points_of: PointsOf,
    covariance: np.ndarray | None = None,
) -> pd.DataFrame:
    """With no `covariance`, only an effect that is one coefficient has a standard error."""
    glm = stage.learner
    assert isinstance(glm, GLM)
    design, tables = glm.design, []
    for place, own in enumerate(design.split(np.arange(design.size))):
        points = points_of(term := design.terms[place], x, place)
        contrasts = sparse.csr_array(points.contrasts)
        if covariance is None:
            variance = contrasts.power(2) @ glm.standard_errors[own] ** 2
            variance[np.diff(contrasts.indptr) != 1] = np.nan
        else:
            variance = contrasts.multiply(contrasts @ covariance[np.ix_(own, own)]).sum(axis=1)
            variance[variance <= 0] = np.nan
        columns = {
            "feature": term.name,
            "level": points.labels,
            "base": np.arange(len(points.labels)) == points.base,
            "exposure": np.bincount(points.groups + 1, volume, len(points.labels) + 1)[1:],
            "b": stage.scale * (contrasts @ glm.coefficients[own]),
            "se": stage.scale * np.sqrt(variance),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def at_labels(term: Term, x: np.ndarray, place: int) -> Points:
    """Each level, knot and code, and one unit of a number."""
    contrasts = np.zeros((len(term.labels), len(term.free)))
    contrasts[term.free] = term.gaps_in_full / term.units
    groups = term.groups(x if isinstance(term, Interaction) else x[:, place])
    return Points(term.labels, contrasts, groups, term.reference)


def along_curves(term: Term, x: np.ndarray, place: int, volume: np.ndarray) -> Points:
    """A number is shown at some of its values, against that with the most exposure near it."""
    if not isinstance(term, Number):
        return at_labels(term, x, place)
    feature, x = term, x[:, place]
    special = feature.special_places(x)
    grid = np.sort(pd.unique(x[special < 0]))
    if isinstance(feature, Rank):
        labels = [feature.order[int(rank) - 1] for rank in grid]
    else:
        grid = grid if len(grid) <= CURVE_POINTS else _round_values(feature, grid[0], grid[-1])
        labels = range_names(grid[:, None])
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, x)
    groups = np.where(special < 0, nearest, len(grid) + special)
    base = int(np.bincount(groups, volume)[: len(grid)].argmax())
    basis = feature.basis(np.array([*map(feature.beside_codes, grid), *feature.specials]))
    return Points(labels + feature.special_labels, basis - basis[base], groups, base)


def _round_values(feature: Feature, low: float, high: float) -> np.ndarray:
    """At most `CURVE_POINTS` or so, evenly spread from `low` to `high`."""
    if isinstance(feature, Log) and high > 10 * low:
        return np.unique([float(f"{v:.2g}") for v in np.geomspace(low, high, CURVE_POINTS)])
    least = (high - low) / CURVE_POINTS
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0


def coefficients(model: Model) -> pd.DataFrame:
    """On the link's scale. A number's is per unit, and a level's is against the base level."""
    table = _by_stage({n: _stage_coefficients(stage) for n, stage in _glm_stages(model).items()})
    return table.assign(p_value=2 * ndtr(-(table["estimate"] / table["se"]).abs()))


def relativities(
    saved: SavedModel,
    x: np.ndarray,
    volume: np.ndarray,
    notes: Notes,
    points_of: PointsOf = at_labels,
) -> pd.DataFrame:
    """exp(effect), with 95% limits. Fixed factors come last: they have no stage and no limits."""
    model = saved.model
    if model.family.link == "identity":
        raise InputError("Effects add under the identity link, so use coefficients instead.")
    if not model.is_one_glm:
        notes.add(
            "several_stages",
            "The relativities are one factor of a prediction, not all of it: the model has "
            "several stages. Take rates from predict, not from this table.",
        )
    tables = {}
    for number, stage in _glm_stages(model).items():
        _, b, se = _stage_coefficients(stage).iloc[0]
        name = "(base rate)" if model.is_one_glm else "(stage constant)"
        start = {"feature": name, "level": "", "base": False, "exposure": volume.sum()}
        terms = effects_of(stage, x[:, stage.columns], volume, points_of)
        tables[number] = pd.concat([pd.DataFrame([start | {"b": b, "se": se}]), terms])
    table = with_effect_limits(tables, model.family.link)
    fixed = [
        {"stage": 0, "feature": str(name), "level": level, "base": False, "relativity": factor}
        for name, factors in saved.options.fixed.items()
        for level, factor in factors.items()
    ]
    return pd.concat([table, pd.DataFrame(fixed)], ignore_index=True) if fixed else table


def with_effect_limits(stages: dict[int, pd.DataFrame], link: str) -> pd.DataFrame:
    """The columns `b` and `se` become a relativity, or an effect, and its 95% limits."""
    table = _by_stage(stages)
    effect = table.pop("b")
    margin = ndtri(0.975) * table.pop("se")
    ends = {"ci_low": effect - margin, "ci_high": effect + margin}
    if link == "identity":
        return table.assign(effect=effect, **ends)
    with np.errstate(over="ignore"):
        return table.assign(relativity=np.exp(effect), **{k: np.exp(v) for k, v in ends.items()})


def _glm_stages(model: Model) -> dict[int, Stage]:
    stages = {n: stage for n, stage in enumerate(model.stages, 1) if isinstance(stage.learner, GLM)}
    if not stages:
        raise InputError("Only the learner glm has coefficients. Use feature_effects instead.")
    return stages


def _by_stage(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["stage"]).reset_index(0).reset_index(drop=True)


def _stage_coefficients(stage: Stage) -> pd.DataFrame:
    glm = stage.learner
    assert isinstance(glm, GLM)
    design = glm.design
    unit = stage.scale / design.units
    estimate, se = unit * glm.coefficients, unit * glm.standard_errors
    estimate[0] = stage.intercept + stage.scale * design.origin @ glm.coefficients
    se[0] = stage.scale * glm.intercept_error[0]
    return pd.DataFrame({"term": design.names, "estimate": estimate, "se": se})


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
    for name, part in zip(PARTS, saved.parts, strict=True):
        own = both.set_index(KEYS)[name].dropna()
        stand_ins = {key: own.get(other) for key, other in _stand_ins(part.model, both).items()}
        both[name] = both[name].fillna(pd.Series(stand_ins, dtype=float)).fillna(1)
    both = both.iloc[np.argsort(pd.factorize(both["feature"])[0], kind="stable")]
    # Severity has base levels of its own. Moving them moves its base rate the other way.
    at_base = both[both["base"]].groupby("feature")["severity"].first()
    both["severity"] /= both["feature"].map(at_base).fillna(1)
    both.loc[0, "severity"] *= at_base.prod()
    if saved.claim_cap is not None:
        loading = both[:1].assign(feature=LOADING, frequency=1.0, severity=saved.loading)
        both = pd.concat([both[:1], loading, both[1:]])
    return both.assign(relativity=both["frequency"] * both["severity"]).reset_index(drop=True)


def _stand_ins(model: Model, rows: pd.DataFrame) -> dict[int, tuple[str, str]]:
    """For each row, the key that prices it if this part lacks its level of a shrunk feature."""
    found = {}
    for term in Design(model.features).terms:
        sides = [term.first, term.second] if isinstance(term, Interaction) else [term]
        for row, label in rows.loc[rows["feature"] == term.name, "level"].items():
            levels = label.split(" * ", len(sides) - 1)
            found[row] = term.name, " * ".join(map(_priced_as, sides, levels))
    return found


def _priced_as(feature: Feature, level: str) -> str:
    if isinstance(feature, Levelled) and level not in feature.levels:
        return feature.levels[feature.stand_in]
    return level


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
