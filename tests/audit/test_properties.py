"""What must hold of every audit, whatever the log and however its options are combined."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate
from hypothesis import assume, given
from hypothesis import strategies as st
from stated_rules import assert_overlay_accepts_as_stated, assert_rules_give_their_figures, words

import selective_labels as sl
from selective_labels.audit.evaluation import TABLES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

OPTIONS = {
    "strata": "court",
    "cluster": "applicant",
    "amount": "amount",
    "group": "area",
    "date": "date",
    "lenient": [0],
    "truth": "would_fail",
    "safety_score": "bureau",
    "higher_is_safer": True,
    "cutoffs": [0.5, "x=-1"],
    "confidence": None,
    "trial_chance": "chance",
    "features": ["noise", "area"],
    "incumbent": "old",
    "automatic": 1,
    "earns": 0.25,
    "weight": "stands_for",
}
RANKINGS = ["risk", "profit"]
ODDITIES = {
    "no rejects": lambda t: {"accepted": 1},
    "few accepted": lambda t: {"accepted": (t.index % 40 == 0) * 1},
    "no failures": lambda t: {"would_fail": 0},
    "no successes": lambda t: {"would_fail": 1},
    "one failure": lambda t: {"would_fail": (t.index == t["accepted"].idxmax()) * 1},
    "one score": lambda t: {"x": 0.5},
    "the score decides": lambda t: {"accepted": (t["x"] < t["x"].median()) * 1},
    "the score is the outcome": lambda t: {"x": t["would_fail"] * 1.0},
    "a person who accepts all": lambda t: {"accepted": t["accepted"] | (t["judge"] == 0)},
    "a person who accepts none": lambda t: {"accepted": t["accepted"] * (t["judge"] != 0)},
    "a case each": lambda t: {"judge": t.index},
    "a tiny stratum": lambda t: {"court": t["court"].mask(t.index == 0, 9)},
    "a stratum each": lambda t: {"court": t["judge"]},
    "a tiny group": lambda t: {"area": t["area"].mask(t.index == 1, "isle")},
    "a group of rejects": lambda t: {"area": t["area"].where(t["accepted"] == 1, "moor")},
    "two clusters": lambda t: {"applicant": t.index % 2},
    "one huge amount": lambda t: {"amount": t["amount"].mask(t.index == 2, 2.0**40)},
    "one day": lambda t: {"date": t["date"].iloc[0]},
    "unscored rejects": lambda t: {"x": t["x"].where(t["accepted"] == 1)},
    "a rule decides": lambda t: {"accepted": (t["old"] < 4) * 1},
    "a rule that moves": lambda t: {"accepted": (t["old"] < 8 * (t["date"].dt.month % 2)) * 1},
    "one incumbent": lambda t: {"old": 3},
    "mostly unscored": lambda t: {"x": t["x"].where(t.index % 4 == 0)},
}


def ordinary_log(rng, size, people, levels):
    """Every number is one that single precision holds exactly."""
    judge, hunch, x = rng.integers(0, people, size), rng.normal(size=size), rng.normal(size=size)
    bar = np.linspace(1.5, -0.5, people)[judge]
    return pd.DataFrame(
        {
            "judge": judge,
            "x": np.round(x * levels) / levels,
            "bureau": np.round(700 - 30 * x + rng.normal(0, 30, size)),
            "old": np.round(8 * x + rng.normal(0, 4, size)),
            "noise": rng.integers(0, 64, size) / 8,
            "accepted": (0.7 * x + 0.7 * hunch < bar) * 1,
            "would_fail": (x + 0.5 * hunch + rng.logistic(size=size) > 1) * 1,
            "court": rng.integers(0, 2, size),
            "applicant": rng.integers(0, size, size),
            "amount": np.ceil(rng.lognormal(5, 1, size)),
            "stands_for": 2.0 ** rng.integers(0, 3, size),
            "lag": pd.to_timedelta(rng.integers(0, 40, size), "D"),
            "area": rng.choice(["north", "south"], size),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 400, size), "D"),
        }
    )


@st.composite
def audits(draw, oddities=1, without=()):
    """A log, and options for it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    size, people = draw(st.sampled_from([1500, 300, 40, 4])), draw(st.sampled_from([6, 2, 30]))
    log = ordinary_log(rng, size, people, levels=draw(st.sampled_from([4096, 8, 1])))
    for oddity in draw(st.lists(st.sampled_from(list(ODDITIES)), max_size=oddities)):
        log = log.assign(**ODDITIES[oddity](log))
    options = {n: v for n, v in OPTIONS.items() if n not in without and draw(st.booleans())}
    options["missing_score"] = draw(st.sampled_from(["riskiest", "safest"]))
    if not options.keys() & {"lenient", "automatic"} and draw(st.integers(0, 3)) == 3:
        options["decision_maker"] = None
    if "earns" in options:
        options["costs"] = draw(st.sampled_from([1, "noise"]))
        options["rank_by"] = "risk" if "rank_by" in without else draw(st.sampled_from(RANKINGS))
        if options["rank_by"] == "profit":
            log["x"] = np.round(4096 / (1 + np.exp(-log["x"]))) / 4096
            log["noise"] += 1 / 8
            options = {n: v for n, v in options.items() if n != "safety_score"}
    if "date" in options and draw(st.booleans()):
        options["matures_after"] = 30
        if "failed_on" not in without and draw(st.booleans()):
            options |= {"failed_on": "failed_on", "as_of": "2021-02-03"}
    if "date" in options and (day := draw(st.sampled_from([None, "trained_until", "rule_since"]))):
        options[day] = "2020-04-01"
    if draw(st.booleans()):
        options["assume"] = []
    seen = log["accepted"] == 1
    if "trial_chance" in options:
        log["chance"] = np.where(seen, 0, draw(st.sampled_from([0.5, 1, 1 / 64])))
        log["drawn"] = (rng.random(size) < log["chance"]) * 1
        seen, options["trial_drawn"] = seen | (log["drawn"] == 1), "drawn"
    if draw(st.booleans()):
        seen, options["missing_outcome"] = seen & (rng.random(size) < 0.9), "unknown"
    log["failed"], day = log["would_fail"].where(seen), log["date"] + log.pop("lag")
    if "failed_on" in options:
        log["failed"] *= day <= options["as_of"]
        log["failed_on"] = day.where(log["failed"] == 1)
    return log, options


