"""A small portfolio, and a term of every kind to fit on it."""

import math
from itertools import product

import numpy as np
import pandas as pd

BONUS = {1: 1.0, 2: 0.9, 3: 0.75}
KNOTS = [3, 6, 12]
TERMS = {
    "exposure": "years",
    "categorical": ["power"],
    "caps": {"power": [None, 6], "miles": [2, 30], "years": [None, 1], "bonus": [None, 3]},
    "bands": {"age": [25, 50]},
    "logs": ["density"],
    "splines": {"car": KNOTS},
    "ranks": {"area": ["low", "mid", "high"]},
    "fixed": {"bonus": BONUS},
}
PAIRS = [["age", "sex"], ["sex", "miles"], ["density", "area"], ["car", "sex"]]


def policies(size=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, size),
            "sex": rng.choice(["F", "M"], size, p=[0.4, 0.6]),
            "power": rng.integers(4, 9, size),
            "miles": rng.uniform(0, 40, size).round(1),
            "density": rng.lognormal(5, 1, size).round(),
            "car": rng.uniform(0, 20, size).round(1),
            "area": rng.choice(["low", "mid", "high"], size),
            "bonus": rng.integers(1, 5, size),
            "years": rng.uniform(0.2, 1.2, size).round(2),
        }
    )
    young_men = (X["age"] < 25) & (X["sex"] == "M")
    margin = 0.5 * np.sin(X["car"] / 4) + 0.1 * np.log(X["density"]) + young_men - 0.5
    return X, (margin + np.log(X["years"])).to_numpy()


def rules_of(table):
    """A tariff's rows, with every cell as text. Each also lists the codes of its features."""
    rules = table.astype(object).map(lambda v: "" if pd.isna(v) else str(v)).to_dict("records")
    codes = [r for r in rules if r["kind"] == "code" and r["role"] == "fitted"]
    for rule, side in product(rules, ["", "other_"]):
        own = [code for code in codes if code["feature"] == rule.get(f"{side}feature")]
        own = [code for code in own if code.get("part") in (rule.get("part"), "")]
        rule[f"{side}codes"] = [float(code["start"]) for code in own]
    return rules


def amount(rule, policy, side=""):
    """As docs/tasks/tariffs.md tells a spreadsheet's user."""
    kind, value = rule.get(f"{side}kind"), policy.get(rule.get(f"{side}feature"))
    if not kind or kind == "base":
        return 1
    if kind == "missing" or pd.isna(value):
        return kind == "missing" and pd.isna(value)
    if isinstance(value, str):
        return value == rule[f"{side}level"]
    if kind == "code" or value in rule.get(f"{side}codes", []):
        return kind == "code" and value == float(rule[f"{side}start"])
    value = max(value, float(rule[f"{side}floor"] or "-inf"))
    value = min(value, float(rule[f"{side}cap"] or "inf"))
    start, end = float(rule[f"{side}start"] or "-inf"), float(rule[f"{side}end"] or "inf")
    return {
        "level": lambda: value == float(rule[f"{side}level"]),
        "band": lambda: start <= value < end,
        "number": lambda: value,
        "log": lambda: math.log(value),
        "spline": lambda: start <= value < end and (value - start) ** float(rule[f"{side}power"]),
    }[kind]()
