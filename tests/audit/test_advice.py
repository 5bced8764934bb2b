"""What the report advises can be followed, and what it says is true."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from helpers import FLAGS, LENDER, evaluate, policy, run, with_trial
from scipy.special import expit
from stated_rules import assert_rules_give_their_figures, trial_plan, words

import selective_labels as sl

TRIAL = {"trial_chance": "chance", "trial_drawn": "drawn"}


@pytest.fixture(scope="module")
def lender():
    return sl.simulate(**LENDER)


def most_lenient(log):
    return list(log.groupby("judge")["accepted"].mean().nlargest(8).index)


def grades(log):
    return pd.qcut(log["x"], 5, labels=False) + 1.0


SCORES = {
    "five grades": grades,
    "thirds": lambda log: grades(log) / 3,
    "single-precision grades": lambda log: (grades(log) / 10).astype("float32"),
    "a large constant": lambda log: 1e6 + log["x"],
    "some unscored": lambda log: log["x"].mask(log.index % 7 == 0),
    "most unscored": lambda log: log["x"].mask(log.index % 10 < 8),
    "the rejects unscored": lambda log: log["x"].where(log["accepted"] == 1),
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize(("safer", "missing"), [(False, "riskiest"), (True, "safest")])
def test_the_stated_rules_give_the_stated_figures(lender, kind, safer, missing):
    log = lender.assign(x=SCORES[kind](lender) * (-1 if safer else 1))
    options = {"higher_is_safer": safer, "missing_score": missing, "lenient": most_lenient(log)}
    result = evaluate(log, methods="contraction", **options)
    assert "then turn down" in words(result)
    assert_rules_give_their_figures(result, log, options["lenient"])


def test_a_cutoff_among_the_unscored_is_reported(tmp_path):
    log = sl.simulate(extract="lender", judges=15, cases_per_judge=1000)
    log.assign(pd=log["pd"].mask(log.index % 2 == 0)).to_csv(tmp_path / "loans.csv", index=False)
    flags = (
        "--decision-maker officer --decision decision --outcome defaulted --accepted approved "
        "--accepted conditional --rejected declined --ignore-decisions policy_decline "
        "--ignore-decisions withdrawn --score pd --missing-score riskiest --date date "
        "--matures-after 180"
    )
    run("evaluate", tmp_path / "loans.csv", *flags.split(), "--out", tmp_path / "out")
    assert re.search(
        r"turn down a random [\d.]+% of the unscored", (tmp_path / "out/report.html").read_text()
    )
    assert pd.read_csv(tmp_path / "out/policies.csv")["cutoff"].tolist() == [np.inf] * 2


def test_a_trial_approves_from_the_whole_tied_grade(lender):
    log = lender.assign(x=grades(lender))
    result = evaluate(log, decision_maker=None, odds_ratios=1)
    chance, approvals, failures = trial_plan(result, log["x"])
    chance *= log["accepted"] == 0
    assert approvals == pytest.approx(chance.sum(), rel=0.01)
    assert failures == pytest.approx(chance @ log.groupby("x")["failed"].transform("mean"), abs=0.6)


def test_the_headline_trial_is_at_the_best_estimates_ratio(lender):
    result = evaluate(lender)
    implied = result.swaps["implied_odds"].item()
    at_implied = evaluate(lender, odds_ratios=implied).trial.iloc[0]
    assert trial_plan(result, lender["x"])[1] == round(at_implied["approvals"])
    assert f"odds ratio is {implied:.2g}, the best estimate" in words(result)


def test_no_gain_exceeds_the_most_that_the_people_may_fail():
    world = LENDER | {"judges": 10, "cases_per_judge": 300, "beta_x": 4, "intercept": -9}
    reached = 0
    for seed in range(6):
        log = sl.simulate(seed, **world | {"noise_sd": 1}).assign(odd=lambda t: t.index % 2)
        result = evaluate(log, methods="contraction")
        people, high = result.verdicts.iloc[0], policy(result, "veto")["fewer_failures_high"]
        assert max(high, result.sensitivity["fewer_failures_high"].max()) <= people["human_high"]
        reached += high == people["human_high"] > people["human_failure_rate"]
        assert re.search(r"\. Today there are \S+ failures", words(result))
    assert reached


def test_nothing_is_proven_where_nobody_can_be_followed(public_data):
    result = sl.evaluate(
        public_data / "patent_log.csv.gz",
        **{"decision_maker": "examiner", "decision": "granted", "strata": "art_unit_year"},
        **{"outcome": "no_later_application", "score": "prior_funding_rounds_log"},
        higher_is_safer=True,
    )
    assert policy(result, "veto")["verdict"] == "undecided"
    assert "nobody can be followed" in words(result)
    assert "Proven" not in words(result)


def test_only_lenient_people_are_named(lender):
    log = lender.assign(desk=np.where(lender["judge"] < 3, lender["judge"], -1))
    named = re.search(r"decision-makers do \((.*?)[;)]", words(evaluate(log, strata="desk")))[1]
    people, rates = re.findall(r"'(\d+)'", named), log.groupby("judge")["accepted"].mean()
    assert len(people) > 4
    assert set(map(int, people)) <= set(rates[3:].nlargest(12).index)


def test_a_trial_that_decides_gives_the_one_answer(lender, tmp_path):
    result = evaluate(with_trial(lender, 1.0), **TRIAL)
    result.save(tmp_path)
    assert "By the trial, it has" in words(result)
    assert "can't tell" not in words(result).lower()
    assert "t tell" not in (tmp_path / "report.html").read_text()


def test_a_trial_too_small_to_decide_leaves_the_bounds_their_verdict():
    log = sl.simulate(noise_sd=1)
    chance = np.where(log.index % 2, 0.01, 0)
    replace = policy(evaluate(with_trial(log, chance), **TRIAL), "replace")
    assert replace[["verdict", "basis"]].tolist() == ["model_better", "bounds"]


@pytest.mark.parametrize("people", ["judge", None])
def test_a_score_gains_nothing_over_its_own_decisions(lender, people):
    accepted = lender["x"] < 0.5
    log = lender.assign(accepted=accepted, failed=lender["would_fail"].where(accepted))
    result = evaluate(log, decision_maker=people)
    for rows in (result.verdicts[:1], result.policies[:1], result.sensitivity):
        assert (rows.filter(regex="^(fewer|more)_") == 0).all(axis=None)
    assert "so its gain is 0" in words(result)


def test_a_score_that_is_the_decision_gets_a_report_though_no_method_fits(small_log, tmp_path):
    result = evaluate(small_log.assign(x=1 - small_log["accepted"]), decision_maker=None)
    result.save(tmp_path)
    overall = result.verdicts.iloc[0]
    assert overall["estimate"] == pytest.approx(small_log["failed"].sum() / len(small_log))
    assert "own decisions, so its gain is 0" in (tmp_path / "report.html").read_text()


def test_a_trials_verdict_is_not_doubted_for_uneven_assignment(lender):
    uneven = with_trial(lender, 1.0).assign(x=lender["x"] + lender["judge"] % 2)
    said = words(evaluate(uneven, **TRIAL))
    assert "A verdict on a veto assumes random assignment, so it may be wrong" in said


@pytest.mark.parametrize(
    "cutoffs", [["x=0.5", "Bureau=660"], {"x": 0.5, "bureau": [660]}, [{"x": 0.5}, "bureau = 660"]]
)
def test_a_cutoff_may_name_its_score(small_log, cutoffs):
    log = small_log.assign(bureau=(700 - 50 * small_log["x"]).round())
    swaps = evaluate(log, safety_score="bureau", cutoffs=cutoffs).swaps.iloc[[1, 3]]
    assert swaps[["model", "cutoff"]].to_numpy().tolist() == [["x", 0.5], ["bureau", 660]]
    passes = [(log["x"] <= 0.5).mean(), (log["bureau"] >= 660).mean()]
    assert list(swaps["acceptance_rate"]) == pytest.approx(passes)


def test_a_bare_cutoff_beyond_a_score_keeps_its_row_with_a_note(small_log, tmp_path):
    small_log.assign(bureau=700 - 50 * small_log["x"]).to_csv(path := tmp_path / "log.csv")
    more = ["--safety-score", "bureau", "--cutoffs", "660", "--cutoffs", "x=0"]
    said = words(run("evaluate", path, *FLAGS, *more, "--out", tmp_path / "out").stdout)
    assert "The cut-off 660 lies outside the scores of 'x'" in said
    assert "outside the scores of 'bureau'" not in said
    assert list(pd.read_csv(tmp_path / "out/swaps.csv")["cutoff"][[1, 2, 4]]) == [660, 0, 660]


@pytest.mark.parametrize(("cutoff", "message"), [("y=1", "no score 'y'"), ("x=", "not a finite")])
def test_a_bad_cutoff_is_named(small_log, cutoff, message):
    with pytest.raises(sl.InputError, match=message):
        evaluate(small_log, cutoffs=cutoff)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_cutoff_meets_a_single_precision_score(small_log, dtype):
    score = grades(small_log) / 10
    swaps = evaluate(small_log.assign(x=score.astype(dtype)), cutoffs=0.1).swaps.iloc[1]
    assert swaps[["cutoff", "acceptance_rate"]].tolist() == pytest.approx([0.1, 0.2], abs=1e-12)


def test_advice_that_was_taken_is_not_given_again():
    log = sl.simulate(judges=10, days=900, drift_z=0.5)
    for options, advised in (({}, True), ({"matures_after": 30}, False)):
        drift = evaluate(log, date="date", **options).checks.set_index("check").loc["drift"]
        assert (drift["status"], "matures_after" in drift["message"]) == ("warning", advised)


def test_unknown_outcomes_are_not_called_chance(small_log):
    log = small_log.assign(failed=small_log["failed"].mask(small_log.index % 5 == 0))
    assert "for chance and unknown outcomes)" in words(evaluate(log, missing_outcome="unknown"))
    assert "allowing for chance)" in words(evaluate(small_log))


def test_options_are_code_on_the_page_and_users_text_is_text(small_log, tmp_path):
    log = small_log.assign(**{"`a`<i>": small_log["x"].mask(small_log.index % 9 == 0)})
    dated = {"date": "day", "as_of": "2024-01-01"}
    log = log.assign(day="2023-01-01")
    evaluate(log, score="`a`<i>", missing_score="safest", **dated).save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<code>matures_after</code>" in page
    assert "<i>" not in page
    assert "`" not in page.replace("`a`&lt;i&gt;", "")


def test_a_limit_stays_in_range_on_a_log_of_two_clusters(small_log):
    log = small_log.assign(pair=(small_log.index % 50 == 0) * 1)
    veto = policy(evaluate(log, cluster="pair", lenient=most_lenient(log)[:2]), "veto")
    assert veto["fewer_failures_low"] == -1


@pytest.mark.parametrize(
    ("world", "options", "action", "headline"),
    [
        ({"noise_sd": 1}, {}, "replace", "Let the model 'x' decide alone"),
        (LENDER, {}, "veto", "give the model 'x' a veto"),
        (LENDER, {"decision_maker": None}, "trial", "but a trial could"),
        ({"noise_sd": 0, "beta_z": 3}, {}, "keep", "does worse"),
        ({"noise_sd": 1, "courts": 2, "court_risk_shift": 0.1}, {}, "keep", "a check has failed"),
    ],
)
def test_the_table_the_text_and_the_page_give_one_advice(
    world, options, action, headline, tmp_path
):
    result = evaluate(sl.simulate(**world), **options)
    result.save(tmp_path)
    (row,) = pd.read_csv(tmp_path / "recommendation.csv").itertuples()
    assert row.action == result.recommendation["action"].item() == action
    assert headline in words(result)
    assert headline in html.unescape((tmp_path / "report.html").read_text())
    if action in ("replace", "veto"):
        assert row.cutoff == pytest.approx(policy(result, action)["cutoff"])
    elif action == "trial":
        assert row.chance == pytest.approx(result.trial.set_index("odds_ratio")["chance"][2])


def test_a_table_does_not_overwrite_a_users_file(small_log, tmp_path):
    small_log.to_csv(log := tmp_path / "recommendation.csv")
    with pytest.raises(sl.InputError, match="would be overwritten"):
        evaluate(log).save(tmp_path)
    assert len(pd.read_csv(log)) == len(small_log)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"score": "safety"}, "give it as `safety_score`"),
        ({"score": None, "safety_score": "x"}, "give it as `score`"),
    ],
)
def test_a_score_given_backwards_is_named_in_the_headline(lender, options, remedy):
    result = evaluate(lender.assign(safety=-lender["x"]), methods="contraction", **options)
    headline = " ".join(str(result).split("\n  - ")[0].split())
    assert "is backwards" in headline
    assert remedy in headline


def test_no_trial_is_advised_for_a_model_that_is_estimated_to_lose():
    rng = np.random.default_rng(1)
    card, noise = rng.normal(size=(2, 30_000))
    failed = np.where(card < 1.1, rng.random(30_000) < expit(-2.3 + 1.2 * card), np.nan)
    log = pd.DataFrame({"card": card, "x": card + 1.5 * noise, "failed": failed})
    result = evaluate(log.assign(accepted=card < 1.1), decision_maker=None, incumbent="card")
    alone = policy(result, "replace")
    assert alone["estimate_high"] < 0 < alone["fewer_failures_high"]
    assert result.recommendation["action"].item() == "keep"
    assert "a trial could" not in words(result)
