"""Each term of a GLM: its effect with limits, over its exposure, and a test for dropping it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import chdtrc, fdtrc

from selective_labels.core.text import folded
from selective_labels.core.threads import threads_for
from selective_labels.offsets.assessment.effects import along_curves, effects_of, with_effect_limits
from selective_labels.offsets.learners.covariance import Covariance
from selective_labels.offsets.learners.credibility import Shrinkage
from selective_labels.offsets.learners.glm import GLM, packed, sides_of
from selective_labels.offsets.learners.information import redundant_columns
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.separation import UNKNOWABLE
from selective_labels.offsets.model import Model, dispersion_of, score_margin, searched_bands
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import plans

TEST_COLUMNS = ["stage", "feature", "test", "df", "statistic", "p_value", "caveat"]
CAVEATS = {
    "penalty": "No test is valid: a penalty has shrunk the coefficients.",
    "credible": "No test is valid: credibility has shrunk the levels. Nor have they limits.",
    "shrunk": "A level was shrunk, and counts for little, so p may be too large.",
    "learned": "No test is valid: the bands were chosen on these rows, to make them differ. For "
    "that reason they have no limits either.",
    "redundant": "There is nothing to test: the other terms already say all that this one does.",
    "few": "There are too few rows for a test.",
    "runaway": "A level has no finite estimate, and counts for nothing, so p may be too large.",
    "overdispersed": "The counts are overdispersed, so p is too small.",
    "stages": "The test is within this stage alone, and takes an earlier stage as known.",
}


class Estimates(NamedTuple):
    """A stage's coefficients on its problem's scale, with interactions centred."""

    coefficients: np.ndarray
    covariance: np.ndarray  # 0 for a redundant column
    ties: np.ndarray  # a column for each direction in which the data can't tell coefficients apart
    residual_freedom: float | None  # unless the dispersion is known
    shrunk: np.ndarray  # marks the coefficients that credibility moved

    @classmethod
    def of(cls, glm: GLM, problem: Problem, kind: str) -> Self:
        """A saved model keeps no covariance, so this works it out as the fit did."""
        terms = glm.design
        merged, row = problem.merged()
        with threads_for(*merged.x.shape):
            design = packed(terms.matrix(merged.x))
            margin = glm.margin(merged.x)
            shrinkage = Shrinkage.of(problem, merged, row, glm.runaways)
            redundant = redundant_columns(design, shrinkage.penalty()) if glm.relations else {}
            kept = ~np.isin(np.arange(terms.size), list(redundant))
            prior = shrinkage.penalty(glm.strengths)
            spread = Covariance(problem, merged, row, design, margin, kept, kind, prior)
            covariance = spread.matrix()
        return cls(
            glm.coefficients + terms.uncentring @ glm.coefficients,
            covariance,
            np.reshape(list(redundant.values()), (-1, terms.size)).T,
            spread.residual_freedom,
            shrinkage.shrunk,
        )

    def wald(self, columns: np.ndarray) -> tuple[int, float, float]:
        """The degrees of freedom, χ² or F, and p, for the model being as good without `columns`."""
        estimate = self.coefficients[columns]
        covariance = self.covariance[np.ix_(columns, columns)]
        if (ties := self.ties[columns]).any():  # other terms would take over that much
            sizes = np.abs(self.ties).max(axis=0)
            own = linalg.null_space((ties / sizes).T, rcond=1e-7)
            estimate, covariance = estimate @ own, own.T @ covariance @ own
        if not (df := len(estimate)):
            return 0, np.nan, np.nan
        try:
            statistic = estimate @ linalg.cho_solve(linalg.cho_factor(covariance), estimate)
        except (linalg.LinAlgError, ValueError):  # too few rows left it singular, or unknown
            return df, np.nan, np.nan
        if self.residual_freedom is None:
            return df, statistic, chdtrc(df, statistic)
        return df, statistic / df, fdtrc(df, self.residual_freedom, statistic / df)


def factor_tables(
    model: Model, options: ModelOptions, data: Observations
) -> dict[str, pd.DataFrame]:
    """`factors` and `drop_tests`, of the GLM stages. `data` is what the model was fitted on."""
    factors, tests = {}, []
    margins = [stage.margin(data.x) for stage in model.stages]
    final = sum(margins, score_margin(model, data.x)) + data.offset
    for place, (stage, plan) in enumerate(zip(model.stages, plans(model, options), strict=True)):
        if not isinstance(glm := stage.learner, GLM) or not glm.features:
            continue
        params = GLM.with_defaults(plan.params)
        x = data.x[:, stage.columns]
        estimates = None
        caveats = ["stages"] if len(model.stages) > 1 else []
        if not params["alpha"]:
            offset = final - sum(margins[place:])
            problem = data.problem(model.family, glm.features, x, offset)
            problem = replace(problem, credible=plan.credible)
            estimates = Estimates.of(glm, problem, params["standard_errors"])
        if params["standard_errors"] == "model" and dispersion_of(
            model.family, data, model.family.mean(final), glm.design.size
        ):
            caveats.append("overdispersed")
        points = partial(along_curves, volume=(volume := data.exposure * data.weight))
        covariance = _covariance(glm, estimates, searched_bands(model, options))
        factors[place + 1] = effects_of(stage, x, volume, points, covariance)
        tests += [(place + 1, *test) for test in _tests(glm, estimates, options, caveats)]
    if not factors:
        return {}
    table = with_effect_limits(factors, model.family.link)
    return {"factors": table, "drop_tests": pd.DataFrame(tests, columns=TEST_COLUMNS)}


def _tests(
    glm: GLM, estimates: Estimates | None, options: ModelOptions, caveats: list[str]
) -> list[tuple]:
    """A feature is dropped together with its interactions, so no base level has a say."""
    design = glm.design
    rows = []
    places = design.split(np.arange(design.size))
    learned = set(map(folded, options.automatic_bands))
    for term in design.terms:
        going = [i for i, t in enumerate(design.terms) if t is term or term.name in sides_of(t)]
        columns = np.concatenate([places[i] for i in going])
        is_credible = not sides_of(term).isdisjoint(glm.credible)
        if estimates is None or is_credible or learned & set(map(folded, sides_of(term))):
            why = CAVEATS[
                "penalty" if estimates is None else "credible" if is_credible else "learned"
            ]
            rows.append((term.name, "", len(columns), np.nan, np.nan, why))
            continue
        df, statistic, p_value = estimates.wald(columns)
        if np.isnan(p_value):
            rows.append((term.name, "", df, np.nan, np.nan, CAVEATS["few" if df else "redundant"]))
            continue
        own = {"runaway": np.diag(estimates.covariance) > UNKNOWABLE**4, "shrunk": estimates.shrunk}
        keys = [key for key, marked in own.items() if marked[columns].any()]
        said = " ".join(CAVEATS[key] for key in [*keys, *caveats])
        test = "Wald chi-square" if estimates.residual_freedom is None else "Wald F"
        rows.append((term.name, test, df, statistic, p_value, said))
    return rows


def _covariance(glm: GLM, estimates: Estimates | None, searched: set[str]) -> np.ndarray:
    """Of the learner's own coefficients, which are not centred. `searched` features have none."""
    design = glm.design
    if estimates is None:
        return np.full((design.size, design.size), np.nan)
    moved = estimates.covariance - design.uncentring @ estimates.covariance
    covariance = moved - moved @ design.uncentring.T
    unsure = [term.name for term in design.terms if searched & sides_of(term)]
    covariance[np.isin(design.owners, unsure) | estimates.shrunk] = np.nan
    return covariance
