"""A Poisson GLM of failures, with the days that each case spent in each band of age as exposure.

    log hazard = its band of age + its vintage + the calendar + covariates, whose slopes may age

The first three are random walks, so each level is tied to its neighbours. The calendar stays where
it stood on the day of the extract. A case that was repaid early stays at risk.

Coefficients are in units of their priors. A band's design is the cases' columns times that band's
own small matrix, so a case is never copied out for each band.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from selective_labels.decision_log.cell_sums import as_evidence, design_effect
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.lives import Lives
from selective_labels.methods.open_cases.ages import Ages
from selective_labels.methods.open_cases.covariates import CHANGE_WITH_AGE, LEVEL, Covariates, Risks
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.information import Information
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.solvers import newton

COHORTS = 24
HALF_YEAR = 182.6
# The priors' standard deviations: of the level, and of a half-year's drift.
VAGUE, VINTAGE_STEP, CALENDAR_STEP = 3.0, 0.25, 0.2
MOST_FITTED = 50_000  # failures, and as many others


@dataclass(frozen=True)
class _Design:
    """As the GLM's solver wants one. Its rows are the `cells`, of bands × cases."""

    columns: Any  # tabmat's, with a row for each case
    by_band: np.ndarray  # bands × columns × coefficients
    cells: np.ndarray
    indices = ()

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        return _margins(self.columns, self.by_band, coefficients)[self.cells]

    def transpose_matvec(self, values: np.ndarray) -> np.ndarray:
        bands = zip(self.by_band, self._spread(values), strict=True)
        return np.sum([self.columns.transpose_matvec(row) @ own for own, row in bands], axis=0)

    def sandwich(self, weight: np.ndarray) -> np.ndarray:
        bands = zip(self.by_band, self._spread(weight), strict=True)
        return np.sum([own.T @ self.columns.sandwich(row) @ own for own, row in bands], axis=0)

    def _spread(self, values: np.ndarray) -> np.ndarray:
        table = np.zeros(self.cells.shape)
        table[self.cells] = values
        return table


