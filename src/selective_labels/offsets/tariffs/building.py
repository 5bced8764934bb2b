"""From a tariff's terms to the GLM that prices as they do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from selective_labels.core.notes import Notes
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.tariffs.edits import interaction_notes, label_notes
from selective_labels.offsets.tariffs.features import feature_of, pieces_of_labels
from selective_labels.offsets.tariffs.reading import Tariff
from selective_labels.offsets.tariffs.terms import Shape, Side, Term, refuse_row, terms_of
from selective_labels.terms.caps import NO_CAP
from selective_labels.terms.design import Design
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Number, Spline

SMOOTH_WITHIN = 1e-5  # of a spline's largest effect


def model_of(tariff: Tariff) -> SavedModel:
    terms = terms_of(tariff.rows)
    notes = Notes([*tariff.notes, *interaction_notes(terms), *label_notes(tariff.rows)])
    scores = _scores(terms, tariff.family)
    features = list(scores)
    stages: list[Stage] = []
    base = next(term.rows["coefficient"].item() for term in terms if term.role == "base")
    for group in _compatible_groups(terms):
        glm = group.glm(0 if stages else base)
        columns = list(range(len(features), len(features) + len(glm.features)))
        stages.append(Stage(kind="glm", columns=columns, intercept=0, scale=1, learner=glm))
        features += glm.features
    model = Model(
        family=tariff.family,
        features=features,
        score_column=0 if scores else None,
        stage_columns=[stage.columns for stage in stages],
        combinations=_every_combination(features),
        stages=stages,
    )
    return SavedModel(
        options=_options(terms, model),
        family_reason=tariff.family_reason,
        classes=[0, 1] if model.family.name == "binary" else None,
        notes=notes,
        model=model,
        header=list(tariff.header),
    )


@dataclass
class _Group:
    """Terms that read each column in one way, and so fit in one stage."""

    terms: list[Term] = field(default_factory=list)
    shapes: dict[str, Shape] = field(default_factory=dict)

    def admits(self, term: Term) -> bool:
        return all(self.shapes.get(s.column, s.shape) == s.shape for s in term.sides)

    def glm(self, base: float) -> GLM:
        features = {column: self._feature(column) for column in self.shapes}
        design = Design(list(features.values()))
        coefficients = np.zeros(design.size)
        coefficients[0] = base
        own = dict(zip((t.name for t in design.terms), design.split(coefficients), strict=True))
        for term in self.terms:
            solved = _solved(term, [features[side.column] for side in term.sides])
            # Along each axis, the first entry is a constant, which belongs to a lower term.
            if len(term.sides) == 2:
                first, second = (side.column for side in term.sides)
                own[first] += solved[1:, 0]
                own[second] += solved[0, 1:]
                solved = np.append(solved[0, 0], solved[1:, 1:])
            coefficients[0] += solved[0]
            if len(solved) > 1:
                own[term.name] += solved[1:]
        return GLM(
            features=list(features.values()),
            coefficients=coefficients,
            standard_errors=np.full(design.size, np.nan),
            intercept_error=np.full(1, np.nan),
            mean_effects=np.zeros(len(features)),
            mean_columns=np.zeros(design.size if design.interactions else 0),
        )

    def _feature(self, column: str) -> Feature:
        uses = [(t, side) for t in self.terms for side in t.sides if side.column == column]
        feature = feature_of([side for _, side in uses])
        partners = [t.sides[1].column for t, side in uses if side is not t.sides[-1]]
        feature = feature.model_copy(update={"partners": list(dict.fromkeys(partners))})
        return _with_own_base(feature, uses) if feature.levels else feature


def _with_own_base(feature: Feature, uses: list[tuple[Term, Side]]) -> Feature:
    """A value that meets no row has no effect. So any level with none can serve as the base."""
    neutral = np.ones(len(feature.levels), dtype=bool)
    for term, side in uses:
        active = side.places[term.rows["coefficient"].to_numpy() != 0]
        neutral &= ~np.isin(pieces_of_labels(feature, side), active)
    if not (own := neutral[1:]).any():
        return feature
    return feature.model_copy(update={"levels": feature.levels[1:], "base": int(np.argmax(own))})


def _compatible_groups(terms: list[Term]) -> list[_Group]:
    """More than one only where a column has two shapes, as it may in a premium's two parts."""
    groups = [_Group()]
    for term in (term for term in terms if term.role in ("fitted", "interaction")):
        if (group := next((group for group in groups if group.admits(term)), None)) is None:
            groups.append(group := _Group())
        group.terms.append(term)
        group.shapes |= {side.column: side.shape for side in term.sides}
    return groups


