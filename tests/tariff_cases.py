"""GLMs with every kind of term, and policies that training gives no ground for."""

from functools import cache

import numpy as np
import pandas as pd
from helpers import estimator, target_of
from tariff_world import PAIRS, TERMS, policies

from selective_labels.offsets import FrequencySeverity

X, MARGIN = policies()
X = X.assign(rule=1 + X.index % 7 / 10, miles=X["miles"].mask(X.index % 9 == 0))
UNEXPOSED = TERMS | {"exposure": None, "ignore": "years"}
UNEXPOSED["caps"] = {name: cap for name, cap in TERMS["caps"].items() if name != "years"}
ADDITIVE = UNEXPOSED | {"fixed": None}
TWICE = {"features": [name for name in X if name not in ("years", "bonus", "rule")]}
LEARNED = {
    "features": ["age", "sex", "car", "miles", "area", "power"],
    "bands": {"age": "auto", "car": "auto", "miles": "auto"},
    "merge": {"area": {"outer": ["low", "high", None]}},
    "categorical": "power",
    "min_level_share": 0.05,
    "interactions": [["age", "area"]],
}
SINGLE = {
    "poisson": ("poisson", TERMS | {"interactions": PAIRS, "offset": "rule"}),
    "cloglog": ("cloglog", TERMS | {"interactions": PAIRS[:2]}),
    "logit": ("logit", UNEXPOSED | {"interactions": PAIRS, "offset": "rule"}),
    "gaussian": ("gaussian", ADDITIVE | {"stage_one_score": "rule"}),
    "two stages": ("gamma", TERMS | {"stage_one_features": ["age"], "stage_one_score": "rule"}),
    "both stages": ("poisson", TERMS | TWICE | {"stage_one_features": ["age", "sex", "car"]}),
    "learned": ("logit", LEARNED),
    "coded": ("logit", UNEXPOSED | {"interactions": PAIRS, "codes": {"miles": [-9, -8]}}),
}
SEVERITIES = {
    "premium learned": LEARNED | {"merge": {"area": {"inner": ["mid", "high"]}}},
    "premium coded": {"features": ["age", "car", "miles"], "splines": "car"},
    "premium": {
        "features": ["age", "sex", "car"],
        "bands": {"age": [25, 50]},
        "splines": TERMS["splines"],
        "base_levels": {"age": 20, "sex": "F"},
        "interactions": [["car", "sex"]],
    },
    "premium shaped apart": {
        "features": ["age", "sex", "car", "miles", "bonus"],
        "bands": {"age": [25, 40], "miles": [10]},
        "splines": "car",
        "interactions": [["age", "sex"]],
    },
}
MODELS = [*SINGLE, *SEVERITIES]
# Text that spreadsheets and SQL are apt to take for something else.
ODD_LEVELS = [
    *("01", "1", "1.10", "1.1", "TRUE", "1-2", "MAR1", "1e5", "10%", "0,5", "12345678901234567"),
    *("=x", "'=x", "@a", "-x", "NA", "O'Neil", 'say "hi"', "a;b", "a\\", "{0}", "Île de Ré"),
    "x'); DROP TABLE t; --",
]
ODD_NAME = '=it\'s "odd"; {}'


def coded(rows):
    """With special codes among the ages, and two rare levels of power."""
    kind = rows.index % 20
    age = rows["age"].mask(kind == 13, -1).mask(kind == 14, 999)
    return rows.assign(
        age=age, power=rows["power"].mask(rows.index % 25 == 10, 10 + rows.index % 2)
    )


def with_more_codes(rows):
    """In a capped number, a logarithm and a spline too."""
    kind = rows.index % 20
    return coded(rows).assign(
        miles=rows["miles"].mask(kind == 3, -9),
        density=rows["density"].mask(kind == 15, -1),
        car=rows["car"].mask(kind == 16, 999999999),
    )


@cache
def fitted(name):
    rows = coded(X) if "learned" in name else with_more_codes(X) if "coded" in name else X
    if name in SINGLE:
        family, options = SINGLE[name]
        return estimator(family, **options).fit(rows, target_of(family, MARGIN))
    claims = target_of("poisson", MARGIN)
    often = LEARNED if "learned" in name else TERMS | {"interactions": PAIRS}
    amounts = claims * target_of("gamma", 5 + MARGIN / 2)
    parts = (
        estimator("poisson", **often),
        estimator("gamma", **SEVERITIES[name]),
    )
    return FrequencySeverity(*parts, claims="n").fit(rows.assign(n=claims), amounts)


def unfamiliar():
    """Beyond every range and on every edge, with a gap in each feature, and unseen levels."""
    new = X.head(80).assign(car=np.linspace(-5, 25, 80), age=np.arange(10, 90))
    for place, column in enumerate(["age", "sex", "density", "car", "area", "power"]):
        new[column] = new[column].mask(new.index % 11 == place)
    new.loc[7, "sex"], new.loc[8, "power"], new.loc[9, "sex"] = "X", 2, " m "
    return coded(new)


def oddly_named():
    """A model in which every odd level has a price of its own, and its rows."""
    rows = pd.DataFrame(
        {ODD_NAME: ODD_LEVELS * 4, "01": np.repeat([0.5, 1.5], 2 * len(ODD_LEVELS))}
    )
    y = np.tile(np.arange(len(ODD_LEVELS)) + 1.0, 4) * rows["01"]
    return estimator("gamma", categorical=list(rows)).fit(rows, y), rows
