import numpy as np
import pytest

from selective_labels.special_codes import special_code_note, special_codes

DRAWS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "age": lambda rng, n: rng.integers(18, 81, n),
    "old age": lambda rng, n: rng.normal(60, 15, n).round(),
    "income": lambda rng, n: rng.lognormal(10.5, 0.9, n).round(),
    "bureau score": lambda rng, n: rng.normal(680, 60, n).clip(300, 850).round(),
    "count": lambda rng, n: rng.poisson(0.7, n),
    "long count": lambda rng, n: rng.geometric(0.05, n) - 1,
    "heavy tail": lambda rng, n: rng.pareto(1, n).round(),
    "mostly zero": lambda rng, n: rng.gamma(2, 800, n).round() * (rng.random(n) < 0.1),
    "signed steps": lambda rng, n: rng.normal(0, 3, n).round(),
    "near zero": lambda rng, n: rng.normal(8, 4, n).round(),
    "percent": lambda rng, n: rng.integers(0, 100, n),
    "deductible": lambda rng, n: rng.choice([250, 500, 1000, 25_000], n),
}


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("normal", [999999999]),
        ("normal", [-999]),
        ("age", [99]),
        ("age", [-1, 999]),
        ("age", [365243]),
        ("income", [999999]),
        ("income", [-1]),
        ("income", [999999997, 999999998, 999999999]),
        ("bureau score", [999]),
        ("count", [96, 98]),
        ("long count", [-9, -8, -7]),
    ],
)
def test_codes_are_found(column, codes):
    rng = np.random.default_rng(0)
    values = np.append(DRAWS[column](rng, 5000), [*np.repeat(codes, 50), np.nan])
    assert special_codes(values) == codes


@pytest.mark.parametrize("column", DRAWS)
def test_measurements_raise_no_alarm(column):
    rng = np.random.default_rng(0)
    draws = [DRAWS[column](rng, n).astype(float) for n in (3, 30, 300, 3000) for _ in range(50)]
    assert np.mean([bool(special_codes(values)) for values in draws]) <= 0.02


def test_the_note_names_the_column_and_the_code():
    note = special_code_note("income", np.array([10, 20, np.nan, 999999999]))
    assert "'income' holds 999999999 in 1 row, while its other values run from 10 to 20" in note
    assert special_code_note("empty", np.array([np.nan])) is None
