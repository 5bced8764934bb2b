"""A GLM as one table that a spreadsheet can multiply out. docs/tasks/tariffs.md defines it."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, get_args

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.tariffs.edits import with_ranges, with_spares
from selective_labels.terms.categories import Band, Category, Levelled
from selective_labels.terms.features import Feature, Piece
from selective_labels.terms.levels import MISSING_LEVEL, UNLISTED_LEVEL

Row = dict[str, Any]
Shared = dict[str, list[Piece]]  # of some features, in all of a premium's parts

CONDITION = ["feature", *Piece._fields]
OTHER = [f"other_{name}" for name in CONDITION]
PIECE_KINDS = set(get_args(Piece.__annotations__["kind"]))
CURVES = ["log", "spline"]  # their coefficients are no relativities
LOADING = "(large claims)"
UNNAMED_EVENT = "chance_of"  # the column for a class that nobody named as the failure


def why_no_tariff(model: Model) -> str | None:
    if learners := [stage.kind for stage in model.stages if not isinstance(stage.learner, GLM)]:
        cause = f"the learner {learners[0]} has no table of factors, as glm has"
    elif model.score_column is not None and model.family.link not in ("log", "identity"):
        cause = "it starts from a probability, `stage_one_score`, that no table holds"
    elif unknown := {p.kind for f in model.features for p in f.pieces()[0]} - PIECE_KINDS:
        cause = f"no row holds a term of the kind {min(unknown)}"
    else:
        return None
    return f"This model can't be written as a tariff: {cause}. Take its prices from predict."


def tariff(model: Model, options: ModelOptions) -> pd.DataFrame:
    """The link of a prediction is the sum of coefficient × amount over the rows that apply."""
    rows = _table(model, options, {})
    staged = [feature.name for stage in model.stages for feature in stage.learner.features]
    return _finished(rows, {name for name in staged if staged.count(name) > 1}, model)


def joint_tariff(
    parts: Mapping[str, tuple[Model, ModelOptions]], loading: float | None
) -> pd.DataFrame:
    """Two models whose predictions multiply. Rows that apply to the same policies become one."""
    shared = _shared_pieces([feature for model, _ in parts.values() for feature in model.features])
    rows = pd.concat([_table(*part, shared).assign(part=name) for name, part in parts.items()])
    apart = _shaped_apart(rows)
    rows["part"] = rows["part"].where(_involves(rows, apart))
    same = rows.groupby(["role", *CONDITION, *OTHER, "part"], dropna=False, sort=False)
    both = same["coefficient"].sum().to_frame()
    both = both.assign(relativity=same["relativity"].prod(min_count=1)).reset_index()
    term = both.groupby(["role", "feature"], sort=False).ngroup()
    both = both.iloc[np.argsort(term, kind="stable")].reset_index(drop=True)
    if loading is not None:
        row = {"role": "loading", "feature": LOADING, "coefficient": np.log(loading)}
        added = both[:1].assign(**row, relativity=loading)
        both = pd.concat([both[:1], added, both[1:]], ignore_index=True)
    return _finished(both, apart, next(iter(parts.values()))[0])


def _shared_pieces(features: list[Feature]) -> Shared:
    """A zone with no claim has a row from the frequency, which must hold the severity's prior."""
    shared: Shared = {f.name: [] for f in features if isinstance(f, Levelled) and f.has_unlisted}
    for feature in (feature for feature in features if feature.name in shared):
        shared[feature.name] += feature.pieces()[0]
    return shared


def _table(model: Model, options: ModelOptions, shared: Shared) -> pd.DataFrame:
    if cause := why_no_tariff(model):
        raise InputError(cause)
    base = sum(_base(stage) for stage in model.stages)
    stages = enumerate(model.stages, 1)
    rows = [
        _row("base", "(base rate)", Piece("base"), base),
        *(row | {"part": f"stage {n}"} for n, stage in stages for row in _fitted(stage, shared)),
        *_score(model),
        *_imposed(options),
    ]
    table = pd.DataFrame(rows, columns=["role", *CONDITION, *OTHER, "part", "coefficient"])
    if model.family.link != "identity":
        curved = table[["kind", "other_kind"]].isin(CURVES).any(axis="columns")
        with np.errstate(over="ignore"):
            relativity = np.exp(table["coefficient"]).mask(curved)
        table["relativity"] = [
            row.get("factor", value) for row, value in zip(rows, relativity, strict=True)
        ]
    numbers = [name for name in table if name.removeprefix("other_") in Piece._fields[2:]]
    return table.astype(dict.fromkeys(numbers, float))


