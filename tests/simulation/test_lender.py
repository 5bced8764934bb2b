import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app

LENT = ["approved", "conditional"]


@pytest.fixture(scope="module")
def loans():
    return sl.simulate(extract="lender")


@pytest.fixture(scope="module")
def decided(loans):
    return loans[loans["decision"].isin([*LENT, "declined"])]


def test_codes_mean_what_they_say(loans, decided):
    assert (len(decided), decided["officer"].nunique()) == (60_000, 30)
    assert loans["decision"].nunique() == 5
    assert (loans["defaulted"].notna() == loans["decision"].isin(LENT)).all()
    assert ((loans["debt_to_income"] > 0.6) == (loans["decision"] == "policy_decline")).all()


def test_only_young_loans_hide_a_default(loans):
    hidden = loans.query("defaulted == 0 and would_default == 1")
    assert 90 < (loans["date"].max() - hidden["date"].min()).days < 180


def test_pd_is_calibrated_and_beats_the_bureau(loans):
    scored = loans.dropna(subset="pd")
    truth = scored["would_default"]
    assert 0 < len(loans) - len(scored) < 0.01 * len(loans)
    assert scored["pd"].mean() == pytest.approx(truth.mean(), abs=0.005)
    assert roc_auc_score(truth, scored["pd"]) > roc_auc_score(truth, -scored["bureau_score"]) > 0.6


def test_pd_truly_beats_the_officers(decided):
    lent = decided[decided["decision"].isin(LENT)]
    by_model = decided.sort_values("pd").head(len(lent))
    assert by_model["would_default"].sum() < 0.9 * lent["would_default"].sum()


def test_the_command_writes_the_same_extract(tmp_path):
    path = tmp_path / "loans.csv"
    flags = ["--extract", "lender", "--set", "cases_per_judge=50", "--out", str(path)]
    assert CliRunner().invoke(app, ["simulate", *flags]).exit_code == 0
    expected = sl.simulate(extract="lender", cases_per_judge=50)
    written = pd.read_csv(path, parse_dates=["date"])
    assert len(written) == 30 * 54
    pd.testing.assert_frame_equal(written, expected, check_dtype=False)


def test_a_rule_is_named_as_no_officer_in_a_lenders_extract():
    loans = sl.simulate(extract="lender", cases_per_judge=50, rule_cutoffs=[0.5], rule_band=0.2)
    assert loans["officer"].mode().item() == "SYSTEM"
    assert "U00" not in set(loans["officer"])
