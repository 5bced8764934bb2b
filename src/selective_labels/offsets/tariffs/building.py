"""A tariff as a model. Its GLM's coefficients are read off the rows, and none is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from selective_labels.core.errors import prefixed
from selective_labels.core.notes import Notes
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium, read_saved
from selective_labels.offsets.tariffs.edits import check_interactions, check_labels
from selective_labels.offsets.tariffs.reading import Tariff, open_tariff
from selective_labels.offsets.tariffs.terms import (
    Side,
    TariffTerm,
    amounts_of,
    feature_of,
    pieces_of_labels,
    refuse_row,
    terms_of,
)
from selective_labels.terms.caps import NO_CAP
from selective_labels.terms.categories import Levelled
from selective_labels.terms.design import Design
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Number, Spline

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".parquet", ".feather")
SMOOTH_WITHIN = 1e-5  # of a spline's largest effect


def model_of(tariff: Tariff) -> SavedModel:
    terms = terms_of(tariff.rows)
    notes = Notes(tariff.notes)
    check_interactions(terms, notes)
    check_labels(tariff.rows, notes)
    scores = _scores(terms, tariff.family)
    features = list(scores)
    stages: list[Stage] = []
    base = sum(term.rows["coefficient"].item() for term in terms if not term.sides)
    for group in _by_stage(terms):
        glm = _glm(group, 0 if stages else base)
        columns = list(range(len(features), len(features) + len(glm.features)))
        stages.append(Stage(kind="glm", columns=columns, intercept=0, scale=1, learner=glm))
        features += glm.features
    model = Model(
        family=tariff.family,
        features=features,
        score_column=0 if scores else None,
        stage_columns=[stage.columns for stage in stages],
        stages=stages,
    )
    return SavedModel(
        options=_options(terms, model),
        family_reason=tariff.family_reason,
        classes=[0, 1] if model.family.name == "binary" else None,
        notes=notes,
        failure_is_named=model.family.name == "binary" and tariff.is_failure,
        model=model,
        header=list(tariff.header),
        from_tariff=True,
        source=replace(tariff, notes=notes),
    )


def _by_stage(terms: list[TariffTerm]) -> list[list[TariffTerm]]:
    """A stage reads each column in one way. A premium's two parts may give a column two shapes."""
    stages: list[list[TariffTerm]] = [[]]
    for term in (term for term in terms if term.role in ("fitted", "interaction")):
        for stage in stages:
            shapes = {side.column: side.shape for other in stage for side in other.sides}
            if all(shapes.get(side.column, side.shape) == side.shape for side in term.sides):
                stage.append(term)
                break
        else:
            stages.append([term])
    return stages


def _glm(terms: list[TariffTerm], base: float) -> GLM:
    columns = dict.fromkeys(side.column for term in terms for side in term.sides)
    features = {column: _feature(column, terms) for column in columns}
    design = Design(list(features.values()))
    coefficients = np.zeros(design.size)
    coefficients[0] = base
    own = dict(zip((t.name for t in design.terms), design.split(coefficients), strict=True))
    for term in terms:
        grid = _coefficients(term, features)
        coefficients[0] += grid.flat[0]
        if grid.ndim == 2:  # a constant of one side is a main effect of the other
            own[term.sides[0].column] += grid[1:, 0]
            own[term.sides[1].column] += grid[0, 1:]
        if (rest := grid[1:, 1:] if grid.ndim == 2 else grid[1:]).size:
            own[term.name] += rest.ravel()
    return GLM(
        features=list(features.values()),
        coefficients=coefficients,
        standard_errors=np.full(design.size, np.nan),
        intercept_error=np.full(1, np.nan),
        mean_effects=np.zeros(len(features)),
        mean_columns=np.zeros(design.size if design.interactions else 0),
    )


def _feature(column: str, terms: list[TariffTerm]) -> Feature:
    uses = [(term, side) for term in terms for side in term.sides if side.column == column]
    feature = feature_of([side for _, side in uses])
    partners = [term.sides[1].column for term, side in uses if side is not term.sides[-1]]
    feature = feature.model_copy(update={"partners": list(dict.fromkeys(partners))})
    return _with_own_base(feature, uses) if isinstance(feature, Levelled) else feature


def _with_own_base(feature: Levelled, uses: list[tuple[TariffTerm, Side]]) -> Feature:
    """Any level with no effect can serve as the base, and for the values that meet no row."""
    neutral = np.ones(len(feature.levels), dtype=bool)
    for term, side in uses:
        active = side.places[term.rows["coefficient"].to_numpy() != 0]
        neutral &= ~np.isin(pieces_of_labels(feature, side), active)
    if not (own := neutral[1:]).any():
        return feature
    base = int(np.argmax(own))
    if feature.has_unlisted:
        return feature.model_copy(update={"base": base + 1})
    return feature.model_copy(update={"levels": feature.levels[1:], "base": base})


def _coefficients(term: TariffTerm, features: dict[str, Feature]) -> np.ndarray:
    """Along each side, a constant and then each label's. A label with no row has 0."""
    grid = term.grid(term.rows["coefficient"])
    for side in term.sides:  # each axis comes first in its turn
        if isinstance(feature := features[side.column], Spline):
            grid = _heights(term, side, feature, grid).T
        else:
            padded = np.concatenate([grid, np.zeros_like(grid[:1])])
            places = pieces_of_labels(feature, side)
            base = padded[[-1 if feature.reference is None else places[feature.reference]]]
            grid = np.concatenate([base, padded[places[feature.free]] - base]).T
    return grid


