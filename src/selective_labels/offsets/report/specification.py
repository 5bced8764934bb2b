"""What a model is and what it was given, in full, for the person who signs for it."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.text import folded, spelled
from selective_labels.core.words import percent, some_of
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.plans import plans
from selective_labels.offsets.storage.saved_model import PARTS, SavedModel, SavedPremium
from selective_labels.terms.caps import Cap
from selective_labels.terms.categories import Band, Category
from selective_labels.terms.design import Design
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL, UNLISTED_LEVEL
from selective_labels.terms.numbers import Number, Rank, Spline

Origins = Mapping[str, list[str]]  # for each heading, files with their hashes
MOST_NAMED = 30


class TermRow(NamedTuple):
    column: str
    enters_as: str
    cap: str = ""
    base: str = ""


class PartSpecification(NamedTuple):
    name: str  # empty, unless it is a premium's
    facts: dict[str, list[str]]
    terms: list[TermRow]


def data_facts(
    origins: Origins, given: FileOptions, rows_read: int, left_out: pd.DataFrame | None
) -> dict[str, list[str]]:
    reasons = {} if left_out is None else left_out["reason"].value_counts(sort=False).to_dict()
    lost = " and ".join(f"{rows:,} with {reason}" for reason, rows in reasons.items())
    rows = f"{rows_read:,} read and {rows_read - sum(reasons.values()):,} used."
    rows += f" Left out: {lost}, as left_out.csv lists." if lost else " None was left out."
    target = repr(given.target)
    if given.event is not None:
        target += f", where the event is {given.event!r}"
    if given.claims is not None:
        target += f", with the claims counted in {given.claims!r}"
    if given.missing_amounts:
        target += f". Claims with no amount count as {given.missing_amounts}"
    return {
        **origins,
        "Software": [f"selective-labels {version('selective-labels')}"],
        "Rows": [rows],
        "Target": [target],
        "Weights": ["None" if given.weight is None else repr(given.weight)],
    }


def part_specifications(saved: SavedModel | SavedPremium) -> list[PartSpecification]:
    names = PARTS if isinstance(saved, SavedPremium) else [""]
    return [
        PartSpecification(name, _model_facts(part), terms(part))
        for name, part in zip(names, saved.parts, strict=True)
    ]


def _model_facts(saved: SavedModel) -> dict[str, list[str]]:
    model, options = saved.model, saved.options
    family = str(model.family)
    if options.weights_by_exposure(model.family):
        family += ", weighted by exposure"
    family += f", for the chance of {saved.classes[1]!r}" if saved.classes else ""
    learners = []
    for stage, plan in zip(model.describe_stages(options), plans(model, options), strict=True):
        params = plan.params
        if model.before_format_3 and params.get("standard_errors") == "auto":
            params = params | {"standard_errors": "model"}
        settings = ", ".join(f"{name} = {value}" for name, value in params.items())
        learners.append(f"{stage}, with {settings}" if settings else stage)
    return {
        "Family": [family],
        "Learner": [
            "; then ".join(learners) + ("" if model.is_one_glm else f"; seed {options.seed}")
        ],
        **(
            {}
            if (share := options.min_level_share) is None
            else {"Least share of a level": [percent(share)]}
        ),
        "Cap on the target": [_cap(model.target_cap) or "None"],
        "Offsets": [_names(options.fixed_columns) or "None"],
    }


def terms(saved: SavedModel) -> list[TermRow]:
    """The features, their interactions, and then the columns whose effect is imposed."""
    model = saved.model
    found = []
    for place, feature in enumerate(model.features):
        shape = _shape(feature, saved)
        if place == model.score_column:
            shape = "The score to start from, as stage one"
        elif len(model.stages) > 1:
            stages = [str(n) for n, stage in enumerate(model.stages, 1) if place in stage.columns]
            shape += f". In stage {' and '.join(stages)}"
        base = feature.levels[feature.base] if feature.levels else ""
        found.append(TermRow(feature.name, shape, _cap(feature.cap), base))
    found += [TermRow(term.name, "An interaction") for term in Design(model.features).interactions]
    return [*found, *_imposed(saved)]


def _imposed(saved: SavedModel) -> Iterator[TermRow]:
    options = saved.options
    shapes: dict[Any, str] = dict.fromkeys(
        options.offset, "An offset, with its coefficient held at 1"
    )
    for name, factors in options.fixed.items():
        listed = (f"{level!r} × {spelled(factor)}" for level, factor in factors.items())
        shapes[name] = f"Fixed factors: {some_of(listed, MOST_NAMED)}"
    if options.exposure is not None:
        offset = "The exposure, whose logarithm is an offset"
        shapes[options.exposure] = "The number of trials" if options.counts_trials else offset
    for name, shape in shapes.items():
        yield TermRow(str(name), shape, _cap(options.cap_of(name)))


def _shape(feature: Feature, saved: SavedModel) -> str:
    gaps = (
        ". Gaps have their own effect"
        if feature.has_gaps or MISSING_LEVEL in feature.levels
        else ""
    )
    if feature.codes:
        gaps = f". Special codes have their own effect: {_numbers(feature.codes)}{gaps}"
    if isinstance(feature, Band):
        return _bands(feature, saved) + gaps
    if isinstance(feature, Spline):
        return f"A natural cubic spline, with knots at {_numbers(feature.knots)}{gaps}"
    if isinstance(feature, Rank):
        return f"Ranks from 1: {_names(feature.order)}{gaps}"
    if isinstance(feature, Category):
        glms = (stage.learner for stage in saved.model.stages if isinstance(stage.learner, GLM))
        is_shrunk = any(feature.name in glm.credible for glm in glms)
        return _category(feature) + (". Shrunk by credibility" if is_shrunk else "")
    assert isinstance(feature, Number)
    return feature.described + gaps


def _bands(band: Band, saved: SavedModel) -> str:
    learned = folded(band.name) in map(folded, saved.options.automatic_bands)
    cuts = f"cut at {_numbers(band.edges)}" if band.edges else "with no cut"
    return f"Bands{' learned from the target' if learned else ''}, {cuts}"


def _category(category: Category) -> str:
    levels = [level for level in category.levels if level != UNLISTED_LEVEL]
    said = [f"A category, with {count(len(levels), 'level')}: {_names(levels)}"]
    said += [f"{level!r} joins {_names(own)}" for level, own in category.joined.items()]
    return ". ".join(said)


def _names(levels: Iterable[object]) -> str:
    return some_of(map(repr, levels), MOST_NAMED)


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(map(spelled, values))


def _cap(cap: Cap) -> str:
    ends = zip(("at least", "at most"), cap, strict=True)
    return ", ".join(f"{side} {spelled(end)}" for side, end in ends if end is not None)
