"""What no log can show is asked, and nothing is proven until it is answered."""

import numpy as np
import pandas as pd
import pytest
from helpers import HONEST, run, status
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from stated_rules import words

import selective_labels as sl
from selective_labels.audit import assumptions
from selective_labels.core.notes import Notice

ROLES = {"decision": "accepted", "outcome": "failed", "score": "pd", "incumbent": "card"}
MONEY = {"earns": 1, "costs": 8}
START = pd.Timestamp("2022-01-01")


def book(seed=0, size=12_000, lag=0, fall=0.0, later_cutoff=0.6):
    """Three years under a rule. `pd` truly adds to `card`. A failure takes up to `lag` days."""
    rng = np.random.default_rng(seed)
    day, (card, rest) = rng.integers(1095, size=size), rng.normal(size=(2, size))
    risk = expit(-2.3 + 0.6 * card + 0.9 * rest - fall * day / 1095)
    accepted = card < np.where(day < 900, 0.6, later_cutoff)
    seen = (rng.random(size) < risk) & (rng.uniform(0, lag, size) < 1095 - day)
    columns = {"date": START + pd.to_timedelta(day, "D"), "card": card, "pd": risk}
    return pd.DataFrame(columns | {"accepted": accepted, "failed": np.where(accepted, seen, None)})


def customers(loans=4):
    """Each one's loans share an outcome, while their scores differ a little."""
    log = book(size=3000).drop(columns="date")
    log = log.assign(customer=np.random.default_rng(1).permutation(len(log)) + 10_000)
    log = log.loc[log.index.repeat(loans)].reset_index(drop=True)
    return log.assign(pd=log["pd"] * np.random.default_rng(2).lognormal(0, 0.05, len(log)))


def audit(log, **options):
    return sl.evaluate(log, **ROLES | {"methods": "lower_bound", "odds_ratios": [2]} | options)


def awaiting(log, **options):
    return audit(log, **{"assume": HONEST} | options).recommendation["awaiting"].item()


def test_an_open_question_keeps_the_rule_and_the_figures_but_not_the_proof():
    log = book().drop(columns="date")
    asked, answered = audit(log, **MONEY), audit(log, **MONEY, assume=HONEST)
    row, proven = asked.recommendation.iloc[0], answered.recommendation.iloc[0]
    assert (row["action"], row["awaiting"]) == ("unconfirmed", "out_of_sample, unsampled")
    assert (row["policy"], row["cutoff"]) == (proven["action"], proven["cutoff"])
    assert (proven["action"], proven["awaiting"]) == ("overlay", "")
    pd.testing.assert_frame_equal(asked.profit, answered.profit)
    assert set(asked.policies["warnings"]) == {"out_of_sample, unsampled"}
    assert 'assume="out_of_sample,unsampled"' in str(asked)
    assert "is proven" not in words(asked)
    assert "You confirmed that the score was not fitted on these cases" in words(answered)


def test_the_option_shown_keeps_the_answers_already_given():
    asked = audit(book(), **MONEY, assume="unsampled")
    assert 'assume="out_of_sample,unsampled,timeless"' in words(asked)


def test_nothing_is_asked_of_a_score_that_would_not_be_advised():
    noise = np.random.default_rng(5).random(12_000)
    result = audit(book().assign(pd=noise), date="date", **MONEY)
    assert result.recommendation[["action", "awaiting"]].values.tolist() == [["keep", ""]]


def test_a_model_fitted_here_is_out_of_sample():
    result = audit(book(), date="date", score=None, features="pd")
    assert "unconfirmed" not in set(result.recommendation["action"])
    assert "overlay" in set(result.recommendation["action"])


