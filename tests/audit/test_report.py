"""What a reader sees of the audit's page before opening anything."""

import hashlib
import html
import re
from importlib.metadata import version

import pandas as pd
import pytest
from helpers import run

import selective_labels as sl

ODD = "<b>$\\frac{1}$ {{ 7*7 }}</b>"
SHOP = "Shop {} of the north, and of the islands that lie off its coast"
FLAGS = (
    "--decision-maker officer --automatic SYSTEM --incumbent scorecard --decision decision "
    "--accepted approved --outcome defaulted --amount amount --earns 0.07 --costs 0.7 --date date"
)


def in_view(page):
    shown = re.sub(r"(?s)<head>.*</head>|</summary>.*?</details>", " ", page)
    return " ".join(html.unescape(re.sub("<.*?>", " ", shown)).split())


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """With many models, subgroups, warnings and notes, and a name that is not plain text."""
    folder, log = tmp_path_factory.mktemp("report"), sl.simulate(extract="scorecard", judges=8)
    log = log.rename(columns={"pd": ODD}).assign(shop=[SHOP.format(i % 12) for i in log.index])
    log.loc[::7, "officer"] = "SYSTEM"  # which its cut-off then can't explain
    log.loc[::50, "decision"], log.loc[::90, ODD] = "withdrawn", None
    log.loc[::50, "defaulted"], log[ODD] = None, log[ODD] / 2
    log.to_csv(folder / "loans.csv", index=False)
    more = ["--score", ODD, "--score", "utilisation", "--group", "shop", "--rejected", "declined"]
    more += ["--ignore-decisions", "withdrawn", "--missing-score", "riskiest"]
    done = run(
        "evaluate",
        folder / "loans.csv",
        *FLAGS.split(),
        *more,
        "--figures",
        "--out",
        folder / "out",
    )
    return folder, done.stdout, (folder / "out/report.html").read_text()


def test_the_page_and_the_terminal_stay_short(crowded):
    _, terminal, page = crowded
    assert 300 < len(in_view(page).split()) <= 800
    assert "<details open" not in page
    assert len(terminal.splitlines()) <= 24
    assert "calibration" in terminal.lower()
    assert page.count("The probability is too low") == 1


def test_the_first_page_has_the_decision_and_says_where_it_came_from(crowded):
    folder, _, page = crowded
    first = page.partition("<h2>")[0]
    digest = hashlib.sha256((folder / "loans.csv").read_bytes()).hexdigest()
    wanted = ["The rule.", "The gain.", "Subgroups.", "The basis.", "Left out: 600 rows"]
    wanted += ["loans.csv", digest, "earns = 0.07", version("selective-labels")]
    assert [part for part in wanted if part not in in_view(first)] == []
    assert first.count("<img") == 1
    assert {"profit.png", "periods.png"} <= {file.name for file in (folder / "out").iterdir()}


def test_no_best_estimate_is_shown_once_its_check_has_failed(crowded):
    folder, terminal, page = crowded
    checks, metrics = (pd.read_csv(folder / f"out/{name}.csv") for name in ("checks", "metrics"))
    assert checks.query("check == 'rule_explains'")["status"].item() == "warning"
    assert "best estimate: " not in terminal + page
    assert "{ci_low:.3f} to {ci_high:.3f}".format(**metrics.iloc[0]) not in page


def test_users_text_stays_text(crowded):
    page = crowded[2]
    assert "<b>" not in page
    assert "{{ 7*7 }}</b>" in in_view(page)
