"""The veto, swap sets and trials, against literal implementations."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FLAGS,
    LENDER,
    assert_same_result,
    evaluate,
    literal_contraction,
    literal_failures,
    policy,
    random_log,
    with_trial,
)
from stated_rules import words
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app

TRIAL = {"trial_chance": "chance", "trial_drawn": "drawn"}


@pytest.fixture(scope="module")
def lender():
    return sl.simulate(**LENDER)


def kept_by_model(log):
    """The fraction of each case accepted at the people's rate."""
    below, upto = (log["x"].rank(method=m) - (m == "min") for m in ("min", "max"))
    return ((log["accepted"].sum() - below) / (upto - below)).clip(0, 1)


@pytest.mark.parametrize("seed", range(6))
def test_the_veto_matches_a_literal_one(seed):
    log = random_log(seed)
    q, rate, people = log[log["judge"] == 0], log["accepted"].mean(), log["failed"].sum() / len(log)
    veto = policy(evaluate(log, lenient=0), "veto")
    assert veto["fewer_failures"] == pytest.approx(people - literal_contraction(q, rate))
    at_random = q["failed"].mean() * rate
    assert veto["from_score"] == pytest.approx(at_random - literal_contraction(q, rate))
    score = q.loc[q["accepted"], "x"]
    kept = (score < veto["cutoff"]).sum() + veto["share_at_cutoff"] * (
        score == veto["cutoff"]
    ).sum()
    assert kept == pytest.approx(rate * len(q))
    level = min(people, q["failed"].sum() / len(q))
    assert literal_contraction(q, rate + veto["more_acceptances"]) == pytest.approx(level, abs=1e-3)


def test_the_veto_weights_strata_by_all_cases_and_shares_one_cutoff():
    log = sl.simulate(judges=6, courts=3, court_risk_shift=0.5)
    rates = log[log["court"] < 2].groupby(["court", "judge"])["accepted"].mean()
    lenient = [judge for _, judge in rates.groupby("court").idxmax()]
    q = log[log["judge"].isin(lenient) | (log["court"] == 2)]  # which keeps its own decisions
    weight = q["court"].map(log["court"].value_counts() / q["court"].value_counts())
    q, weight = q[q["accepted"] == 1], weight[q["accepted"] == 1]
    failures = literal_failures(q["x"], q["failed"], log["accepted"].sum(), weight)
    veto = policy(evaluate(log, strata="court", lenient=lenient), "veto")
    assert veto["fewer_failures"] == pytest.approx((log["failed"].sum() - failures) / len(log))


def test_the_vetos_effect_on_each_group(lender):
    log = lender.assign(area=np.where(lender["x"] + lender["w"] > 0, "north", "south"))
    lenient = log.groupby("judge")["accepted"].mean().nlargest(8).index
    result = evaluate(log, group="area", lenient=lenient)
    q = log[log["judge"].isin(lenient)]
    kept = q["accepted"] * (q["x"] <= policy(result, "veto")["cutoff"])
    people = log["failed"].fillna(0).groupby(log["area"]).mean()
    gain = people - (kept * q["would_fail"]).groupby(q["area"]).mean()
    groups, one_case = result.groups, 2 / q["area"].value_counts().min()
    rates = kept.groupby(q["area"]).mean()
    assert list(groups["veto_acceptance_rate"]) == pytest.approx(list(rates), abs=one_case)
    assert list(groups["veto_fewer_failures"]) == pytest.approx(list(gain), abs=one_case)


def test_swap_sets_and_break_even_match_literal_ones():
    log = sl.simulate(judges=20, x_levels=6, outcome_rule="random")
    result, kept = evaluate(log, decision_maker=None), kept_by_model(log)
    ins, outs = kept * (1 - log["accepted"]), (1 - kept) * log["accepted"]
    p = log.groupby("x")["failed"].transform("mean")

    def gain(ratio):
        odds = ratio * p / (1 - p)
        return (outs @ log["failed"].fillna(0) - ins @ (odds / (1 + odds))) / len(log)

    swaps = result.swaps.iloc[0]
    assert swaps["swapped_share"] == pytest.approx(ins.mean())
    assert swaps["out_bad_rate"] == pytest.approx(outs @ log["failed"].fillna(0) / outs.sum())
    assert swaps["similar_bad_rate"] == pytest.approx(ins @ p / ins.sum())
    assert gain(swaps["break_even_odds"]) == pytest.approx(0, abs=1e-9)
    assert list(result.sensitivity["fewer_failures"]) == pytest.approx(
        [gain(ratio) for ratio in (1, 1.5, 2, 3, 4, 8)]
    )
    at_limit = evaluate(log, odds_ratios=swaps["break_even_odds_low"]).sensitivity
    assert at_limit["fewer_failures_low"].item() == pytest.approx(0, abs=1e-8)