def _finished(rows: pd.DataFrame, apart: set[str], model: Model) -> pd.DataFrame:
    """Features that are `apart` have two sets of rows, which only `part` tells from an overlap."""
    rows = rows.assign(part=rows["part"].where(_involves(rows, apart)))
    unused = [] if apart else ["part"]
    if rows["other_feature"].isna().all():
        unused += OTHER
    return with_spares(with_ranges(rows.drop(columns=unused))).assign(link=model.family.link)


def _involves(rows: pd.DataFrame, features: set[str]) -> pd.Series:
    return rows["feature"].isin(features) | rows["other_feature"].isin(features)


def _shaped_apart(rows: pd.DataFrame) -> set[str]:
    """The features that the parts read with other kinds, edges or caps."""
    own = rows[(rows["kind"] != "missing") & (rows["role"] != "interaction")]
    shapes: dict[tuple[str, str], set[frozenset]] = {}
    for (role, feature, _), term in own.groupby(["role", "feature", "part"]):
        shape = term[["kind", "start", "end", "floor", "cap"]].fillna(np.inf)
        shapes.setdefault((role, feature), set()).add(frozenset(shape.itertuples(index=False)))
    return {feature for (_, feature), found in shapes.items() if len(found) > 1}


def _row(role: str, feature: object, piece: Piece, coefficient: float) -> Row:
    return {"role": role, "feature": str(feature), **piece._asdict(), "coefficient": coefficient}


def _glm(stage: Stage) -> GLM:
    assert isinstance(stage.learner, GLM)
    return stage.learner


def _base(stage: Stage) -> float:
    glm = _glm(stage)
    return stage.intercept + stage.scale * glm.design.origin @ glm.coefficients


def _fitted(stage: Stage, shared: Shared) -> Iterator[Row]:
    design = _glm(stage).design
    coefficients = iter(design.split(stage.scale * _glm(stage).coefficients))
    for feature in design.features:
        pieces, weights = _pieces(feature, shared)
        for piece, effect in zip(pieces, weights @ next(coefficients), strict=True):
            yield _row("fitted", feature.name, piece, effect)
    for term in design.interactions:
        firsts, left = _pieces(term.first, shared)
        seconds, right = _pieces(term.second, shared)
        effects = left @ term.grid(next(coefficients)) @ right.T
        for (first, second), effect in zip(product(firsts, seconds), effects.flat, strict=True):
            other = dict(zip(OTHER, (term.second.name, *second), strict=True))
            yield _row("interaction", term.first.name, first, effect) | other


def _pieces(feature: Feature, shared: Shared) -> tuple[list[Piece], np.ndarray]:
    """A band or code that training lacked has a row too, to leave no gap."""
    pieces, weights = feature.pieces()
    if not isinstance(feature, Levelled):
        return pieces, weights
    listed = [piece for piece in pieces if piece.level != UNLISTED_LEVEL or feature.has_unlisted]
    if isinstance(feature, Band):
        full = feature.model_copy(update={"levels": feature.possible_levels(), "base": 0})
        every, _ = full.pieces()
        listed = [piece for piece in every if piece.kind != "missing" or piece in pieces]
    for piece in shared.get(feature.name, ()):
        is_level = piece.kind == "level" and (piece.floor, piece.cap) == feature.cap
        if piece.kind == "missing" or (is_level and isinstance(feature, Category)):
            listed.append(piece)
    listed = list(dict.fromkeys(listed))
    place = {piece: i for i, piece in enumerate(pieces)}
    weights = np.vstack([weights, np.equal(feature.free, feature.stand_in)])
    return listed, weights[[place.get(piece, -1) for piece in listed]]


def _score(model: Model) -> Iterator[Row]:
    if model.score_column is not None:
        score = model.features[model.score_column]
        floor, cap = score.cap
        piece = Piece("log" if model.family.link == "log" else "number", floor=floor, cap=cap)
        yield _row("score", score.name, piece, 1)


def _imposed(options: ModelOptions) -> Iterator[Row]:
    def piece(column: object, kind: Any, level: str = "") -> Piece:
        floor, cap = options.cap_of(column)
        return Piece(kind, level, floor=floor, cap=cap)

    for column, factors in options.fixed.items():
        for level, factor in factors.items():
            listed = piece(column, "missing" if level == MISSING_LEVEL else "level", level)
            yield _row("fixed", column, listed, np.log(factor)) | {"factor": factor}
    for column in options.offset:
        yield _row("offset", column, piece(column, "number"), 1)
    if options.counts_trials:
        yield _row("trials", options.exposure, Piece("number"), 1) | {"factor": np.nan}
    elif options.exposure is not None:
        yield _row("exposure", options.exposure, piece(options.exposure, "log"), 1)
