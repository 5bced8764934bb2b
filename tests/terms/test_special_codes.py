import numpy as np
import pytest

from selective_labels.terms.special_codes import codes_among, special_code_note, special_codes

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
    "grade": lambda rng, n: rng.integers(0, 9, n),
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
        ("grade", [-7]),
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


def bureau_file(rng, size=5000):
    columns = {name: draw(rng, size).astype(float) for name, draw in DRAWS.items()}
    return columns | {
        "change": rng.normal(0, 20, size).round(),
        "shift": rng.uniform(-50, 50, size),
    }


def test_a_code_on_the_same_rows_is_found_in_every_column():
    columns = bureau_file(np.random.default_rng(0))
    for values in columns.values():
        values[:250] = -9
    assert special_codes(columns["change"]) == []
    assert codes_among(columns, {}) == {name: [-9] for name in columns}


def test_a_code_in_one_column_makes_none_of_the_same_value_in_another():
    columns = bureau_file(np.random.default_rng(0))
    columns["age"][:250] = -9
    columns["change"][:250:2] = -9
    columns["always"] = np.full(5000, -9.0)
    assert {name for name, codes in codes_among(columns, {}).items() if codes} == {"age"}


def test_declared_codes_replace_those_found_and_show_others():
    columns = bureau_file(np.random.default_rng(0))
    columns = {name: columns[name] for name in ("change", "shift", "age")}
    for values in columns.values():
        values[:250] = -9
    found = codes_among(columns, {"shift": [-9], "age": []})
    assert found == {"change": [-9], "shift": [-9], "age": []}


def test_the_note_names_the_column_and_the_code():
    note = special_code_note("income", np.array([10, 20, np.nan, 999999999]))
    assert "'income' holds 999999999 in 1 row, while its other values run from 10 to 20" in note
    assert special_code_note("empty", np.array([np.nan])) is None
