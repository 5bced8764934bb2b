"""Is each offset's coefficient really 1?"""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.learners.glm import GLM
from selective_labels.terms.numbers import Number

HARMLESS_MISS = 0.03  # of a typical row's prediction


def offset_coefficients(backtest: Backtest) -> pd.DataFrame:
    """Free each offset's coefficient, in a GLM on top of the model that also has every feature.

    So for a GLM it is the coefficient that the column would get as an ordinary feature.
    """
    names = [str(name) for name in backtest.parts[0].saved.options.fixed_columns]
    extra, se = np.full((2, len(names)), np.nan)
    if names and np.ptp(backtest.data.y) > 0:
        with suppress(InputError):  # too many terms
            extra, se = _free_coefficients(backtest, names)
    estimate = np.where(np.isnan(se), np.nan, 1 + extra)
    columns = {
        "column": names,
        "coefficient": estimate,
        "se": se,
        "ci_low": estimate - ndtri(0.975) * se,
        "ci_high": estimate + ndtri(0.975) * se,
        "p_value": 2 * ndtr(-np.abs(extra / se)),
    }
    return pd.DataFrame(columns)


def misplaced_offsets(tests: pd.DataFrame, backtest: Backtest) -> pd.DataFrame:
    """The `tests` that put a coefficient away from 1 both clearly, and by enough to matter."""
    data = backtest.data
    miss = (tests["coefficient"] - 1).abs() * data.offsets.std(axis=0)
    scale = data.y.std() if backtest.family.link == "identity" else 1
    return tests[(tests["p_value"] < 0.01) & (miss > HARMLESS_MISS * scale)]


def _free_coefficients(backtest: Backtest, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    layout, data = backtest.layout, backtest.data
    free = [
        Number(name=name).learn(values, data.weight)
        for name, values in zip(names, data.offsets.T, strict=True)
    ]
    x = np.column_stack([data.x, data.offsets])
    problem = data.problem(
        layout.family, [*layout.features, *free], x, backtest.margin + data.offset
    )
    glm = GLM.fit(problem, {}, 0, notes=Notes())[0]
    own = np.isin(glm.design.owners, names)
    unit = problem.scale / np.array([feature.spread for feature in free])
    return unit * glm.coefficients[own], unit * glm.standard_errors[own]
