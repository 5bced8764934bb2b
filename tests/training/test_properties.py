"""What holds of `train` and `SelectionClassifier` for any log, under any mix of options."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

import selective_labels as sl
from selective_labels.audit.options import AuditOptions
from selective_labels.training.job.files import train_file

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

FEATURES = ["x", "grade", "income", "region", "owner"]
OPTIONS = [
    {"decision_maker": None},
    {"strata": "branch"},
    {"incumbent": "grade"},
    {"cluster": "family"},
    {"date": "day"},
    {"date": "day", "matures_after": 60},
    {"trial_chance": "chance", "trial_drawn": "drawn"},
]
REPORT_OPTIONS = [{"amount": "asked"}, {"group": "region"}, {"score": "grade"}, {"truth": "truth"}]
MODELS = ["logistic", "logistic", "scorecard", "gradient_boosting"]


def first_rows(log, size=1):
    return log.index < size


ODDITIES = {
    "ties": lambda log: log.assign(x=log["x"].round().clip(0, 1), grade=3),
    "gaps": lambda log: log.assign(x=log["x"].mask(log.index % 3 > 0), region=None),
    "one value among gaps": lambda log: log.assign(income=log["income"].where(first_rows(log))),
    "huge": lambda log: log.assign(x=log["x"].mask(first_rows(log), 1e300)),
    "tiny": lambda log: log.assign(x=log["x"] * 1e-200),
    "no failure": lambda log: log.assign(truth=0),
    "no success": lambda log: log.assign(truth=1),
    "few failures": lambda log: log.assign(truth=1 * first_rows(log, 6)),
    "settled by x": lambda log: log.assign(truth=1 * (log["x"] > 0)),
    "no rejects": lambda log: log.assign(accepted=1),
    "one reject": lambda log: log.assign(accepted=1 * ~first_rows(log)),
    "a rule decides": lambda log: log.assign(accepted=1 * (log["x"] < 0.5)),
    "all or nothing": lambda log: log.assign(accepted=log["judge"] % 2),
    "a judge for each case": lambda log: log.assign(judge=log.index),
    "a tiny stratum": lambda log: log.assign(branch=log["branch"].mask(first_rows(log), "lone")),
    "a stratum for each judge": lambda log: log.assign(branch=log["judge"].astype(str)),
    "two clusters": lambda log: log.assign(family=log.index % 2),
    "one day": lambda log: log.assign(day="2021-03-04"),
}


def drawn_log(seed, size):
    """Its numbers are all held exactly by float32."""
    rng = np.random.default_rng(seed)
    judge, x, hunch = rng.integers(0, 6, size), *rng.standard_normal((2, size))
    columns = {
        "judge": judge,
        "accepted": 1 * (x + hunch < 0.8 * judge - 1.2),
        "truth": 1 * (x + hunch + rng.standard_normal(size) > 0.3),
        "x": (64 * x).round() / 64,
        "grade": np.clip(3 + x + rng.standard_normal(size), 1, 5).astype(int),
        "income": rng.integers(80, 400, size) / rng.choice([4, 4, 4, np.nan], size),
        "region": rng.choice(["North", "South", "East [2]", None], size),
        "owner": rng.integers(0, 2, size),
        "branch": rng.choice(["east", "west"], size),
        "family": rng.integers(0, size, size),
        "day": (np.datetime64("2021-01-01") + rng.integers(0, 500, size)).astype(str),
        "asked": rng.integers(1, 50, size) * 100,
        "lot": rng.random(size),
    }
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class Job:
    seed: int
    size: int
    oddities: list[str]
    features: list[str]
    model: str
    more: list[dict]
    withdrawn: bool
    lost_outcomes: bool

    @property
    def options(self):
        options = {"decision_maker": "judge", "decision": "decision"}
        options |= {"ignore_decisions": "withdrawn"} if self.withdrawn else {}
        options |= {"missing_outcome": "unknown"} if self.lost_outcomes else {}
        return options | {name: value for more in self.more for name, value in more.items()}

    def log(self):
        log = drawn_log(self.seed, self.size)
        for name in self.oddities:
            log = ODDITIES[name](log)
        accepted, lot = log.pop("accepted") == 1, log.pop("lot")
        drawn = ~accepted & (lot < 0.25) & ("trial_drawn" in self.options)
        seen = (accepted | drawn) & ~(self.lost_outcomes & (log.index % 11 == 5))
        decision = np.where(accepted, "yes", "no")
        return log.assign(
            decision=np.where(self.withdrawn & (log.index % 13 == 7), "withdrawn", decision),
            failed=log["truth"].where(seen),
            chance=np.where(accepted, np.nan, 0.25),
            drawn=1 * drawn,
        )


def some_of(choices, least=0, most=3):
    return st.lists(st.sampled_from(choices), min_size=least, max_size=most, unique_by=str)


def jobs(options, sizes, most_oddities):
    return st.builds(
        Job,
        seed=st.integers(0, 2**16),
        size=st.sampled_from(sizes),
        oddities=some_of(list(ODDITIES), most=most_oddities),
        features=some_of(FEATURES, least=1, most=4),
        model=st.sampled_from(MODELS),
        more=some_of(options),
        withdrawn=st.booleans(),
        lost_outcomes=st.booleans(),
    )


def examples(share):
    """A share of the profile's number, since each example fits many models."""
    return settings(max_examples=max(1, round(share * settings().max_examples)))


