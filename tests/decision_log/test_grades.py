"""An incumbent that is a grade."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, prepared

import selective_labels as sl

RULE = {"decision_maker": None, "incumbent": "grade"}
SCALES = [
    [f"{letter}{number}" for letter in "ABCDEFG" for number in range(1, 6)],
    ["AAA", "AA+", "AA", "AA-", "A+", "A", "BBB", "BB+", "B", "CCC"],
    ["Aaa", "Aa1", "Aa2", "A1", "Baa1", "Baa3", "Ba1", "B2"],
    [f"Tier {number}" for number in range(12, 0, -1)],
]


def graded(scale):
    """The first grade is the safest."""
    rng = np.random.default_rng(0)
    rank, x = rng.integers(len(scale), size=4000), rng.normal(size=4000)
    accepted = rank < 0.7 * len(scale)
    failed = np.where(accepted, rng.normal(size=4000) + x + rank / len(scale) > 2, np.nan)
    columns = {"rank": rank, "x": x, "accepted": accepted, "failed": failed}
    return pd.DataFrame(columns | {"grade": np.array(scale)[rank]})


@pytest.mark.parametrize("scale", SCALES)
def test_grades_give_the_results_of_their_ranks(scale):
    log = graded(scale)
    found, expected = (evaluate(log, **RULE | {"incumbent": c}).overlay for c in ("grade", "rank"))
    assert found.pop("incumbent_cutoff").tolist() == [
        scale[int(rank)] for rank in expected.pop("incumbent_cutoff")
    ]
    pd.testing.assert_frame_equal(found, expected)


def test_words_need_an_order_of_their_own():
    log = graded(scale := ["superb", "good", "middling", "poor"])
    with pytest.raises(sl.InputError, match="ordered categorical"):
        prepared(log, **RULE)
    log["grade"] = pd.Categorical(log["grade"], scale[::-1], ordered=True)
    assert np.array_equal(prepared(log, **RULE).incumbent.score.risk, log["rank"] - 3)


@pytest.mark.parametrize("scale", [["L", "M", "H"], ["G", "A", "R"], ["A1", "A2", "B1", "NR"]])
def test_letters_that_are_no_scale_are_refused_by_name(scale):
    with pytest.raises(sl.InputError, match=f"natural order.*'{scale[-1]}'"):
        prepared(graded(scale), **RULE)