def test_cutoffs_are_in_a_credit_scores_own_units(lender):
    log = lender.assign(x=(700 - 50 * lender["x"]).round())
    result = evaluate(log, higher_is_safer=True, cutoffs=660)
    passes, own = log["x"] >= 660, result.swaps.iloc[1]
    assert own["cutoff"] == 660
    assert own["acceptance_rate"] == pytest.approx(passes.mean())
    assert own["swapped_share"] == pytest.approx((passes & (log["accepted"] == 0)).mean())
    assert own["out_bad_rate"] == pytest.approx(log["failed"][~passes].mean())
    assert np.isnan(own["break_even_odds"])
    assert policy(result, "veto")["cutoff"] < policy(result, "replace")["cutoff"] < 700
    plan = result.trial.iloc[0]
    eligible = (log["x"] >= plan["cutoff"]) & (log["accepted"] == 0)
    assert plan["approvals"] == pytest.approx(plan["chance"] * eligible.sum())
    assert "turn down those that score below" in words(result)


@pytest.mark.parametrize("seed", range(3))
def test_an_amount_counts_as_that_many_cases(seed):
    log = with_trial(random_log(seed).assign(amount=lambda t: 1 + t.index % 4), 0.5)
    weighted = evaluate(log, amount="amount", lenient=0, **TRIAL)
    copied = evaluate(log.loc[log.index.repeat(log["amount"])], lenient=0, **TRIAL)
    for table, column in [
        ("policies", "fewer_failures"),
        ("policies", "cutoff"),
        ("swaps", "out_bad_rate"),
    ]:
        assert list(getattr(weighted, table)[column]) == pytest.approx(
            getattr(copied, table)[column]
        )
    shuffled = log.sample(frac=1, random_state=0)
    assert_same_result(evaluate(shuffled, amount="amount", lenient=0, **TRIAL), weighted)


def test_copies_add_nothing_once_clustered(paper_log):
    def widths(result):
        rows = pd.concat([result.policies.tail(1), result.sensitivity])
        return (rows["fewer_failures_high"] - rows["fewer_failures_low"]).to_numpy()

    log = paper_log.head(10_000).assign(person=lambda t: t.index)
    clustered = evaluate(pd.concat([log] * 4), cluster="person")
    assert widths(clustered) == pytest.approx(widths(evaluate(log)), rel=0.1)


def test_the_vetos_interval_allows_for_any_unknown_outcome(lender):
    unknown = (lender.index % 200 == 0) & (lender["accepted"] == 1)
    lenient = lender.groupby("judge")["accepted"].mean().nlargest(8).index
    options = {"lenient": lenient, "missing_outcome": "unknown"}
    veto = policy(evaluate(lender.assign(failed=lender["failed"].mask(unknown)), **options), "veto")
    worst = lender["failed"].mask(unknown, lender["judge"].isin(lenient).astype(float))
    at_worst = policy(evaluate(lender.assign(failed=worst), **options), "veto")
    assert veto["fewer_failures_low"] <= at_worst["fewer_failures_low"] + 1e-5


def test_a_trial_settles_the_swap_ins_that_had_a_chance(lender):
    kept = kept_by_model(lender)
    true_gain = (lender["failed"].sum() - kept @ lender["would_fail"]) / len(lender)
    result = evaluate(with_trial(lender, 1.0), **TRIAL)
    assert policy(result, "replace")["fewer_failures"] == pytest.approx(true_gain)
    assert policy(result, "replace")["verdict"] == "model_better"
    assert result.verdicts.equals(evaluate(lender).verdicts)
    assert "Let the model 'x' decide alone" in words(result)

    half = lender.index % 2 == 0
    partial = policy(evaluate(with_trial(lender, 1.0 * half), **TRIAL), "replace")
    no_chance = kept * (1 - lender["accepted"]) * ~half
    worst = true_gain - no_chance @ (1 - lender["would_fail"]) / len(lender)
    assert partial["fewer_failures_low"] == pytest.approx(worst - 0.002, abs=0.002)