def audited(log, options):
    with suppress(sl.InputError):
        return evaluate(log, **options)
    return assume(False)


def assert_same_tables(first, second):
    for name in TABLES:
        tables = getattr(first, name), getattr(second, name)
        pd.testing.assert_frame_equal(*tables, rtol=1e-9, atol=1e-12, obj=name)


def saved(log, folder, suffix, write):
    write(log, path := Path(folder) / f"log{suffix}")
    return path


FORMS = {
    "column order": lambda log, _: log[log.columns[::-1]],
    "unused columns": lambda log, _: log.assign(comment="a, b", empty=None, row=log.index),
    "nullable types": lambda log, _: log.convert_dtypes(),
    "Arrow types": lambda log, _: log.convert_dtypes(dtype_backend="pyarrow"),
    "float32": lambda log, _: log.astype(dict.fromkeys(log.select_dtypes(float), "float32")),
    "CSV": lambda log, to: saved(log, to, ".csv", lambda t, p: t.to_csv(p, index=False)),
    "European CSV": lambda log, to: saved(
        log, to, ".csv", lambda t, p: t.to_csv(p, sep=";", decimal=",", index=False)
    ),
    "Parquet": lambda log, to: saved(log, to, ".parquet", pd.DataFrame.to_parquet),
    "Excel": lambda log, to: saved(log, to, ".xlsx", lambda t, p: t.to_excel(p, index=False)),
}


