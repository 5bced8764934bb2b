"""The relativities of frequency and of severity, side by side and multiplied."""

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.offsets.diagnostics.explanations import relativities, with_fixed
from selective_labels.offsets.storage.saved_premium import PARTS, SavedPremium
from selective_labels.offsets.terms.design import Design
from selective_labels.offsets.terms.features import Feature

KEYS = ["feature", "level"]
LEARNED = {"levels", "base", "median", "spread", "has_gaps", "span", "partners"}


def combined_relativities(
    saved: SavedPremium, xs: list[np.ndarray], exposure: np.ndarray
) -> pd.DataFrame:
    """Against the frequency's base levels. A term that only one part has is 1 in the other."""
    if not all(part.model.is_one_glm for part in saved.parts):
        raise InputError("Only two plain GLMs have combined relativities. Take rates from predict.")
    often, dear = (
        with_fixed(relativities(part.model, x, exposure, notes=[]), part.options)
        .rename(columns={"relativity": name})
        .filter([*KEYS, "base", "exposure", name])
        for name, part, x in zip(PARTS, saved.parts, xs, strict=True)
    )
    apart = _shaped_apart(saved)
    dear["feature"] = [f"{name} (severity)" if name in apart else name for name in dear["feature"]]
    both = pd.concat([often, dear]).groupby(KEYS, sort=False).first().reset_index()
    both[list(PARTS)] = both[list(PARTS)].fillna(1)
    both = both.iloc[np.argsort(pd.factorize(both["feature"])[0], kind="stable")]
    # Severity has base levels of its own. Moving them moves its base rate the other way.
    at_base = both[both["base"]].groupby("feature")["severity"].first()
    both["severity"] /= both["feature"].map(at_base).fillna(1)
    both.loc[0, "severity"] *= at_base.prod()
    return both.assign(relativity=both["frequency"] * both["severity"]).reset_index(drop=True)


def _shaped_apart(saved: SavedPremium) -> set[str]:
    """Terms of one name whose levels don't mean the same in both parts."""
    often, dear = ({f.name: _shape(f) for f in part.model.features} for part in saved.parts)
    apart = {name for name in dear if name in often and dear[name] != often[name]}
    crossed = Design(saved.severity.model.features).interactions
    return apart | {pair.name for pair in crossed if apart & {pair.first.name, pair.second.name}}


def _shape(feature: Feature) -> dict[str, object]:
    return feature.model_dump(exclude=LEARNED - ({"span"} if feature.kind == "spline" else set()))
