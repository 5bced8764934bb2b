"""A cap on each claim, its loading, and a check of the tariff that was signed."""

import numpy as np
import pandas as pd
import pytest
from helpers import claims, estimator, run_offsets

from selective_labels.offsets import FrequencySeverity, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, N, _ = claims(2000)
POLICIES = X.drop(columns="rule").assign(id=X.index, n=N)
CLAIMS = pd.DataFrame({"id": X.index.repeat(N)})
CLAIMS["paid"] = np.random.default_rng(0).lognormal(7, 1.5, len(CLAIMS)).round(2)
TOTAL = CLAIMS["paid"].sum()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    POLICIES.to_csv(folder / "policies.csv", index=False)
    CLAIMS.to_csv(folder / "claims.csv", index=False)
    flags = ["--claims", "n", "--exposure", "years", "--claim-cap", 10_000, "--caps", "n=,99"]
    said = run_offsets("fit", *inputs(folder), *flags, "--out", folder / "m")
    assert f"add up to the uncapped claims, {TOTAL:,.0f}" in said
    return folder


def inputs(folder, claims="claims.csv"):
    joined = ["--claims-file", folder / claims, "--policy-id", "id"]
    return [folder / "policies.csv", "--target", "paid", *joined]


def totals(folder, model, *flags, claims="claims.csv"):
    said = run_offsets("check", model, *inputs(folder, claims), *flags, "--out", folder / "c")
    assert "Without the model's cap" not in said
    return pd.read_csv(folder / "c/actual_expected.csv").query("role == 'overall'")


def test_each_claim_is_capped_and_one_row_brings_the_total_back(folder):
    capped = CLAIMS["paid"].clip(upper=10_000).groupby(CLAIMS["id"]).sum()
    parts = estimator("poisson", exposure="years", ignore="id"), estimator("gamma", ignore="id")
    plain = FrequencySeverity(*parts, claims="n").fit(POLICIES, capped.reindex(X.index).fillna(0))
    loading = TOTAL / plain.predict(X).sum()
    assert loading > 1.2
    tariff = pd.read_csv(folder / "m/tariff.csv")
    assert tariff.query("role == 'loading'")["relativity"].item() == pytest.approx(loading)
    assert pd.read_csv(folder / "m/relativities.csv")["relativity"][1] == pytest.approx(loading)
    duckdb = pytest.importorskip("duckdb")
    in_sql = duckdb.from_df(X).select((folder / "m/tariff.sql").read_text()).df().iloc[:, 0]
    for prices in (load(folder / "m").predict(X), load(folder / "m/tariff.csv").predict(X), in_sql):
        assert np.array(prices) == pytest.approx(loading * plain.predict(X))


def test_the_model_is_checked_whole_against_whole_claims_and_its_severity_against_capped(folder):
    found = totals(folder, folder / "m").set_index("part")
    assert found.loc["premium", ["actual", "expected"]].tolist() == pytest.approx([TOTAL] * 2)
    assert found.loc["severity", "actual"] == pytest.approx(CLAIMS["paid"].clip(upper=1e4).sum())


def test_its_tariff_is_checked_as_it_is_whether_edited_or_not(folder):
    own = totals(folder, folder / "m").iloc[0]
    metrics = pd.read_csv(folder / "c/metrics.csv").iloc[0]
    found = totals(folder, folder / "m/tariff.csv").iloc[0]
    figures = ["actual", "expected", "actual_low", "actual_high"]
    assert found[figures].tolist() == pytest.approx(own[figures].tolist())
    assert pd.read_csv(folder / "c/metrics.csv")["d2"][0] == pytest.approx(metrics["d2"])
    tariff = pd.read_csv(folder / "m/tariff.csv")
    tariff["selected"] = (1.1 * tariff["relativity"]).where(tariff["role"] == "loading")
    tariff.to_csv(folder / "edited.csv", index=False)
    edited = totals(folder, folder / "edited.csv", "--claims", "n", "--power", 1.7).iloc[0]
    assert edited[["before_edit", "expected"]].tolist() == pytest.approx([TOTAL, 1.1 * TOTAL])


def test_a_tariffs_open_claims_count_as_average_ones(folder):
    alone = CLAIMS.index[~CLAIMS["id"].duplicated(keep=False)][:50]
    (known := CLAIMS.assign(paid=CLAIMS["paid"].drop(alone))).to_csv(
        folder / "open.csv", index=False
    )
    found = totals(folder, folder / "m/tariff.csv", claims="open.csv")
    assert found["actual"].item() == pytest.approx(known["paid"].mean() * len(known))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--claim-cap", 0], "--claim-cap"),
        (["--claim-cap", 9, "--caps", "paid=,9"], "both cap 'paid'"),
    ],
)
def test_a_cap_that_makes_no_sense_is_refused(folder, flags, message):
    flags = [*flags, "--claims", "n", "--out", folder / "x"]
    assert message in run_offsets("fit", *inputs(folder), *flags, exit_code=1)
    assert "--claim-cap" in run_offsets("fit", *inputs(folder)[:3], *flags, exit_code=1)
