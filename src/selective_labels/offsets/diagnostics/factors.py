"""Each term of a GLM: its effect with limits, over its exposure, and a test for dropping it."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import chdtrc, fdtrc

from selective_labels.core.text import folded
from selective_labels.offsets.diagnostics.explanations import with_limits
from selective_labels.offsets.diagnostics.totals import range_names
from selective_labels.offsets.learners.covariance import Covariance
from selective_labels.offsets.learners.glm import GLM, sides_of
from selective_labels.offsets.learners.information import redundant_columns
from selective_labels.offsets.learners.packing import packed
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.separation import UNKNOWABLE
from selective_labels.offsets.learners.solvers import threads_for
from selective_labels.offsets.model import Model, Stage, dispersion_of, searched_bands
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import plans
from selective_labels.terms.design import Interaction
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Log, Number, Rank

CURVE_POINTS = 20
TEST_COLUMNS = ["stage", "feature", "test", "df", "statistic", "p_value", "caveat"]
CAVEATS = {
    "penalty": "No test is valid: a penalty has shrunk the coefficients.",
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

    @classmethod
    def of(cls, glm: GLM, problem: Problem, kind: str) -> Self:
        """A saved model keeps no covariance, so this works it out as the fit did."""
        terms = glm.design
        merged, row = problem.merged()
        with threads_for(merged):
            design = packed(terms.matrix(merged.x))
            margin = glm.margin(merged.x)
            redundant = redundant_columns(design) if glm.relations else {}
            kept = ~np.isin(np.arange(terms.size), list(redundant))
            spread = Covariance(problem, merged, row, design, margin, kept, kind)
            covariance = spread.matrix()
        return cls(
            glm.coefficients + terms.uncentring @ glm.coefficients,
            covariance,
            np.reshape(list(redundant.values()), (-1, terms.size)).T,
            spread.residual_freedom,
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
    factors, tests = [], []
    margins = [stage.margin(data.x) for stage in model.stages]
    final = model.margin(data.x) + data.offset
    searched = searched_bands(model, options)
    for place, (stage, plan) in enumerate(zip(model.stages, plans(model, options), strict=True)):
        if not isinstance(glm := stage.learner, GLM) or not glm.features:
            continue
        params = GLM.with_defaults(plan.params)
        x = data.x[:, stage.columns]
        estimates = None
        caveats = ["stages"] * (len(model.stages) > 1)
        if not params["alpha"]:
            offset = final - sum(margins[place:])
            problem = data.problem(model.family, glm.features, x, offset)
            estimates = Estimates.of(glm, problem, params["standard_errors"])
        if params["standard_errors"] == "model" and dispersion_of(
            model.family, data, model.family.mean(final), glm.design.size
        ):
            caveats.append("overdispersed")
        effects = _effects(stage, glm, estimates, x, data.exposure * data.weight, searched)
        factors += [table.assign(stage=place + 1) for table in effects]
        tests += [(place + 1, *test) for test in _tests(glm, estimates, options, caveats)]
    if not factors:
        return {}
    table = with_limits(pd.concat(factors, ignore_index=True), model.family.link)
    table.insert(0, "stage", table.pop("stage"))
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
        if estimates is None or learned & set(map(folded, sides_of(term))):
            why = CAVEATS["penalty" if estimates is None else "learned"]
            rows.append((term.name, "", len(columns), np.nan, np.nan, why))
            continue
        df, statistic, p_value = estimates.wald(columns)
        if np.isnan(p_value):
            rows.append((term.name, "", df, np.nan, np.nan, CAVEATS["few" if df else "redundant"]))
            continue
        runaway = bool((np.diag(estimates.covariance)[columns] > UNKNOWABLE**4).any())
        said = " ".join(CAVEATS[key] for key in ["runaway"] * runaway + caveats)
        test = "Wald chi-square" if estimates.residual_freedom is None else "Wald F"
        rows.append((term.name, test, df, statistic, p_value, said))
    return rows


def _effects(
    stage: Stage,
    glm: GLM,
    estimates: Estimates | None,
    x: np.ndarray,
    volume: np.ndarray,
    searched: set[str],
) -> list[pd.DataFrame]:
    design = glm.design
    tables = []
    covariance = np.full((design.size, design.size), np.nan)
    if estimates is not None:  # the learner's own coefficients are not centred
        moved = estimates.covariance - design.uncentring @ estimates.covariance
        covariance = moved - moved @ design.uncentring.T
    for place, (term, own) in enumerate(
        zip(design.terms, design.split(np.arange(design.size)), strict=True)
    ):
        if isinstance(term, Interaction):
            points = Points(term.labels, term.gaps_in_full / term.units, term.groups(x), None)
        else:
            points = _points(term, x[:, place], volume)
        contrasts = sparse.csr_array(points.contrasts)
        variance = contrasts.multiply(contrasts @ covariance[np.ix_(own, own)]).sum(axis=1)
        has_limits = (variance > 0) & searched.isdisjoint(sides_of(term))
        columns = {
            "feature": term.name,
            "level": points.labels,
            "base": np.arange(len(points.labels)) == points.base,
            "exposure": np.bincount(points.groups + 1, volume, len(points.labels) + 1)[1:],
            "b": stage.scale * (contrasts @ glm.coefficients[own]),
            "se": stage.scale * np.sqrt(np.where(has_limits, variance, np.nan)),
        }
        tables.append(pd.DataFrame(columns))
    return tables


class Points(NamedTuple):
    """Where a term's effect is shown."""

    labels: list[str]
    contrasts: np.ndarray  # turn its coefficients into the effect at each, against the base
    groups: np.ndarray  # the point that each row counts towards, or −1
    base: int | None


def _points(feature: Feature, x: np.ndarray, volume: np.ndarray) -> Points:
    """A number is shown at some of its values, against that with the most exposure near it."""
    if not isinstance(feature, Number):
        contrasts = np.eye(len(feature.levels))[:, feature.free]
        return Points(feature.levels, contrasts, feature.groups(x), feature.base)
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
