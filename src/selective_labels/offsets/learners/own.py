"""A user's own scikit-learn regressor, with the offset moved into its target and weights.

Under the identity link it is fitted to y − o. Under the log link it is fitted to the rate y / e^o,
with each weight times e^(o·(2 − power)). Either way the family's deviance is unchanged. Under
binomial it is fitted to the share of trials that succeed, weighted by their number.
"""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Notes
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import SampledLearner
from selective_labels.offsets.learners.problem import Problem
from selective_labels.terms.design import Design
from selective_labels.terms.features import Feature

LEAST_RATE = 1e-9  # of the mean: stands for 0, which has no logarithm
NOT_FOR_A_MEAN = ("absolute", "quantile", "huber", "epsilon", "svr", "mae", "l1")


class OwnRegressor(SampledLearner):
    """Its one setting is the `regressor`. It can be pickled, but has no form in JSON."""

    regressor: Any
    family: Family
    intercept: float  # this and `scale` are the problem's, whose scale the regressor never sees
    scale: float

    regularised: ClassVar[bool] = False

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        from sklearn import config_context

        family = problem.family
        regressor = _seeded(params["regressor"], seed)
        if family.name == "binary" or np.ptp(problem.offset):
            raise InputError(
                f"No weights can stand for an offset under the {family.link} link, so a binary "
                "target, or a binomial one with an offset, can't take a learner of your own. Name "
                "one, such as lightgbm."
            )
        y, weight = problem.in_users_units()
        with config_context(enable_metadata_routing=False):
            weights = {f"{_last_step(regressor)[0]}sample_weight": weight}
            regressor.fit(_inputs(problem.features, problem.x), y, **weights)
        learner = cls(
            features=problem.features,
            background=cls.draw_background(problem, seed),
            regressor=regressor,
            family=family,
            intercept=problem.intercept,
            scale=problem.scale,
        )
        margin = learner.margin(problem.x)
        _note_loss(_last_step(regressor)[1], family, notes)
        if family.link == "log" and (zeros := int(np.isclose(margin, np.log(LEAST_RATE)).sum())):
            notes.add(
                "zero_rates",
                f"{name_of(regressor)} predicts a rate of 0 for {count(zeros, 'training row')}, "
                "as it will for rows like them, whatever their offset. Make it smoother, as with "
                "larger leaves.",
            )
        return learner, margin

    def margin(self, x: np.ndarray) -> np.ndarray:
        mean = np.ravel(self.regressor.predict(_inputs(self.features, x))).astype(float)
        if self.family.link == "identity":
            return (mean - self.intercept) / self.scale
        if self.family.is_chance:
            return self.family.link_function(mean.clip(LEAST_RATE, 1 - LEAST_RATE)) - self.intercept
        if (mean < 0).any():
            raise InputError(
                f"{name_of(self.regressor)} predicts a negative rate, as low as {mean.min():.3g}, "
                f"which the family {self.family.name} can't have. Use a regressor with a log link, "
                'such as HistGradientBoostingRegressor(loss="poisson"), or one that averages.'
            )
        return np.log(np.maximum(mean / np.exp(self.intercept), LEAST_RATE))


def name_of(regressor: Any) -> str:
    return type(_last_step(regressor)[1]).__name__


def configured(regressor: Any, params: dict[str, Any]) -> Any:
    """A copy with these settings, if it can stand for an offset."""
    from sklearn.base import clone, is_regressor
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(regressor, type):
        raise InputError(f"Give the learner as {regressor.__name__}(), not as a class.")
    if not hasattr(regressor, "__sklearn_tags__") or not is_regressor(regressor):
        raise InputError(
            "A learner must be a name, such as lightgbm, or a scikit-learn regressor, not "
            f"{type(regressor).__name__}. A classifier can't take an offset on the log-odds."
        )
    if not has_fit_parameter(_last_step(regressor)[1], "sample_weight"):
        raise InputError(
            f"{name_of(regressor)}'s fit takes no sample_weight, which is how offsets, exposure "
            "and weights reach a learner of your own."
        )
    return clone(regressor).set_params(**params)


def is_constrained(regressor: Any) -> bool:
    settings = _last_step(regressor)[1].get_params()
    return any(settings.get(key) is not None for key in ("monotonic_cst", "monotone_constraints"))


def _last_step(regressor: Any) -> tuple[str, Any]:
    """What a Pipeline ends in, and the prefix that routes arguments there."""
    if not hasattr(regressor, "steps"):
        return "", regressor
    name, step = regressor.steps[-1]
    prefix, last = _last_step(step)
    return f"{name}__{prefix}", last


def _seeded(regressor: Any, seed: int) -> Any:
    from sklearn.base import clone

    unset = [key for key, value in regressor.get_params().items() if value is None]
    return clone(regressor).set_params(**{k: seed for k in unset if k.endswith("random_state")})


def _inputs(features: list[Feature], x: np.ndarray) -> np.ndarray:
    """The GLM's columns with no intercept, and with numbers in their own units."""
    design = Design(features)
    blocks = []
    for feature, values in zip(features, x.T, strict=True):
        basis = feature.basis(values)
        dense = basis.toarray() if sparse.issparse(basis) else basis
        blocks.append((dense + feature.centre) * feature.units)
    blocks += [term.basis(x).toarray() * term.units for term in design.interactions]
    return np.hstack(blocks)


def _note_loss(regressor: Any, family: Family, notes: Notes) -> None:
    """Judged by its name and settings, since scikit-learn has no tag for a loss."""
    name = type(regressor).__name__
    settings = regressor.get_params()
    words = [name, *(settings.get(key) for key in ("loss", "criterion", "objective", "family"))]
    loss = " ".join(word for word in words if isinstance(word, str)).lower()
    power = settings.get("power", settings.get("tweedie_variance_power"))
    if any(word in loss for word in NOT_FOR_A_MEAN):
        notes.add(
            "loss_not_for_a_mean",
            f"{name}'s loss does not aim at a mean, so its predictions may not add up to totals.",
        )
    elif family.link == "log" and not (power == family.power if power else family.name in loss):
        notes.add(
            "other_loss",
            f"{name}'s loss does not look like the deviance of {family.name}. It is fitted to the "
            "rate with that family's weights, and so aims at the same mean, but less precisely.",
        )
