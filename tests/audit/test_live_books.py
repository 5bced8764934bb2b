import numpy as np
import pandas as pd
import pytest
from helpers import HONEST, evaluate, policy
from live_logs import AS_OF, HORIZON, LIVE, is_open, live_log, settled
from stated_rules import words

import selective_labels as sl
from selective_labels.audit.evaluation import TABLES
from selective_labels.methods.policy import Gain

MONEY = {"amount": "amount", "earns": 0.1, "costs": 0.6}
QUICK = {"methods": "lower_bound", "odds_ratios": [2], "period": "year"}
DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def log():
    return live_log()


@pytest.fixture(scope="module")
def result(log):
    return evaluate(log, **LIVE, **MONEY, period="year")


def same_tables(first, second, but=()):
    for name in {*TABLES} - {*but}:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), obj=name)


def test_every_interval_holds_the_settled_figure_and_is_wider_for_the_open_cases(log, result):
    later = evaluate(settled(log), date="date", period="year", **MONEY)

    def figures(audit):
        yield audit.verdicts.loc[0, ["human_failure_rate", "human_low", "human_high"]]
        yield Gain.read(policy(audit, "veto"), "fewer_failures")
        yield Gain.read(audit.profit.iloc[9], "more_profit")
        for method in ("contraction", "selection_model", "lower_bound", "upper_bound"):
            rows = audit.curves[audit.curves["method"] == method]
            yield rows.iloc[9][["failure_rate", "ci_low", "ci_high"]]

    for (_, low, high), (value, *limits) in zip(figures(result), figures(later), strict=True):
        assert low < value < high
        assert high - low > np.ptp(limits)


@pytest.mark.parametrize("method", ["extrapolation", "latent_logit", "imputation_logistic"])
def test_the_other_methods_take_open_cases_too(log, method):
    found, later = (
        evaluate(table, methods=method, rates=[0.6], **options).curves["failure_rate"].item()
        for table, options in ((log, LIVE), (settled(log), {"date": "date"}))
    )
    assert found == pytest.approx(later, rel=0.12)  # a quarter of the failures are still to come


def test_every_row_is_counted_once_and_the_projected_share_is_stated(log, result):
    rows = result.rows.set_index("status")["rows"]
    assert (rows["open"], rows["too_young"], rows.sum()) == (is_open(log).sum(), 0, len(log))
    ends = result.vintages[result.vintages["age"] == HORIZON]
    share = 1 - log["failed"].sum() / (ends["cases"] @ ends["projected"])
    assert f"{share:.0%} of the failures are projected" in words(result)
    assert "the same 730 days" in words(result)


def test_vintages_count_failures_so_far_and_project_the_rest(log, result):
    loans = log[log["accepted"] == 1]
    for row in result.vintages.itertuples():
        own = loans[loans["date"].dt.year == int(row.period)]
        assert row.cases == len(own)
        so_far = (own["failed_on"] - own["date"] <= row.age * DAY).mean()
        assert row.failed_so_far == pytest.approx(so_far)
        if own["date"].max() + row.age * DAY <= AS_OF:
            assert row.projected_low == row.projected == row.projected_high == row.failed_so_far
        elif row.age == HORIZON:
            assert so_far < row.projected_low < own["would_fail"].mean() < row.projected_high
    assert list(result.periods["possibly_immature"]) == [False, False, True, True]


def test_with_no_open_case_every_figure_is_as_without_the_days(log):
    old = log[log["date"] <= AS_OF - HORIZON * DAY]
    options = LIVE | MONEY | {"assume": [*HONEST, "whole_term"]}
    plain = evaluate(old, **options | {"failed_on": None})
    same_tables(evaluate(old, **options), plain, but=["rows", "vintages"])


def test_an_open_case_may_be_blank_and_its_day_a_placeholder(log, result):
    untidy = log.assign(
        failed=log["failed"].mask(is_open(log)),
        failed_on=log["failed_on"].dt.strftime("%d %b %Y").fillna("9999-12-31"),
    )
    same_tables(
        evaluate(untidy.sample(frac=1, random_state=0), **LIVE, **MONEY, period="year"), result
    )


def test_a_column_of_statuses_needs_only_its_failure_named(log, result):
    status = log["failed"].map({0: "Fully Paid", 1: "Charged Off"}).mask(is_open(log), "Current")
    options = LIVE | MONEY | {"failure": "Charged Off", "period": "year"}
    same_tables(evaluate(log.assign(failed=status), **options), result)