def _heights(term: TariffTerm, side: Side, spline: Spline, effects: np.ndarray) -> np.ndarray:
    """The rows' height at the base knot, and above that at each other knot, code and gap."""
    heights = amounts_of(side, np.array([*spline.knots, *spline.specials])) @ effects
    base = heights[[spline.reference]]
    above = heights[spline.free] - base
    pieces, weights = spline.pieces()
    widths: dict[Any, Any] = dict(zip(spline.knots, np.diff(spline.knots), strict=False))
    reach = np.array([[widths[p.start] ** p.power] for p in pieces if p.kind == "spline"])
    rebuilt = weights @ above
    rebuilt[[piece.power == 0 for piece in pieces]] += base
    given, smooth = (reach * e[: len(reach)].reshape(len(reach), -1) for e in (effects, rebuilt))
    misses = np.abs(given - smooth).max(axis=1, initial=0)
    if misses.max() > SMOOTH_WITHIN * np.abs(given).max(initial=0):
        refuse_row(
            term.rows.index[np.argmax(side.places == np.argmax(misses))],
            f"the rows of {side.column!r}, here or near here, no longer join into a smooth curve. "
            "Restore them at full precision, or replace the spline with bands.",
        )
    return np.concatenate([base, above])


def _imposed(terms: list[TariffTerm], role: str) -> list[TariffTerm]:
    """The terms of a role whose effect was never fitted."""
    found = [term for term in terms if term.role == role]
    for place, term in enumerate(found):
        row = term.rows.index[0]
        earlier = [other.name for other in found[:place]]
        if term.name in earlier or (earlier and role in ("score", "exposure", "trials")):
            refuse_row(row, f"{term.name!r} is a second {role} term, where a model has one.")
        if role != "fixed" and term.rows["coefficient"].iloc[0] != 1:
            remedy = "For another, give the row the role 'fitted'."
            refuse_row(row, f"the {role} {term.name!r} must keep the coefficient 1. {remedy}")
    return found


def _scores(terms: list[TariffTerm], family: Family) -> list[Feature]:
    scores = _imposed(terms, "score")
    for term in scores:
        if term.sides[0].shape.kind != {"log": "log", "identity": "number"}.get(family.link):
            problem = "a score is a log under the log link, and a number under the identity link."
            refuse_row(term.rows.index[0], f"{problem} Under another, use an offset.")
    return [Number(name=term.name, median=1, cap=term.sides[0].shape.cap) for term in scores]


def _options(terms: list[TariffTerm], model: Model) -> ModelOptions:
    """Enough to predict and, with one stage, to fit the same terms again."""
    fixed, offsets, exposures = (_imposed(terms, role) for role in ("fixed", "offset", "exposure"))
    if fixed and model.family.link == "identity":
        refuse_row(fixed[0].rows.index[0], "a fixed factor multiplies, but this link adds effects.")
    if exposures and model.family.link in ("identity", "logit"):
        refuse_row(exposures[0].rows.index[0], "an exposure needs the link log or cloglog.")
    exposures += _imposed(terms, "trials")
    caps = {term.name: term.sides[0].shape.cap for term in (*fixed, *offsets, *exposures)}
    given: dict[str, Any] = {
        "family": model.family.name,
        "link": model.family.link if model.family.name == "binary" else None,
        "offset": [term.name for term in offsets],
        "exposure": exposures[0].name if exposures else None,
        "drop_zero_exposure": bool(exposures),
        "stage_one_score": None if model.score_column is None else model.features[0].name,
        "fixed": {term.name: _factors(term) for term in fixed},
    }
    features = model.stages[0].learner.features
    # In a premium, one part may fit a column that the other imposes. No single fit can.
    if len(model.stages) == 1 and not any(feature.name in caps for feature in features):
        given |= _term_options(features)
        caps |= {feature.name: feature.cap for feature in features}
    return ModelOptions.checked(given | {"caps": {n: c for n, c in caps.items() if c != NO_CAP}})


def _factors(term: TariffTerm) -> dict[str, float]:
    return dict(zip(term.sides[0].levels, term.grid(term.rows["relativity"]), strict=True))


def _term_options(features: Sequence[Any]) -> dict[str, Any]:
    return {
        "features": [f.name for f in features],
        "categorical": [f.name for f in features if f.kind == "category"],
        "bands": {f.name: f.edges for f in features if f.kind == "band" and f.edges},
        "codes": {f.name: own for f in features if (own := [c for c in f.codes if c not in f.cap])},
        "logs": [f.name for f in features if f.kind == "log"],
        "splines": {f.name: f.asked for f in features if f.kind == "spline"},
        "interactions": [(f.name, partner) for f in features for partner in f.partners],
    }


def read_model(
    path: str | Path, selected: bool = True, encoding: str = "utf-8", decimal: str | None = None
) -> SavedModel | SavedPremium:
    """What a path holds: a saved model, or a tariff."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() not in TABLE_SUFFIXES:
        return read_saved(path)
    with prefixed(f"The tariff {str(path)!r} can't be used."):
        return model_of(Tariff.read(open_tariff(path, encoding, decimal), selected))
