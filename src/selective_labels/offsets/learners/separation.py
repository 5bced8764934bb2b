"""Find the cause when a GLM's likelihood has no maximum, so that a coefficient runs away."""

from typing import Any

import numpy as np

from selective_labels.core.errors import count, listing
from selective_labels.core.notes import Note, Notes
from selective_labels.offsets.learners.problem import Problem
from selective_labels.terms.combinations import Relation, as_relation
from selective_labels.terms.design import Design
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Number

UNKNOWABLE = 8  # a standard error, on the link's scale
CERTAIN = 1e-4  # how near to 0, or to 1, a separated row's fitted value comes


def separation_notes(
    problem: Problem,
    design: Any,
    margin: np.ndarray,
    covariance: np.ndarray,
    owners: np.ndarray,
    held: set[str],
) -> list[Note]:
    """`covariance` is on the problem's scale. `owners` names each term's feature.

    The levels of the features that are `held` are kept finite by credibility.
    """
    notes = Notes()
    explained = np.zeros(len(margin), dtype=bool)
    at_fault, bases = [], []
    for feature, values in zip(problem.features, problem.x.T, strict=True):
        if feature.name in held or not (feature.levels or feature.has_gaps or feature.codes):
            continue
        names, codes = level_groups(feature, values)
        extreme = one_sided(problem, codes, len(names)) & (names != "")
        at_fault += [f"{feature.name}: {name}" for name in names[extreme]]
        if extreme[feature.base]:
            bases.append(feature.name)
        explained |= extreme[codes]
    binary = problem.family.is_chance
    if at_fault:
        notes.add(
            "no_finite_estimate",
            f"These levels have no finite estimate: {listing(at_fault, most=30)}. Each has no "
            f"events{', or only events' if binary else ''}, so its predictions are extreme. Merge "
            "it with another level, or add a penalty (alpha).",
        )
    if bases:
        notes.add(
            "no_finite_base",
            f"The base level of {listing(bases)} has no finite estimate, so comparisons with it "
            "mean nothing. Choose another with `base_levels`.",
        )

    fitted = problem.family.mean(margin + problem.offset)
    settled = (problem.y == 0) | (binary & (problem.y == 1))
    suspects = settled & (np.abs(fitted - problem.y) < CERTAIN) & ~explained
    if suspects.any() and (separated := suspects & _unknowable(design, covariance)).any():
        runaway = np.diag(covariance) > UNKNOWABLE**2
        notes.add("separation", _joint_cause(problem, separated, set(owners[runaway])))
    return notes


def runaway_combinations(design: Any, covariance: np.ndarray, terms: Design) -> list[Relation]:
    """The directions in which levels run away together. Each moves some row's margin by 1."""
    numbers = np.isin(terms.owners, [f.name for f in terms.features if not f.levels])
    variances, directions = np.linalg.eigh(covariance)
    found = []
    for direction in directions.T[variances > UNKNOWABLE**4]:
        direction = direction / np.abs(design.matvec(np.ascontiguousarray(direction))).max()
        direction[np.abs(direction) < CERTAIN] = 0
        if direction[numbers].any():  # such a number may be a leak, and must stay in sight
            return []
        found.append(as_relation(direction))
    return found


def _joint_cause(problem: Problem, separated: np.ndarray, runaway: set[str]) -> str:
    """Levels go unnamed: healthy ones run away with the rest, in ways that cancel."""
    rows = count(round(problem.copies[separated].sum()), "row")
    if numbers := [f.name for f in problem.features if not f.levels and f.name in runaway]:
        return (
            f"These numbers have no finite estimate: {listing(numbers)}. They tell the outcome of "
            f"{rows} with certainty, so those predictions are extreme. Leave out a feature that "
            "reveals the target, or add a penalty (alpha)."
        )
    return (
        f"A combination of levels, found in {rows}, always has the same outcome. It is predicted "
        "as certain, and the terms involved get huge standard errors. Leave out one of the "
        "categories that overlap, or add a penalty (alpha)."
    )


def level_groups(feature: Feature, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Level names, and each row's. A number's codes and gaps are levels, but not its amounts."""
    if isinstance(feature, Number):
        return np.array(["", *feature.special_labels]), feature.special_places(values) + 1
    return np.array(feature.levels), values.astype(np.intp)


def one_sided(problem: Problem, codes: np.ndarray, levels: int) -> np.ndarray:
    """Marks the levels that have rows but no events, or only events."""

    if problem.family.link == "identity":
        return np.zeros(levels, dtype=bool)
    others = 1 - problem.y if problem.family.is_chance else None
    return (np.bincount(codes, problem.y, levels) > 0) != (np.bincount(codes, others, levels) > 0)


def _unknowable(design: Any, covariance: np.ndarray) -> np.ndarray:
    """Rows whose margin moves along a direction that the data say nothing about."""
    variances, directions = np.linalg.eigh(covariance)
    total = np.zeros(design.shape[0])
    for k in np.flatnonzero(variances > UNKNOWABLE**2):
        total += variances[k] * design.matvec(np.ascontiguousarray(directions[:, k])) ** 2
    return total > UNKNOWABLE**2
