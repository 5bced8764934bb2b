"""A target's distribution, and the link on whose scale offsets add."""

from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np

from selective_labels.core.storable import Storable

FamilyName = Literal["gaussian", "poisson", "gamma", "tweedie", "binary", "binomial"]
Link = Literal["identity", "log", "logit", "cloglog"]
FAMILY_OF_METRIC: dict[str, FamilyName] = {
    "rmse": "gaussian",
    "poisson_deviance": "poisson",
    "gamma_deviance": "gamma",
    "tweedie_deviance": "tweedie",
    "log_loss": "binary",
}
WIDEST = 35.0  # a margin whose chance rounds to 1
_EDGE = 1e-15
_LEAST_MEAN = 1e-100  # a runaway fit can underflow to 0, which has no negative power


class Family(Storable):
    name: FamilyName
    link: Link
    power: float  # variance is proportional to mean ** power; unused for a chance

    @classmethod
    def named(cls, name: FamilyName, power: float | None = None, link: Link = "logit") -> "Family":
        if name in ("binary", "binomial"):
            return cls(name=name, link=link, power=1)
        powers = {"gaussian": 0, "poisson": 1, "gamma": 2, "tweedie": power or 1.5}
        return cls(name=name, link="identity" if name == "gaussian" else "log", power=powers[name])

    def __str__(self) -> str:
        power = f" (power {self.power:g})" if self.name == "tweedie" else ""
        return f"{self.name}{power} with the {self.link} link"

    @property
    def fixed_dispersion(self) -> bool:
        return self.name == "poisson" or self.is_chance

    @property
    def is_chance(self) -> bool:
        """Whether its mean is a probability. A binomial's rows are held as shares of trials."""
        return self.name in ("binary", "binomial")

    @property
    def has_points(self) -> bool:
        """Whether a GLM of it is a scorecard."""
        return self.name == "binary" and self.link == "logit"

    def mean(self, margin: np.ndarray) -> np.ndarray:
        """From the link's scale to the target's."""
        if self.link == "cloglog":
            return -np.expm1(-np.exp(np.minimum(margin, 50)))
        if self.link == "identity":
            return margin
        with np.errstate(over="ignore"):  # a price of inf is refused, and a measure shows it
            return np.exp(margin) if self.link == "log" else 1 / (1 + np.exp(-margin))

    def link_function(self, mean: np.ndarray) -> np.ndarray:
        """From the target's scale to the link's, where a prediction is called a margin."""
        if self.link == "cloglog":
            return np.log(-np.log1p(-mean))
        if self.link == "identity":
            return mean
        if self.link == "log":
            return np.log(mean)
        with np.errstate(divide="ignore"):
            return np.log(mean) - np.log1p(-mean)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        if self.is_chance:
            return np.maximum(mean * (1 - mean), _EDGE)
        return np.maximum(mean, _LEAST_MEAN) ** self.power

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Each row's deviance."""
        if self.name == "gaussian":
            return (y - mean) ** 2
        if self.is_chance:
            mean = np.clip(mean, _EDGE, 1 - _EDGE)
            return 2 * (_y_log_ratio(y, mean) + _y_log_ratio(1 - y, 1 - mean))
        mean = np.maximum(mean, _LEAST_MEAN)
        if self.name == "poisson":
            return 2 * (_y_log_ratio(y, mean) - y + mean)
        if self.name == "gamma":
            with np.errstate(divide="ignore"):  # where the mean has overflowed
                return 2 * (y / mean - np.log(y / mean) - 1)
        a, b = 1 - self.power, 2 - self.power
        return 2 * (y**b / (a * b) - y * mean**a / a + mean**b / b)

    def derivatives(self, y: np.ndarray, margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gradient and expected curvature of half the deviance, with respect to the margin."""
        mean = self.mean(margin)
        if self.link == "cloglog":
            hazard = np.exp(np.clip(margin, -50, 50))
            ratio = hazard / -np.expm1(-hazard)
            return (mean - y) * ratio, ratio * hazard * np.exp(-hazard)
        if self.link == "log":
            mean = np.maximum(mean, _LEAST_MEAN)
            ratio = mean ** (1 - self.power)
            return (mean - y) * ratio, mean * ratio
        return mean - y, self.variance(mean)

    def best_intercept(self, y: np.ndarray, offset: np.ndarray, weight: np.ndarray) -> float:
        """The constant that, added to `offset`, gives the least deviance."""
        if self.link == "log":
            return _log_ratio(y, offset, weight, self.power)
        if self.link == "cloglog":
            ends = -offset.max() - WIDEST, -offset.min() + WIDEST
            return _root(lambda shift: weight @ self.derivatives(y, offset + shift)[0], *ends)
        return self.balancing_intercept(y, offset, weight)

    def balancing_intercept(self, y: np.ndarray, offset: np.ndarray, weight: np.ndarray) -> float:
        """The constant that, added to `offset`, makes predictions add up to the actual total."""
        if self.link == "identity":
            return float(np.average(y - offset, weights=weight))
        if self.link == "log":
            return _log_ratio(y, offset, weight, power=1)
        total = weight @ y
        low, high = -WIDEST, WIDEST
        if 0 < (mean := total / weight.sum()) < 1:  # some rows lie on each side of their mean
            low = high = float(self.link_function(mean))
        ends = low - offset.max(), high - offset.min()
        return _root(lambda shift: weight @ self.mean(offset + shift) - total, *ends)


def _y_log_ratio(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """y·ln(y / mean), which is 0 where y is. SciPy's xlogy takes several times as long."""
    return y * np.log(np.maximum(y / mean, np.finfo(float).tiny))


def _log_ratio(y: np.ndarray, offset: np.ndarray, weight: np.ndarray, power: float) -> float:
    top = offset.max()
    scale = np.exp(offset - top)
    weight = weight * scale ** (1 - power)
    return float(np.log(max(weight @ y / (weight @ scale), 1e-100)) - top)


def _root(rising: Callable[[float], float], low: float, high: float) -> float:
    """Or else the end that is nearer to it."""
    from scipy.optimize import brentq

    rising = cache(rising)  # brentq tries the ends again
    if low == high or rising(low) >= 0:
        return float(low)
    return float(high if rising(high) <= 0 else brentq(rising, low, high))


def suggested_family(y: np.ndarray, has_exposure: bool) -> tuple[FamilyName, str]:
    """A family for a numeric target, and the reason. Exposure rules out the identity link."""
    positive = y[y > 0]
    if y.min() < 0 and not has_exposure:
        return "gaussian", "the target has negative values"
    if np.all(y == np.round(y)) and (len(positive) == 0 or np.median(positive) <= 100):
        return "poisson", "the target holds counts"
    skewed = np.mean((y - y.mean()) ** 3) > y.std() ** 3
    if y.min() <= 0 and (skewed or has_exposure):
        return "tweedie", "the target holds amounts, some of them zero"
    if skewed or has_exposure:
        return "gamma", "the target holds positive amounts"
    return "gaussian", "the target is continuous and not very skewed"