def _solved(term: Term, features: list[Feature]) -> np.ndarray:
    """The coefficients, along each feature, of a constant and then of its basis."""
    solved = term.grid(term.rows["coefficient"])
    for axis, (side, feature) in enumerate(zip(term.sides, features, strict=True)):
        effects = np.moveaxis(solved, axis, 0)
        if isinstance(feature, Spline):
            found = _spline_coefficients(term, side, feature, effects.reshape(len(effects), -1))
            solved = found.reshape(-1, *effects.shape[1:])
        else:
            padded = np.concatenate([effects, np.zeros_like(effects[:1])])
            solved = padded[[-1, *pieces_of_labels(feature, side)[feature.free]]]
        solved = np.moveaxis(solved, 0, axis)
    return solved


def _spline_coefficients(term: Term, side: Side, spline: Spline, effects: np.ndarray) -> np.ndarray:
    pieces, weights = spline.pieces()
    effects = np.pad(effects, [(0, len(pieces) - len(effects)), (0, 0)])  # a gap may have no row
    basis = np.column_stack([[not piece.power for piece in pieces], weights])
    widths = dict(zip(spline.knots, np.diff(spline.knots), strict=False))
    reach = np.array(
        [[widths[p.start] ** (p.power or 0) if p.start in widths else 1] for p in pieces]
    )
    found = np.linalg.lstsq(reach * basis, reach * effects, rcond=None)[0]
    misses = np.abs(reach * (basis @ found - effects)).max(axis=1)
    if misses.max() > SMOOTH_WITHIN * np.abs(reach * effects).max():
        refuse_row(
            term.rows.index[np.argmax(misses[side.places])],
            f"the rows of {side.column!r}, here or near here, no longer join into a smooth curve. "
            "Restore them at full precision, or replace the spline with bands.",
        )
    return found


def _every_combination(features: Sequence[Feature]) -> dict[str, list[int]]:
    """A tariff has a price for each, and no record of those that training met."""
    cells: dict[str, int] = {}
    for term in Design(features).interactions:
        size = len(term.first.levels) * len(term.second.levels)
        cells[term.name] = max(size, cells.get(term.name, 0))
    return {name: list(range(size)) for name, size in cells.items() if size}


def _imposed(terms: list[Term], role: str) -> list[Term]:
    """The terms of a role whose effect was never fitted."""
    found = [term for term in terms if term.role == role]
    for place, term in enumerate(found):
        row = term.rows.index[0]
        earlier = [other.name for other in found[:place]]
        if term.name in earlier or (earlier and role in ("score", "exposure")):
            refuse_row(row, f"{term.name!r} is a second {role} term, where a model has one.")
        if role != "fixed" and term.rows["coefficient"].iloc[0] != 1:
            remedy = "For another, give the row the role 'fitted'."
            refuse_row(row, f"the {role} {term.name!r} must keep the coefficient 1. {remedy}")
    return found


def _scores(terms: list[Term], family: Family) -> list[Feature]:
    scores = _imposed(terms, "score")
    for term in scores:
        if term.sides[0].shape.kind != {"log": "log", "identity": "number"}.get(family.link):
            problem = "a score is a log under the log link, and a number under the identity link."
            refuse_row(term.rows.index[0], f"{problem} Under another, use an offset.")
    return [Number(name=term.name, median=1, cap=term.sides[0].shape.cap) for term in scores]


def _options(terms: list[Term], model: Model) -> ModelOptions:
    """Enough to predict and, with one stage, to fit the same terms again."""
    fixed, offsets, exposures = (_imposed(terms, role) for role in ("fixed", "offset", "exposure"))
    if fixed and model.family.link == "identity":
        refuse_row(fixed[0].rows.index[0], "a fixed factor multiplies, but this link adds effects.")
    if exposures and model.family.link in ("identity", "logit"):
        refuse_row(exposures[0].rows.index[0], "an exposure needs the link log or cloglog.")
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


def _factors(term: Term) -> dict[str, float]:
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