def test_young_outcomes_that_are_lost_as_old_ones_are_do_not_count_as_survivors(log):
    lost = np.random.default_rng(0).random(len(log)) < 0.3
    gaps = log.assign(failed=log["failed"].mask(lost), failed_on=log["failed_on"].mask(lost))
    options = LIVE | QUICK | {"missing_outcome": "unknown"}
    found, expected = (evaluate(table, **options) for table in (gaps, log[~lost]))
    assert found.rows.set_index("status")["rows"]["open"] == is_open(log[~lost]).sum()
    assert list(found.vintages["projected"]) == pytest.approx(
        expected.vintages["projected"], rel=0.02
    )
    with pytest.raises(sl.InputError, match="either unknown or still running"):
        evaluate(gaps.assign(failed=gaps["failed"].mask(is_open(log))), **options)


def test_doubt_about_the_hazard_decides_what_is_proven_but_makes_the_cut_off_no_timider():
    log = live_log(cases_per_judge=5000, growth=2)
    rows = evaluate(log, **LIVE, **MONEY, **QUICK).profit.query("policy == 'overlay'")
    chosen, surest = rows[rows["chosen"]].iloc[0], rows.loc[rows["more_profit_low"].idxmax()]
    assert chosen["more_profit_low"] > 0
    assert chosen["more_profit"] > surest["more_profit"]


def test_a_failure_after_the_horizon_is_a_success_and_money_then_asks_about_the_term(log):
    short = LIVE | {"matures_after": 300}
    late = log["failed_on"] - log["date"] > 300 * DAY
    cut = log.assign(failed=log["failed"].mask(late, 0), failed_on=log["failed_on"].mask(late))
    found, expected = (evaluate(table, **short, **MONEY, **QUICK) for table in (log, cut))
    pd.testing.assert_frame_equal(found.profit, expected.profit)
    assert f"{late.sum():,} cases" in found.notes.coded("late_failures")[0]
    for audit in (found, expected):  # by the late failures, and by a hazard that is still high
        assert "whole_term" in audit.verdicts["warnings"][0]
    assumed = evaluate(log, **short, **MONEY, **QUICK, assume=[*HONEST, "whole_term"])
    assert "whole_term" not in assumed.verdicts["warnings"][0]


def test_a_hazard_that_has_died_down_raises_no_question(result):
    assert result.recommendation["action"][0] in ("overlay", "veto")


@pytest.mark.parametrize(
    ("column", "state", "value", "message"),
    [
        ("failed_on", 1, pd.NaT, "with no day"),
        ("failed_on", 1, pd.Timestamp("2020-01-01"), "before the decision"),
        ("failed_on", 1, pd.Timestamp("2025-01-01"), "after `as_of`"),
        ("failed_on", 0, AS_OF, "does not say that this case failed"),
        ("failed", 0, np.nan, "no outcome"),
    ],
)
def test_a_row_that_contradicts_itself_is_refused(log, column, state, value, message):
    row, wrong = log.index[(log["failed"] == state) & ~is_open(log)][0], log.copy()
    wrong.loc[row, column] = value
    with pytest.raises(sl.InputError, match=rf"row {row}\b.*{message}"):
        evaluate(wrong, **LIVE)


@pytest.mark.parametrize("option", ["date", "as_of", "matures_after"])
def test_it_needs_the_date_the_horizon_and_the_day_of_the_extract(log, option):
    with pytest.raises(sl.InputError, match=f"`{option}`"):
        evaluate(log, **LIVE | {option: None})


@pytest.mark.parametrize("role", ["score", "features", "incumbent", "strata"])
def test_the_day_of_failure_can_play_no_other_part(log, role):
    with pytest.raises(sl.InputError, match="failed_on"):
        evaluate(log, **LIVE, **{role: "failed_on"})


def test_too_few_mature_cases_are_refused_with_the_longest_horizon_that_would_do(log):
    ages = (AS_OF - log.loc[log["accepted"] == 1, "date"]).dt.days
    longest = ages.nlargest(200).min()
    with pytest.raises(sl.InputError, match=f"matures_after={longest}`"):
        evaluate(log, **LIVE | {"matures_after": longest + 1})
    assert len(evaluate(log, **LIVE | {"matures_after": longest}, **QUICK).vintages)


def test_failures_dated_back_are_refused_until_the_extract_is_set_back_too(log):
    delay = 120 * DAY
    known = log["failed_on"] + delay <= AS_OF
    back = log.assign(failed=log["failed"] * known, failed_on=log["failed_on"].where(known))
    with pytest.raises(sl.InputError, match="set `as_of` back"):
        evaluate(back, **LIVE)
    found = evaluate(back, **LIVE | {"as_of": AS_OF - delay}, **QUICK).verdicts.iloc[0]
    assert found["human_low"] < settled(log)["failed"].sum() / len(log) < found["human_high"]