def _margins(columns: Any, by_band: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.array([columns.matvec(own @ coefficients) for own in by_band])


@dataclass(frozen=True)
class Terms:
    """A row from `cases` up is one that a score was fitted on. It has a level, and no covariate."""

    lives: Lives
    ages: Ages
    cases: int
    covariates: Covariates
    centre: np.ndarray  # of the numbers, among failures; the bands then mean the same without them

    def columns(self, rows: np.ndarray) -> Any:
        import tabmat

        is_case = rows < self.cases
        own = np.where(is_case, rows, 0)
        numbers = (self.covariates.at(own) - self.centre) * is_case[:, None]
        cohort = np.clip(self.lives.age[rows] // self._cohort_days, 0, COHORTS - 1).astype(int)
        levels = [(1 + cohort, COHORTS)]
        levels += [(codes[own] * is_case, codes.max()) for codes in self.covariates.categories]
        blocks = (pd.Categorical.from_codes(codes, range(size + 1)) for codes, size in levels)
        dense = tabmat.DenseMatrix(np.asfortranarray(np.column_stack([numbers, ~is_case])))
        return tabmat.SplitMatrix(
            [dense, *(tabmat.CategoricalMatrix(block, drop_first=True) for block in blocks)]
        )

    @cached_property
    def by_band(self) -> np.ndarray:
        """Bands × `columns` × coefficients."""
        numbers, width = self.covariates.numbers, self._cohort_days
        slopes = np.diag([*(number.prior for number in numbers), 1])
        ageing = CHANGE_WITH_AGE * np.eye(len(slopes))[:, np.flatnonzero([n.ages for n in numbers])]
        levels = LEVEL * np.eye(sum(int(codes.max()) for codes in self.covariates.categories))
        middles, steps = self.ages.middles, np.arange(1, COHORTS)

        def walk(days_ago: np.ndarray, step: float) -> np.ndarray:
            crossed = np.clip(days_ago[:, None] / width - steps + 0.5, 0, 1)
            return step * np.sqrt(width / HALF_YEAR) * (crossed - (steps < COHORTS / 2))

        bands, elapsed = [], (np.arange(COHORTS) + 0.5) * width
        for band, middle in enumerate(middles):
            age = np.append(VAGUE, self.ages.steps * (band < np.arange(1, len(middles))))
            time = [np.tile(age, (COHORTS, 1)), walk(elapsed, VINTAGE_STEP)]
            time.append(walk(elapsed - middle, CALENDAR_STEP))
            lateness = 2 * middle / self.ages.edges[-1] - 1
            own = np.hstack([slopes, lateness * ageing])
            bands.append(linalg.block_diag(own, np.hstack(time), levels))
        return np.array(bands)

    @cached_property
    def _cohort_days(self) -> float:
        """A stray early date joins the first cohort."""
        return max(np.quantile(self.lives.age[self.lives.at_risk], 0.999) / COHORTS, 1)


@dataclass(frozen=True)
class Hazard:
    terms: Terms
    base: float  # the log of the crude hazard
    coefficients: np.ndarray
    root: np.ndarray  # of their covariance
    clustering: float

    @classmethod
    def fit(cls, log: DecisionLog, risks: Risks, train: np.ndarray | None = None) -> Self:
        """Only the outcomes of `train` are used."""
        assert log.live is not None
        lives, earlier = log.live.lives, log.live.earlier
        lives = lives if train is None else replace(lives, at_risk=lives.at_risk & train)
        lives = (lives + earlier if earlier else lives).between_bookings()
        rows, weight = _sample(lives)
        fitted, own = lives.take(rows), rows[rows < len(log)]
        covariates = Covariates.of(log, risks, own)
        failures = own[lives.failed[own]]
        centre = covariates.at(failures if len(failures) else own).mean(axis=0)
        ages = Ages.of(lives)
        terms = Terms(lives, ages, len(log), covariates, centre)

        clustering = 1.0
        if log.decisions.cluster is not None:
            surprise = lives.failed[own] - lives.failed[own].mean()
            clustering = design_effect(surprise, log.decisions.cluster[own])
        days = ages.days(0, 1 + np.minimum(fitted.age, fitted.failed_at))
        band = np.searchsorted(ages.edges, fitted.failed_at, "right") - 1
        cells = days > 1e-6
        failed = (np.arange(len(days))[:, None] == band)[cells] * 1.0
        weight = np.broadcast_to(as_evidence(weight, fitted.failed) / clustering, days.shape)[cells]
        base = np.log((weight @ failed + 0.5) / (weight @ days[cells]))
        offset, ones = base + np.log(days[cells]), np.ones(len(failed))

        design = _Design(terms.columns(rows), terms.by_band, cells)
        poisson, nothing = Family.named("poisson"), np.empty((len(failed), 0))
        problem = Problem(poisson, [], nothing, failed, offset, weight, 1, ones, ones, 0, 1)
        every = np.ones(terms.by_band.shape[-1], bool)
        coefficients = newton(design, problem, every / weight.sum(), every, log.notes)
        expected = weight * np.exp(offset + design.matvec(coefficients))
        root = np.linalg.cholesky(Information(design, expected, every, 1).inverse())
        return cls(terms, base, coefficients, root, clustering)

    def rates(self, rows: np.ndarray) -> np.ndarray:
        """Bands × cases: the hazard on each day."""
        columns = self.terms.columns(rows)
        return np.exp(self.base + _margins(columns, self.terms.by_band, self.coefficients))

    def errors(self, rows: np.ndarray, by_band: np.ndarray) -> np.ndarray:
        """Cases × standard normals: the fit's error in these hazards, summed over the bands."""
        columns = self.terms.columns(rows).toarray()
        bands = zip(self.terms.by_band, by_band, strict=True)
        gradient = sum(((part[:, None] * columns) @ own for own, part in bands), np.zeros(1))
        return gradient @ self.root


def _sample(lives: Lives) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit, and their weights. Failures and the rest are thinned apart."""
    rows = np.flatnonzero(lives.at_risk & (lives.age >= 0))
    rng, kept, weights = np.random.default_rng(0), [], []
    for own in rows[~lives.failed[rows]], rows[lives.failed[rows]]:
        thinning = max(len(own) / MOST_FITTED, 1)
        kept.append(own[rng.random(len(own)) * thinning < 1])
        weights.append(lives.count[kept[-1]] * thinning)
    return np.concatenate(kept), np.concatenate(weights)