def test_a_score_fitted_on_noise_in_this_log_is_not_proven_and_later_cases_expose_it():
    log = book(size=8000)
    noise = np.random.default_rng(1).normal(size=(len(log), 150))
    X, early = np.column_stack([log["card"], noise]), log["date"] <= "2023-12-31"
    seen = early & log["accepted"]
    model = LogisticRegression().fit(X[seen], log["failed"][seen].astype(bool))
    log["pd"] = model.predict_proba(X)[:, 1]
    whole, later = audit(log, date="date"), audit(log, date="date", trained_until="2023-12-31")
    assert whole.recommendation["action"].item() == "unconfirmed"
    assert status(whole, "score_leakage") == "not_run"
    assert later.recommendation["policy"].item() == ""
    assert later.rows.set_index("status")["rows"]["in_training"] == early.sum()
    pd.testing.assert_frame_equal(later.overlay, audit(log[~early], date="date").overlay)
    assert later.cases()["pd_swap_set"].eq("in_training").equals(early)


def test_later_cases_prove_an_honest_score():
    result = audit(book(), date="date", trained_until="2022-06-30")
    assert result.recommendation["action"].item() == "overlay"


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"assume": "out_of_sampel"}, "out_of_sample"),
        ({"trained_until": "2023-01-01"}, "needs `date`"),
        ({"trained_until": "2030-01-01", "date": "date"}, "No case was decided after 2030-01-01"),
        ({"rule_since": "2030-01-01", "date": "date"}, "can't show that rule"),
    ],
)
def test_an_answer_that_makes_no_sense_is_refused(options, why):
    with pytest.raises(sl.InputError, match=why):
        audit(book(size=500), **options)


def test_no_assumption_overrides_a_failed_check():
    log = book().drop(columns="date")
    result = audit(log.loc[log.index.repeat(3)], assume=[*HONEST, "independent"])
    assert status(result, "repeated_cases") == "warning"
    assert result.recommendation["action"].item() == "keep"


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y 09:30", "%b %Y", "%Y%m%d", "%d-%b-%y", None]
)
def test_dates_that_no_option_names_are_asked_about(form):
    log = book(size=6000).rename(columns={"date": "Applied on"})
    if form:
        log["Applied on"] = log["Applied on"].dt.strftime(form)
    result = audit(log, assume=HONEST)
    assert result.recommendation["awaiting"].item() == "timeless"
    assert "'Applied on'" in words(result)


def test_a_column_in_the_index_counts_too():
    assert awaiting(book(size=6000).set_index("date")) == "timeless"


def test_other_columns_raise_no_question():
    log, rng = book().drop(columns="date"), np.random.default_rng(1)
    others = {
        "application": np.arange(len(log)) + 20_240_101,
        "extracted": "2025-01-01",
        "customer": rng.integers(4000, size=len(log)),
        "score_again": (1000 * log["pd"]).round().astype(int),
        "risk_again": log["pd"].round(4).astype(str),
        "recovered": np.where(log["failed"] == 1, rng.integers(1, 400, len(log)), 0),
        "tags": [[i % 3] for i in range(len(log))],
        "empty": None,
    }
    assert awaiting(log.assign(**others)) == ""


def test_customers_who_share_outcomes_are_asked_about():
    result = audit(customers(), assume=HONEST)
    assert result.recommendation["awaiting"].item() == "independent"
    assert "'customer'" in words(result)
    assert awaiting(customers(), cluster="customer") == ""
    assert awaiting(customers(), assume=[*HONEST, "independent"]) == ""


def test_a_sample_of_a_large_log_shows_its_customers(monkeypatch):
    monkeypatch.setattr(assumptions, "MOST_ROWS", 5000)
    assert awaiting(customers()) == "independent"


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet", "xlsx", "dta", "ragged"])
def test_the_unnamed_columns_of_a_file_are_looked_at(kind, tmp_path):
    log = customers().head(6000).astype({"accepted": int, "failed": float})
    log.insert(0, "opened", START + pd.to_timedelta(log.index % 700, "D"))
    path = tmp_path / f"log.{kind}"
    if kind == "ragged":  # a title, an empty row, short rows, and a stray byte where none is read
        text = log.assign(note="-", failed=log.pop("failed")).iloc[:, [0, 1, 2, 3, 5, 6, 4]]
        lines = [line.rstrip(",") for line in text.to_csv(index=False).splitlines()]
        whole = "\n".join(["Loans", *lines[:900], "", *lines[900:], ""]).encode()
        path.write_bytes(whole[:-2000] + whole[-2000:].replace(b",-,", b",\xe9,"))
    elif kind == "dta":
        log.to_stata(path, write_index=False)
    else:
        getattr(log, {"parquet": "to_parquet", "xlsx": "to_excel"}.get(kind, "to_csv"))(
            path, index=False
        )
    assert awaiting(path) == "timeless, independent"


