"""A generalised linear model, with standard errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Settings
from selective_labels.core.storable import Array
from selective_labels.core.threads import threads_for
from selective_labels.offsets.learners.base import Learner, LearnerParams
from selective_labels.offsets.learners.covariance import Covariance
from selective_labels.offsets.learners.credibility import Shrinkage
from selective_labels.offsets.learners.information import redundant_columns
from selective_labels.offsets.learners.packing import packed
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.separation import runaway_combinations, separation_notes
from selective_labels.offsets.learners.solvers import elastic_net, newton
from selective_labels.terms.combinations import Relation, as_relation, doubt_relations
from selective_labels.terms.design import Design, Interaction, Term
from selective_labels.terms.doubts import Doubt

MAX_TERMS = 3000
FEWEST_FOR_ROBUST = 20  # rows for each term, and in each level


class GLMParams(LearnerParams):
    alpha: float = Field(0, ge=0)
    l1_ratio: float = Field(0, ge=0, le=1)
    standard_errors: Literal["auto", "model", "quasi", "robust"] = "auto"
    monotone_constraints: dict[str, Literal[-1, 0, 1]] = Field({})  # offsets/plans.py holds them

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.alpha and self.standard_errors in ("quasi", "robust"):
            raise ValueError("A penalised fit has no standard errors. Leave out one or the other.")
        return self


class GLM(Learner):
    coefficients: Array  # of the design's columns, in which numbers are standardised
    standard_errors: Array  # missing where aliased, penalised, shrunk or chosen by a search
    intercept_error: Array  # one value: for the intercept where every number is 0
    mean_effects: Array  # of each feature, apart from its interactions
    mean_columns: Array = np.empty(0)  # of the design, if there are interactions
    relations: list[Relation] = Field([])  # among the design's columns, that training never broke
    strengths: Array = np.empty(0)  # of each of credibility's pulls
    runaways: list[Relation] = Field([])  # combinations of levels that it kept finite
    credible: list[str] = Field([])  # the features whose every level was shrunk
    widened: bool = False  # whether the family's own standard errors gave way to HC3

    Params: ClassVar[type[Settings]] = GLMParams
    regularised: ClassVar[bool] = False

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        if (size := Design(problem.features).size) > MAX_TERMS:
            raise InputError(f"The GLM has {size:,} terms; the limit is {MAX_TERMS:,}.")
        merged, row = problem.merged()
        with threads_for(*merged.x.shape):
            return cls._fit(problem, merged, row, cls.with_defaults(params), notes)

    @classmethod
    def _fit(
        cls,
        problem: Problem,
        merged: Problem,
        row: np.ndarray,
        params: dict[str, Any],
        notes: Notes,
        runaways: Sequence[Relation] = (),
    ) -> tuple[Self, np.ndarray]:
        """`row` is each of the problem's rows' place in `merged`."""
        earlier_notes = len(notes)
        terms = Design(features := problem.features)
        design = packed(terms.matrix(merged.x))
        if is_lasso(params):  # which does its own shrinking
            problem = replace(problem, credible=None)
        shrinkage = Shrinkage.of(problem, merged, row, runaways)
        redundant = {} if params["alpha"] else redundant_columns(design, shrinkage.penalty())

        def solve(strengths: np.ndarray, notes: Notes) -> tuple[np.ndarray, np.ndarray]:
            prior = shrinkage.penalty(strengths)
            return _solve(design, terms.names, list(redundant), merged, params, prior, notes)

        strengths = shrinkage.learn(lambda trial: design.matvec(solve(trial, Notes())[0]), notes)
        centred, estimable = solve(strengths, notes)
        shift = terms.uncentring
        centred = shrinkage.with_priors(centred)
        coefficients = centred - shift @ centred
        effects = terms.effects(coefficients, merged.x)
        margin = coefficients[0] + effects.sum(axis=1)

        kind, prior = params["standard_errors"], shrinkage.penalty(strengths)
        spread = Covariance(problem, merged, row, design, margin, estimable, kind, prior)
        if problem.family.link != "identity" and not params["alpha"]:
            held = {pull.term for pull in shrinkage.pulls}
            found = separation_notes(merged, design, margin, spread.inverse, terms.owners, held)
            may_shrink = problem.credible is not None and not runaways
            only_joint = may_shrink and [note.code for note in found] == ["separation"]
            if only_joint and (runaways := runaway_combinations(design, spread.inverse, terms)):
                del notes[earlier_notes:]
                return cls._fit(problem, merged, row, params, notes, runaways)
            notes += found
        covariance = spread.matrix()
        if kind == "robust":
            _note_few_rows(merged, int(estimable.sum()), notes)
        errors = np.where(estimable, np.sqrt(np.abs(_variances(covariance, shift))), np.nan)
        errors[shrinkage.shrunk] = np.nan
        origin = terms.origin - terms.origin @ shift
        shares = np.bincount(row) / len(row)
        means = design.transpose_matvec(shares)
        at_zero = np.abs(origin @ covariance @ origin) if estimable.any() else np.nan
        learner = cls(
            features=features,
            coefficients=coefficients,
            standard_errors=errors,
            intercept_error=np.sqrt([at_zero]),
            mean_effects=shares @ effects[:, : len(features)],
            mean_columns=means + means @ shift if terms.interactions else np.empty(0),
            relations=[as_relation(vector) for vector in redundant.values()],
            strengths=strengths,
            runaways=list(runaways),
            credible=[pull.term for pull in shrinkage.pulls if pull.spread is None],
            widened=estimable.any() and spread.kind == "HC3",
        )
        return learner, margin[row]

    def without_errors(self, features: set[str]) -> Self:
        """With none for these features, nor for their interactions."""
        errors = self.standard_errors.copy()
        design = self.design
        for term, own in zip(design.terms, design.split(errors), strict=True):
            if features & sides_of(term):
                own[:] = np.nan
        return self.model_copy(update={"standard_errors": errors})

    def doubt(self, x: np.ndarray, doubts: list[Doubt]) -> None:
        if self.relations:
            doubt_relations(self.design, self.relations, x, doubts)

    @property
    def design(self) -> Design:
        return Design(self.features)

    def margin(self, x: np.ndarray) -> np.ndarray:
        design = self.design
        terms = enumerate(design.split(self.coefficients))
        effects = (design.effect(place, own, x) for place, own in terms)
        return self.coefficients[0] + sum(effects, np.zeros(len(x)))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        design = self.design
        base = np.full(len(x), self.coefficients[0] + self.mean_effects.sum())
        effects = design.effects(self.coefficients, x)[:, : len(self.features)]
        shares = design.interaction_shares(self.coefficients, self.mean_columns, x)
        return np.column_stack([effects - self.mean_effects, base]) + shares


def is_lasso(params: dict[str, Any]) -> bool:
    """Whether any of its penalty is L1."""
    return bool(params.get("alpha") and params.get("l1_ratio"))


def sides_of(term: Term) -> set[str]:
    """The features that a term is made of."""
    return {term.first.name, term.second.name} if isinstance(term, Interaction) else {term.name}


def _solve(
    design: Any,
    names: list[str],
    redundant: list[int],
    problem: Problem,
    params: dict[str, Any],
    prior: np.ndarray | None,
    notes: Notes,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and which of them have standard errors. `prior` is credibility's."""
    penalty = params["alpha"] * (np.arange(len(names)) > 0)
    every = np.ones(len(names), dtype=bool)
    if is_lasso(params):
        columns = Design(problem.features).sparse_matrix(problem.x).tocsc()
        return elastic_net(columns, problem, penalty, notes, params["l1_ratio"]), ~every
    if prior is not None:
        penalty = np.diag(penalty) + prior / problem.weight.sum()
    if params["alpha"]:
        return newton(design, problem, penalty, every, notes), ~every
    if not (estimable := ~np.isin(np.arange(len(names)), redundant)).all():
        notes.add(
            "redundant_terms",
            "These terms add nothing to earlier ones, so their coefficients were set to 0: "
            f"{listing(np.array(names)[~estimable])}.",
        )
    return newton(design, problem, penalty, estimable, notes), estimable


def _variances(covariance: np.ndarray, shift: Any) -> np.ndarray:
    """The diagonal of (I − N)·C·(I − N)', where N is `shift`. Few of its rows hold anything."""
    moved = np.flatnonzero(np.diff(shift.indptr))
    own = shift[moved]
    variances = np.diag(covariance).copy()
    variances[moved] += own.multiply(own @ covariance - 2 * covariance[moved]).sum(axis=1)
    return variances


def _note_few_rows(problem: Problem, parameters: int, notes: Notes) -> None:
    fewest = problem.copies.sum() / parameters
    for feature, values in zip(problem.features, problem.x.T, strict=True):
        if feature.levels:
            fewest = min(fewest, np.bincount(values.astype(np.intp), problem.copies).min())
    if fewest < FEWEST_FOR_ROBUST:
        notes.add(
            "few_rows_for_robust",
            f"Robust limits are too narrow for a term that rests on under {FEWEST_FOR_ROBUST} "
            "rows, as some here do. Merge small levels, or leave standard_errors unset.",
        )
