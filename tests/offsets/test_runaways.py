"""A fit with no finite estimate says so, though its means underflow to 0."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_offsets

from selective_labels.offsets import OffsetRegressor
from selective_labels.offsets.assessment.intervals import Jackknife
from selective_labels.offsets.families import Family

pytestmark = pytest.mark.filterwarnings(
    "ignore::selective_labels.offsets.Notice", "error::RuntimeWarning"
)


@pytest.mark.parametrize("family", ["tweedie", "poisson"])
@pytest.mark.parametrize("size", [20, 60])
def test_one_claim_at_the_end_of_a_number_gets_the_notice(size, family):
    X, y = pd.DataFrame({"x": range(size)}), [0] * (size - 1) + [1000.0]
    model = OffsetRegressor(family=family).fit(X, y)
    assert any("no finite estimate: 'x'" in note for note in model.notes_)
    assert model.predict(X) == pytest.approx(y, abs=0.01)


def test_the_exposure_is_not_tested_on_top_of_such_a_fit(tmp_path):
    x = np.arange(100)
    rows = pd.DataFrame({"x": x, "e": 0.3 + x % 7 / 10, "k": 1 * (x >= 97)})
    rows.assign(paid=rows["k"] * (400 + x)).to_csv(file := tmp_path / "in.csv", index=False)
    flags = "--target paid --claims k --exposure e --splines x"
    assert "no finite estimate" in run_offsets("fit", file, *flags.split(), "--out", tmp_path / "m")
    assert pd.read_csv(tmp_path / "m/offset_test.csv")["coefficient"].isna().tolist() == [True]


def test_a_measure_too_vast_to_square_has_no_limits():
    assert np.isnan(Jackknife(-1e200, np.array([-1e200, 0, 1]), np.ones(3)).interval()).all()


def test_a_mean_that_overflows_has_an_infinite_deviance():
    gamma = Family.named("gamma")
    assert gamma.deviance(np.ones(2), gamma.mean(np.array([0, 1000]))).tolist() == [0, np.inf]