def test_a_young_book_is_refused_until_its_outcomes_are_explained():
    log = book(size=30_000, lag=730)
    with pytest.raises(sl.InputError, match=r"too young .* `matures_after`"):
        audit(log, date="date")
    roles = {"decision": "accepted", "incumbent": "card", "date": "date"}
    with pytest.raises(sl.InputError, match="too young"):
        sl.SelectionClassifier(**roles).fit(log.drop(columns="failed"), log["failed"])
    with pytest.warns(Notice):
        sl.SelectionClassifier(**roles, assume="settled").fit(
            log.drop(columns="failed"), log["failed"]
        )
    assert awaiting(log, date="date", matures_after=730) == ""
    assert awaiting(log, date="date", assume=[*HONEST, "settled"]) == ""


def test_a_settled_book_is_not_refused_though_its_latest_cases_fail_less():
    assert awaiting(book(size=30_000, later_cutoff=-1.2), date="date") == ""
    assert awaiting(book(size=30_000, fall=1.2), date="date") == "settled"


def test_real_loans_are_refused_only_while_they_are_young(public_data):
    loans = pd.read_csv(public_data / "lending_club_log.csv.gz")
    options = {"score": "risk", "incumbent": "grade", "date": "issued"}
    assert awaiting(loans, **options) == ""
    ended = pd.read_csv(public_data / "lending_club_ends.csv.gz")["true_end"] <= "2010-12-31"
    with pytest.raises(sl.InputError, match="too young"):
        audit(loans.assign(failed=loans["failed"] * ended), **options)


def test_the_command_shows_the_flag_that_answers(tmp_path):
    book().to_csv(file := tmp_path / "log.csv", index=False)
    command = ["evaluate", file, *(f"--{role}={name}" for role, name in ROLES.items())]
    assert "--assume out_of_sample,timeless" in run(*command, "--out", tmp_path / "a").output
    run(*command, "--out", tmp_path / "a", "--assume", "out_of_sample,timeless")
    assert pd.read_csv(tmp_path / "a" / "recommendation.csv")["action"].item() == "overlay"
    assert "You confirmed that" in (tmp_path / "a" / "report.html").read_text()


def test_a_month_under_trained_until_ends_on_its_last_day():
    rows = audit(log := book(), date="date", trained_until="2022-06").rows.set_index("status")
    assert rows.loc["in_training", "rows"] == (log["date"] < "2022-07-01").sum()


@pytest.mark.parametrize("form", ["%Y%m", "%b-%y", "%YQ%q"])
def test_months_and_quarters_are_dates_too(form):
    log = book()
    assert awaiting(log.assign(date=log["date"].dt.to_period("M").dt.strftime(form))) == "timeless"


def test_customers_are_found_however_many_loans_they_have_and_beside_an_id_as_cluster():
    log = customers(loans=150).query("index < 150 * 200").reset_index(names="application")
    result = audit(log, assume=HONEST, cluster="application")
    assert "independent" in result.verdicts["warnings"].iloc[0]


def test_a_maturity_that_is_far_too_short_is_refused():
    with pytest.raises(sl.InputError, match="Lengthen `matures_after`"):
        audit(book(size=30_000, lag=730), date="date", matures_after=12)


def test_a_mapping_is_no_answer():
    with pytest.raises(sl.InputError, match="not a mapping"):
        audit(book(), assume={"out_of_sample": False})