@pytest.mark.parametrize("blank", [0, np.nan])
def test_realised_money_cannot_value_an_open_case(log, blank):
    lost = log.assign(lost=log["amount"].where(log["failed"] == 1, blank))
    with pytest.raises(sl.InputError, match="can't value an open case"):
        evaluate(lost, **LIVE, **MONEY | {"costs": "lost"})


def test_a_score_gets_no_credit_from_the_old_cases_that_it_was_fitted_on():
    for seed in range(4):
        log = live_log(seed)
        old = log["date"] < "2023"
        fitted = np.random.default_rng(seed).normal(size=len(log)) + 3 * log["would_fail"] * old
        options = LIVE | MONEY | QUICK | {"earns": 0.02, "trained_until": "2022-12-31"}
        found = evaluate(log.assign(x=fitted), **options)
        assert found.recommendation["policy"][0] == ""
        assert found.metrics["accepted_only"][0] == pytest.approx(0.5, abs=0.07)
        people = found.verdicts.iloc[0]
        truth = np.average((log["would_fail"] * log["accepted"])[~old], weights=log["amount"][~old])
        assert people["human_low"] < truth < people["human_high"]


def test_a_trials_open_cases_are_projected_too():
    log = live_log(cases_per_judge=3000)
    everyone = live_log(cases_per_judge=3000, min_rate=1, max_rate=1)
    drawn = (log["accepted"] == 0) & (np.random.default_rng(0).random(len(log)) < 0.5)
    seen = drawn | (log["accepted"] == 1)
    log = log.assign(chance=0.5, drawn=drawn, **everyone[["failed", "failed_on"]][seen])
    trial = {"trial_chance": "chance", "trial_drawn": "drawn", "date": "date"} | QUICK
    found = policy(evaluate(log, **LIVE | trial), "replace")
    later = policy(evaluate(log.assign(failed=log["would_fail"][seen]), **trial), "replace")
    assert found["basis"] == "trial"
    assert found["fewer_failures"] == pytest.approx(later["fewer_failures"], abs=0.004)


def test_todays_rule_is_judged_on_its_own_young_cases(tmp_path):
    book = sl.simulate(extract="live", cases_per_judge=1000)
    options = {"decision_maker": "officer", "automatic": "SYSTEM", "incumbent": "scorecard"}
    options |= {"decision": "decision", "accepted": "approved", "outcome": "defaulted"}
    options |= LIVE | QUICK | {"score": "pd", "failed_on": "defaulted_on"}
    result = sl.evaluate(book, **options)
    since, today = book[book["date"] >= "2023"], result.verdicts.iloc[0]
    approved = since["decision"] == "approved"
    assert today["acceptance_rate"] == pytest.approx(approved.mean(), abs=0.005)
    assert today["human_low"] < (since["would_default"] * approved).mean() < today["human_high"]
    assert "warning" not in set(result.checks.query("check == 'latest_rule'")["status"])
    result.save(tmp_path, figures=True)
    assert {"vintages.csv", "vintages.png"} <= {file.name for file in tmp_path.iterdir()}


def test_lending_clubs_loans_of_2010_are_projected_better_than_by_either_old_way(public_data):
    loans = pd.read_csv(public_data / "lending_club_log.csv.gz", parse_dates=["issued"])
    end = pd.read_csv(public_data / "lending_club_ends.csv.gz", parse_dates=["true_end"])[
        "true_end"
    ]
    accepted, as_of = loans["accepted"] == 1, pd.Timestamp("2010-12-31")
    truth = (loans["truth"] == 1) & (end - loans["issued"] <= HORIZON * DAY) & accepted
    known = (loans["truth"] == 1) & (end <= as_of) & accepted
    log = loans.assign(failed=(1 * known).where(accepted), failed_on=end.where(known))
    options = LIVE | QUICK | {"date": "issued", "as_of": as_of, "incumbent": "grade"}
    today = evaluate(log, decision_maker=None, score="risk", **options).verdicts.iloc[0]
    assert today["human_low"] < truth.mean() < today["human_high"]
    mature = truth[accepted & (as_of - loans["issued"] >= HORIZON * DAY)].mean() * accepted.mean()
    errors = np.abs([today["human_failure_rate"], (truth & known).mean(), mature] - truth.mean())
    assert errors.argmin() == 0