def test_drawn_cases_are_weighted_by_their_inverse_chance(lender):
    log, kept = with_trial(lender, np.where(lender["z"] > 0, 0.8, 0.1)), kept_by_model(lender)
    weight = (kept / log["chance"])[log["drawn"]]
    swap_ins = (
        np.average(log["failed"][log["drawn"]], weights=weight) * kept @ (1 - log["accepted"])
    )
    expected = ((1 - kept) @ lender["failed"].fillna(0) - swap_ins) / len(log)
    assert policy(evaluate(log, **TRIAL), "replace")["fewer_failures"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chance": 5}, "not a chance between 0 and 1"),
        ({"chance": -0.1}, "not a chance between 0 and 1"),
        ({"chance": np.nan}, "gives no chance to a case"),
        ({"accepted": lambda t: t["accepted"] | t["drawn"]}, "must stay the person's own"),
        ({"failed": lambda t: t["failed"].mask(t["drawn"])}, "no outcome"),
    ],
)
def test_faults_in_a_trial_are_named(small_log, change, message):
    with pytest.raises(sl.InputError, match=message):
        evaluate(with_trial(small_log, 0.2).assign(**change), **TRIAL)


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        ({"judge": lambda t: t.index % 2}, {}, "Nobody is more lenient"),
        ({"x": lambda t: 1 - t["accepted"]}, {}, "its gain is 0"),
        ({"failed": lambda t: 0 * t["failed"]}, {}, "No accepted case failed"),
    ],
)
def test_a_part_that_cannot_be_had_says_why(small_log, tmp_path, change, options, reason):
    result = evaluate(small_log.assign(**change), **options)
    assert reason in words(result)
    assert (len(result.policies), len(result.swaps), len(result.trial)) == (2, 1, 6)
    result.save(tmp_path)


def test_a_log_with_no_people_hears_nothing_of_leniency(small_log, tmp_path):
    result = evaluate(small_log, decision_maker=None, group="judge")
    result.save(tmp_path)
    assert "needs `decision_maker`" in policy(result, "veto")["note"]
    page = (tmp_path / "report.html").read_text().lower()
    assert not [word for word in ("lenien", "veto", "people") if word in page + words(result)]


def test_the_answer_opens_with_what_to_do(lender):
    result = evaluate(lender)
    assert str(result).startswith("Recommendation. Accept as much as today: follow the most")
    assert repr(result.decision_makers["decision_maker"][0]) in words(result)
    assert result.verdicts["verdict"][0] == policy(result, "replace")["verdict"] == "undecided"
    assert 1 < result.swaps["implied_odds"].item() < result.swaps["break_even_odds"].item()


def test_a_failed_check_takes_the_proof_away(lender):
    uneven = lender.assign(x=lender["x"] + 0.2 * (lender["judge"] % 2))
    result = evaluate(uneven)
    assert policy(result, "veto")[["verdict", "warnings"]].tolist() == [
        "model_better",
        "random_assignment",
    ]
    assert str(result).startswith("Recommendation. Don't act")
    assert "). Take care: this assumes random assignment" in words(result)


def test_cases_show_who_is_swapped(tmp_path):
    log = sl.simulate(judges=20).assign(id=lambda t: t.index.map("{:06}".format))
    log["accepted"] = log["accepted"].mask(log.index % 100 == 0, 9)
    log = log.sample(frac=1, random_state=0)
    cases = evaluate(log, ignore_decisions=9, features="x").cases()
    pd.testing.assert_frame_equal(cases[log.columns], log)
    used = cases[cases["accepted"] != 9]
    sets = {
        (0, 0): "rejected_by_both",
        (0, 1): "swap_in",
        (1, 0): "swap_out",
        (1, 1): "accepted_by_both",
    }
    assert list(used["x_swap_set"]) == [
        sets[k] for k in zip(used["accepted"], kept_by_model(used), strict=True)
    ]
    assert set(cases["x_swap_set"].drop(used.index)) == {"ignored"}
    assert used["logistic_score"].corr(used["x"], method="spearman") > 0.99
    means = used.groupby("x_swap_set")[["x_failure_probability", "would_fail"]].mean()
    assert list(means["x_failure_probability"]) == pytest.approx(means["would_fail"], abs=0.06)

    log.to_csv(path := tmp_path / "log.csv", sep=";", decimal=",", index=False)
    command = [
        "evaluate",
        str(path),
        *FLAGS,
        "--ignore-decisions",
        "9",
        "--out",
        str(tmp_path / "out"),
    ]
    for taken in (path, tmp_path / "out/swaps.csv"):
        assert CliRunner().invoke(app, [*command, "--cases", str(taken)]).exit_code == 1
    assert CliRunner().invoke(app, [*command, "--cases", str(tmp_path / "c.csv")]).exit_code == 0
    written = pd.read_csv(tmp_path / "c.csv", sep=";", decimal=",", dtype={"id": str})
    assert (
        written[["id", "x_swap_set"]].to_numpy().tolist()
        == cases[["id", "x_swap_set"]].to_numpy().tolist()
    )
    assert list(evaluate(path, ignore_decisions=9).cases()["x"]) == pytest.approx(log["x"])


def test_a_subgroup_that_nobody_accepted_has_no_gain_from_a_veto():
    log = sl.simulate(0, judges=20)
    side = np.where((log["accepted"] == 0) & (log.index % 5 == 0), "out", "in")
    row = evaluate(log.assign(side=side), group="side").groups.set_index("group").loc["out"]
    assert row["veto_fewer_failures"] == 0
    assert row["veto_fewer_failures_low"] <= 0 <= row["veto_fewer_failures_high"]