def as_float32(log):
    return log.astype(dict.fromkeys(log.select_dtypes("float"), "float32"))


CHANGES = {
    "column order": lambda log: log.iloc[:, ::-1],
    "unused columns": lambda log: log.assign(remark="n/a", blank=np.nan, serial=log.index),
    "nullable": lambda log: log.convert_dtypes(),
    "arrow": lambda log: log.convert_dtypes(dtype_backend="pyarrow"),
    "float32": as_float32,
}
WRITERS = {
    "log.csv": lambda log, path: log.to_csv(path, index=False),
    "log.tsv": lambda log, path: log.to_csv(path, index=False, sep="\t"),
    "log.parquet": lambda log, path: log.to_parquet(path),
    "log.feather": lambda log, path: log.to_feather(path),
    "log.xlsx": lambda log, path: log.to_excel(path, index=False),
}


def changed(log, changes):
    for name in changes:
        log = CHANGES[name](log)
    return log


def classified(job, log):
    """Features are listed only where X has unused columns; otherwise X's order is theirs."""
    listed = job.features if "remark" in log else None
    used = {*job.features, *job.options.values()}
    X = log.drop(columns="failed") if listed else log[[name for name in log if name in used]]
    model = sl.SelectionClassifier(job.model, features=listed, **job.options)
    model.fit(X, log["failed"])
    event(f"corrected: {model.corrected_}")
    return model, model.predict_proba(X)


def trained(job, log, name="log.csv"):
    """The page, and each table of results."""
    given = {"outcome": "failed", "features": job.features, "model": job.model, "train_on": "both"}
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, name), Path(folder, "out")
        WRITERS[name](log, path)
        train_file(path, AuditOptions.checked(job.options | given), out)
        read = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
        tables = {f.stem: read[f.suffix](f) for f in out.iterdir() if f.suffix in read}
        event(f"corrected: {'usual_risk' in tables['scores']}")
        tables["scores"] = tables["scores"].filter(["trained_risk", "usual_risk", "risk_basis"])
        return (out / "report.html").read_text(), tables


def assert_within(table, columns, low, high):
    values = table[columns].to_numpy(float)
    assert not np.any((values < low - 1e-9) | (values > high + 1e-9)), table


@examples(0.32)
@given(jobs(OPTIONS, [1200, 150], 0), some_of(list(CHANGES), least=1))
def test_the_classifier_ignores_how_a_table_is_held(job, changes):
    log = job.log()
    (first, expected), (second, found) = (classified(job, x) for x in (log, changed(log, changes)))
    assert second.corrected_ == first.corrected_
    assert second.classes_.tolist() == first.classes_.tolist()
    np.testing.assert_allclose(found, expected, atol=1e-6)


@examples(0.32)
@given(jobs(OPTIONS, [1200, 150], 0), st.booleans())
def test_the_classifier_ignores_row_order_and_the_names_of_levels(job, ties):
    log = ODDITIES["ties"](job.log()) if ties else job.log()
    other = log.sample(frac=1, random_state=job.seed)
    other["region"] = other["region"].replace({"North": "Zenith", "South": "Antarctic"})
    (_, expected), (_, found) = (
        classified(replace(job, model="logistic"), x) for x in (log, other)
    )
    np.testing.assert_allclose(found, expected[other.index], atol=1e-6)


@examples(1.2)
@given(jobs(OPTIONS, [1200, 150, 12, 2], 3))
def test_the_classifier_gives_probabilities_or_a_clear_refusal(job):
    try:
        _, chances = classified(job, job.log())
    except sl.InputError:
        event("refused")
        return
    assert chances.shape == (job.size, 2)
    assert np.all((chances >= 0) & (chances <= 1))
    np.testing.assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.slow
@examples(0.08)
@given(
    jobs(OPTIONS + REPORT_OPTIONS, [1200, 150], 0),
    some_of(list(CHANGES)),
    st.sampled_from(list(WRITERS)[::-1]),
)
def test_train_ignores_how_a_file_is_saved(job, changes, name):
    _, expected = trained(job, log := job.log())
    _, found = trained(job, changed(log, changes), name)
    assert found.keys() == expected.keys()
    for table in expected:
        pd.testing.assert_frame_equal(found[table], expected[table], check_dtype=False, atol=1e-9)


@pytest.mark.slow
@examples(0.32)
@given(jobs(OPTIONS + REPORT_OPTIONS, [1200, 150, 40, 12], 3))
def test_train_gives_a_report_within_range_or_a_clear_refusal(job):
    try:
        page, tables = trained(job, job.log())
    except sl.InputError:
        event("refused")
        return
    assert page.rstrip().endswith("</html>")
    scores = tables["scores"]
    assert len(scores) == job.size
    assert scores.notna().all(axis=None)
    assert_within(scores, scores.columns.drop("risk_basis"), 0, 1)
    assert_within(tables["training"], ["mean_risk", "failure_rate"], 0, 1)
    assert_within(tables["training"], ["log_loss"], 0, 35)
    assert_within(tables["curves"], ["acceptance_rate", "failure_rate", "ci_low", "ci_high"], 0, 1)
    limits = ["estimate", "ci_low", "ci_high", "accepted_only", "lower_bound", "upper_bound"]
    assert_within(tables["metrics"].query("metric != 'gini'"), limits, 0, 1)
    assert_within(tables["metrics"], limits, -1, 1)
