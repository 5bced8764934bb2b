"""Signs that a fitted model can't be trusted. Each check gives a sentence, or None."""

import numpy as np

from selective_labels.core.notes import Note, Notes
from selective_labels.offsets.families import Family
from selective_labels.offsets.observations import Observations
from selective_labels.terms.features import Feature

HARMLESS_MISS = 0.02
EXTREME_SPREADS = 4  # from the median
REVEALING_SHARE = 0.9  # of the variance in whether a row has an event
FEWEST_TO_REVEAL = 10  # rows, for each level and on each side


def leak_notes(features: list[Feature], data: Observations) -> list[Note]:
    """On features that tell the target, or whether it is zero, such as a loan's final status."""
    y = data.y
    event = 1.0 * (y != 0)
    has_both = min(event.sum(), len(y) - event.sum()) >= FEWEST_TO_REVEAL
    notes = Notes()
    for feature, x in zip(features, data.x.T, strict=True):
        # A number may tell by being zero or missing, as an amount paid does.
        cells = x.astype(np.intp) if feature.levels else (x == 0) + 2 * np.isnan(x)
        if len(y) < FEWEST_TO_REVEAL * max(len(feature.levels), 3):
            continue
        is_copy = bool(feature.levels) and np.isclose(_share_between(cells, y), 1, rtol=1e-9)
        if is_copy or (has_both and _share_between(cells, event) > REVEALING_SHARE):
            notes.add(
                "reveals_target",
                f"The feature {feature.name!r} reveals the target. Unless it is known in advance, "
                "it is a leak, and the model can't predict new rows. Leave it out with `ignore`.",
                feature.name,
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
) -> Note | None:
    """If predictions miss the total by over 2%, and by over `errors` standard errors."""
    if family.link == "identity":  # its total may be near zero, and a fit always matches it
        return None
    actual, miss = data.weight @ data.y, data.weight @ (mean - data.y)
    if actual == 0 or abs(miss) <= HARMLESS_MISS * actual:
        return None
    # A wild prediction must not widen its own allowance.
    capped = np.minimum(mean, data.y.max())
    copies = data.copies
    if abs(miss) <= errors * np.sqrt(np.sum((data.weight * (data.y - capped)) ** 2 / copies)):
        return None
    found = f"Predictions for the {rows} rows total {(actual + miss) / actual:.3g} times the actual"
    why = cause or _extreme_feature(features, data, mean, miss) or _other_cause(family, data, rows)
    return Note("missed_total", f"{found} total, which is more than sampling error. {why}")


def _extreme_feature(
    features: list[Feature], data: Observations, mean: np.ndarray, miss: float
) -> str | None:
    """The number whose outlying rows hold most of the miss, if there is one."""
    with np.errstate(invalid="ignore"):  # a prediction may have overflowed
        shares = data.weight * (mean - data.y) / miss
    suspects = []
    for feature, values in zip(features, data.x.T, strict=True):
        amounts = feature.without_codes(values)
        outlying = np.abs(amounts - feature.median) > EXTREME_SPREADS * feature.spread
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
            "`weight_by_exposure=True`, the default, under which splitting a row changes nothing."
        )
    cause = "a feature's effect is not straight on the link's scale"
    remedy = "Band or transform such a feature"
    if np.ptp(data.offset):
        cause = f"the target doesn't follow the exposure or offset in full, or {cause}"
        remedy = "See the test of the offset, and band or transform such a feature"
    balanced = "the link logit" if family.is_chance else "the family poisson"
    return (
        f"A GLM of {family} doesn't balance totals, and drifts when {cause}. {remedy}, or use "
        f"{balanced} or another learner, which do balance."
    )
