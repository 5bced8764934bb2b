"""Points measure the log-odds, add up exactly, and give reasons."""

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, target_of
from tariff_world import amount, policies

import selective_labels as sl

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, MARGIN = policies()
Y = target_of("logit", MARGIN)
BANDED = {"features": ["age", "sex", "area"], "bands": {"age": [25, 50]}}


def as_text(table):
    return table.astype(object).map(lambda v: "" if pd.isna(v) else str(v)).to_dict("records")


@pytest.mark.parametrize("scale", [{}, {"points": 200, "odds": 0.5, "double_every": 40}])
def test_points_are_the_log_odds_of_success_on_the_scale_asked_for(scale):
    model = estimator("logit", **BANDED).fit(X, Y)
    card, rows = model.scorecard(**scale), X.head(50)
    pd.testing.assert_frame_equal(card.drop(columns="points"), model.tariff())
    scores = [
        sum(int(rule["points"]) * amount(rule, row) for rule in as_text(card))
        for row in rows.to_dict("records")
    ]
    points, odds, step = ({"points": 600, "odds": 50, "double_every": 20} | scale).values()
    success, failure = model.predict_proba(rows).T
    exact = points + step * np.log2(success / failure / odds)
    assert np.abs(scores - exact).max() <= 4 * 0.5  # four rows apply, and each is rounded


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (estimator("cloglog", **BANDED), {}, "not the cloglog link"),
        (estimator("poisson", **BANDED), {}, "not the log link"),
        (estimator("logit", "lightgbm", **BANDED), {}, "lightgbm has no table"),
        (estimator("logit", **BANDED), {"odds": 0}, "`odds` must be a positive number"),
        (estimator("logit", **BANDED), {"points": "600"}, "`points` must be a number"),
    ],
)
def test_what_has_no_scorecard_says_why(model, scale, message):
    with pytest.raises(sl.InputError, match=message):
        model.fit(X, Y).scorecard(**scale)