@pytest.mark.slow
@given(audits(), st.lists(st.sampled_from(list(FORMS)), min_size=2, max_size=2, unique=True))
def test_the_form_of_a_log_changes_nothing(audit, forms):
    log, options = audit
    result = audited(log, options)
    for form in forms:
        with tempfile.TemporaryDirectory() as folder:
            assert_same_tables(evaluate(FORMS[form](log, folder), **options), result)


@given(audits(oddities=2))
def test_row_order_changes_nothing(audit):
    log, options = audit
    result = audited(log, options)
    assert_same_tables(evaluate(log.sample(frac=1, random_state=0), **options), result)


@pytest.mark.slow
@given(audits(without=["amount"]), st.sampled_from([1 / 8, 1024]))
def test_an_amount_never_counts_as_more_cases(audit, amount):
    """Where every case has one amount, however large, the log says no more than without it."""
    log, options = audit
    plain, weighted = (
        audited(log, options),
        audited(log.assign(a=amount), options | {"amount": "a"}),
    )
    for name in ("verdicts", "policies", "sensitivity", "trial", "metrics"):
        tables = (getattr(result, name).select_dtypes("number") for result in (plain, weighted))
        pd.testing.assert_frame_equal(*tables, rtol=1e-5, atol=1e-7, obj=name)


@pytest.mark.slow
@given(audits(oddities=3))
def test_any_log_gives_a_report_or_an_input_error(audit):
    result = audited(*audit)
    with tempfile.TemporaryDirectory() as folder:
        result.save(folder)
        page = (Path(folder) / "report.html").read_text()
    for text in (words(result), " ".join(page.split())):
        assert not {"nan", "nan%", "inf", "none."} & set(text.lower().split())
    assert len(result.cases()) == len(audit[0])


def assert_in_order(table, *columns):
    """Each column, or number, is at most each later one. Gaps are passed over."""
    values = np.array(
        [table[c] if isinstance(c, str) else [c] * len(table) for c in columns], float
    )
    wrong = np.any(values < np.fmax.accumulate(values) - 1e-9, axis=0)
    assert not wrong.any(), table[wrong].filter(columns)


@given(audits(oddities=2))
def test_every_estimate_lies_in_its_range(audit):
    result = audited(*audit)
    for name in TABLES:
        table = getattr(result, name)
        for figure in (c for c in table.select_dtypes("number") if f"{c}_low" in table):
            assert_in_order(table, f"{figure}_low", figure, f"{figure}_high")
        for limit in table.filter(regex="(fewer_failures|more_acceptances|from_score)"):
            assert_in_order(table, -1, limit, 1)
    assert_in_order(result.curves, 0, "ci_low", "failure_rate", "ci_high", "acceptance_rate")
    assert_in_order(result.verdicts, 0, "model_low", "estimate", "model_high", "acceptance_rate")
    assert_in_order(result.verdicts, 0, "human_low", "human_failure_rate", "human_high", 1)
    assert_in_order(result.groups, 0, "model_low", "lower_bound", "upper_bound", "model_high", 1)
    assert_in_order(result.trial, 0, "expected_failures", "approvals")
    assert_in_order(result.trial, 0, "chance", 1)
    for table in (result.metrics, result.calibration):
        assert_in_order(table, -1, "lower_bound", "estimate", "upper_bound", 1)
        assert_in_order(table, -1, "ci_low", "estimate", "ci_high", 1)
    order = "fewer_failures_low", "estimate_low", "fewer_failures", "estimate_high"
    assert_in_order(result.policies, *order, "fewer_failures_high")
    most = result.verdicts["human_high"].iloc[0]
    assert_in_order(result.policies, "fewer_failures_high", most)


@given(
    audits(
        2, without=["strata", "date", "automatic", "safety_score", "features", "weight", "rank_by"]
    )
)
def test_the_stated_rules_give_the_stated_figures(audit):
    log, options = audit
    result = audited(log, options)
    if "earns" in options:
        assert_overlay_accepts_as_stated(result, log, options.get("amount"))
    else:
        assert_rules_give_their_figures(result, log, options.get("lenient"), options.get("amount"))
