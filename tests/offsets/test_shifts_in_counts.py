"""Chance explains as much of a shift in a table of counts as in the cases that it counts."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_offsets

from selective_labels.files.table import Table
from selective_labels.offsets import OffsetClassifier
from selective_labels.offsets.assessment.stability import stability

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

THEN = pd.DataFrame({"home": list("aabbcc"), "bad": [0, 1] * 3, "w": [90, 10, 80, 20, 70, 30]})


def fit(rows, weight=None, **options):
    return OffsetClassifier(features="home", **options).fit(rows, rows["bad"], weight)


def test_the_p_value_is_that_of_the_single_cases():
    now = THEN.assign(w=THEN["w"] + [30, 5, 0, 0, 0, 0])
    then_each, now_each = (rows.loc[rows.index.repeat(rows["w"])] for rows in (THEN, now))
    counted = stability(fit(THEN, THEN["w"]).saved_, Table(now), now["w"].to_numpy(float))
    single = stability(fit(then_each).saved_, Table(now_each), np.ones(len(now_each)))
    assert counted["p_value"][0] == pytest.approx(single["p_value"][0])


@pytest.mark.parametrize("flags", [[], ["--target", "bad"]])
@pytest.mark.parametrize("repeats", [None, False])
def test_a_large_shift_gets_a_warning_only_if_the_weights_are_repeats(repeats, flags, tmp_path):
    fit(THEN, THEN["w"], frequency_weights=repeats).save(model := tmp_path / "m")
    THEN.assign(w=THEN["w"] * [5, 5, 1, 1, 1, 1]).to_csv(file := tmp_path / "in.csv", index=False)
    said = run_offsets("check", model, file, "--weight", "w", *flags, "--out", tmp_path / "c")
    assert ("These have shifted" in said) == (repeats is None)
