"""Signs that a fitted model can't be trusted. Each check gives a sentence, or None."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.problem import copies_of, is_whole
from selective_labels.offsets.observations import Observations
from selective_labels.terms.features import Feature

HARMLESS_DISPERSION = 1.2  # 95% limits still cover 93%
DISPERSION_LEVEL = 0.025
HARMLESS_MISS = 0.02
EXTREME_SPREADS = 4  # from the median
REVEALING_SHARE = 0.9  # of the variance in whether a row has an event
FEWEST_TO_REVEAL = 10  # rows, for each level and on each side


def overdispersion_note(
    data: Observations, mean: np.ndarray, parameters: int, option: str
) -> str | None:
    """`option` is the one that holds the GLM's settings."""
    dispersion, p_value = _dispersion_test(data, mean, parameters)
    if dispersion <= HARMLESS_DISPERSION or p_value >= DISPERSION_LEVEL:
        return None
    return (
        f"The counts are overdispersed: they vary about {dispersion:.1f} times as much as the "
        "family poisson allows, so the GLM's standard errors and limits are too narrow. To widen "
        f'them, give `{option}={{"standard_errors": "quasi"}}`, or robust where there are many '
        "rows."
    )


def _dispersion_test(data: Observations, mean: np.ndarray, parameters: int) -> tuple[float, float]:
    """Variance as a multiple of the mean, and the p-value for 1 unless that multiple is harmless.

    Under Poisson, (y − μ)² − y has mean 0, variance 2μ² and third cumulant 8μ³ + 4μ². Dividing by
    1 + μ gives Pearson's statistic for large counts and Dean and Lawless's for rare ones, where
    one claim on a short exposure would swamp Pearson's.
    """
    y, times = data.y, data.weight
    if not is_whole(y) or (not is_whole(times) and is_whole(y * times)):
        y, mean, times = y * times, mean * times, np.ones(len(y))  # rates, weighted by exposure
    copies = times if _is_tally(y, mean, times) else np.ones(len(y))
    share, fitted = mean / (1 + mean), parameters / copies.sum()
    if fitted >= 1:
        return 1, 1
    expected = times @ share
    # Each parameter takes up one row's worth of the spread.
    excess = times @ (((y - mean) ** 2 - y) / (1 + mean)) + fitted * expected
    if (dispersion := 1 + excess / (expected * (1 - fitted))) <= HARMLESS_DISPERSION:
        return dispersion, 1
    each = times / copies * share
    variance = copies @ (2 * each**2)
    third = copies @ (each**2 * times / copies * (8 * mean + 4) / (1 + mean))
    # A chi-square with the same three moments, since a few large terms skew the sum.
    freedom = 8 * variance * (variance / third) ** 2
    p_value = chdtrc(freedom, max(freedom + excess * np.sqrt(2 * freedom / variance), 0))
    return dispersion, p_value


def _is_tally(y: np.ndarray, mean: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the rows list each outcome of a cell once, with how often it happened."""
    if weight.max() == 1 or not is_whole(weight):
        return False
    rows = pd.DataFrame({"mean": mean, "y": y})
    return rows["mean"].duplicated().mean() > 1 / 3 and not rows.duplicated().any()


def leak_notes(features: list[Feature], data: Observations) -> list[str]:
    """On features that tell the target, or whether it is zero, such as a loan's final status."""
    y = data.y
    event = 1.0 * (y != 0)
    has_both = min(event.sum(), len(y) - event.sum()) >= FEWEST_TO_REVEAL
    notes = []
    for feature, x in zip(features, data.x.T, strict=True):
        # A number may tell by being zero or missing, as an amount paid does.
        cells = x.astype(np.intp) if feature.levels else (x == 0) + 2 * np.isnan(x)
        if len(y) < FEWEST_TO_REVEAL * max(len(feature.levels), 3):
            continue
        is_copy = bool(feature.levels) and np.isclose(_share_between(cells, y), 1, rtol=1e-9)
        if is_copy or (has_both and _share_between(cells, event) > REVEALING_SHARE):
            notes.append(
                f"The feature {feature.name!r} reveals the target. Unless it is known in advance, "
                "it is a leak, and the model can't predict new rows. Leave it out with `ignore`."
            )
    return notes


def _share_between(cells: np.ndarray, values: np.ndarray) -> float:
    """The share of the values' variance that their cells explain."""
    centred = values - values.mean()
    between = np.sum(np.bincount(cells, centred) ** 2 / np.maximum(np.bincount(cells), 1))
    return between / (centred @ centred) if np.ptp(values) else 0


def total_note(
    family: Family,
    features: list[Feature],
    data: Observations,
    mean: np.ndarray,
    rows: str = "training",
    errors: float = 2,
    cause: str | None = None,
) -> str | None:
    """If predictions miss the total by over 2%, and by over `errors` standard errors."""
    if family.link == "identity":  # its total may be near zero, and a fit always matches it
        return None
    actual, miss = data.weight @ data.y, data.weight @ (mean - data.y)
    if actual == 0 or abs(miss) <= HARMLESS_MISS * actual:
        return None
    # A wild prediction must not widen its own allowance.
    capped = np.minimum(mean, data.y.max())
    copies = copies_of(family, data.y, data.weight)
    if abs(miss) <= errors * np.sqrt(np.sum((data.weight * (data.y - capped)) ** 2 / copies)):
        return None
    found = f"Predictions for the {rows} rows total {(actual + miss) / actual:.3g} times the actual"
    return f"{found} total, which is more than sampling error. " + (
        cause or _extreme_feature(features, data, mean, miss) or _other_cause(family, data, rows)
    )


def _extreme_feature(
    features: list[Feature], data: Observations, mean: np.ndarray, miss: float
) -> str | None:
    """The number whose outlying rows hold most of the miss, if there is one."""
    shares = data.weight * (mean - data.y) / miss
    suspects = []
    for feature, values in zip(features, data.x.T, strict=True):
        outlying = np.abs(values - feature.median) > EXTREME_SPREADS * feature.spread
        if feature.kind == "number" and (share := shares[outlying].sum()) > 0.5:
            suspects.append((share, feature, values[outlying][np.argmax(shares[outlying])]))
    if not suspects:
        return None
    _, feature, value = max(suspects, key=lambda suspect: suspect[0])
    return (
        f"The cause is extreme values of {feature.name!r}, such as {value:g} beside a median of "
        f"{feature.median:g}, whose effect the link makes exponential. Cap that feature, take its "
        "logarithm or band it."
    )


def _other_cause(family: Family, data: Observations, rows: str) -> str:
    if rows != "training":
        return "Check whether they differ from the other rows, or hold rare levels or long tails."
    if family.name in ("tweedie", "gamma") and data.precision is None and np.ptp(data.exposure):
        return (
            f"A GLM of {family} doesn't balance totals, and drifts when short exposures claim more "
            "than their share, as when a policy's row ends at a claim. Give "
            "`weight_by_exposure=True`, under which splitting a row changes nothing. If a miss "
            "remains, band or transform a feature whose effect is not straight."
        )
    cause = "a feature's effect is not straight on the link's scale"
    remedy = "Band or transform such a feature"
    if np.ptp(data.offset):
        cause = f"the target doesn't follow the exposure or offset in full, or {cause}"
        remedy = "See the test of the offset, and band or transform such a feature"
    balanced = "the link logit" if family.name == "binary" else "the family poisson"
    return (
        f"A GLM of {family} doesn't balance totals, and drifts when {cause}. {remedy}, or use "
        f"{balanced} or another learner, which do balance."
    )
