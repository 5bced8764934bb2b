"""The manual is in step with the code, and with itself."""

import re
import runpy

import pandas as pd
import pytest
from helpers import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "results/README.md"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {
        re.sub(r"[^\w -]", "", heading, flags=re.ASCII).lower().replace(" ", "-")
        for heading in headings
    }


def test_the_reference_is_that_of_todays_docstrings():
    generated = runpy.run_path(ROOT / "docs/build_api.py")["page"]()
    assert generated == (ROOT / "docs/reference/api.md").read_text(), "Run python docs/build_api.py"
    assert "|  |" not in generated, "An exported method has no docstring"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_table_of_the_evidence_is_built_and_has_one_place():
    tables = runpy.run_path(ROOT / "docs/build_evidence.py")["TABLES"]
    pages = "".join(page.read_text() for page in ROOT.glob("docs/evidence/*.md"))
    assert sorted(re.findall(r"<!-- table: (\S+) -->\n\n\|", pages)) == sorted(tables)


def test_a_table_is_replaced_from_its_results_and_the_text_is_spared(tmp_path):
    filled = runpy.run_path(ROOT / "docs/build_evidence.py")["filled"]
    page = "Before.\n\n<!-- table: beta_z -->\n\n| stale |\n|---|\n\nAfter.\n"
    assert filled(page, tmp_path) == page
    (tmp_path / "paper").mkdir()
    errors = pd.DataFrame({"value": [0.0, 0.5], "method": "contraction", "mae": [0.25, None]})
    errors.to_csv(tmp_path / "paper/beta_z.csv")
    table = "| method | 0 | 0.5 |\n|---|---|---|\n| contraction | 0.2500 | – |\n"
    assert filled(page, tmp_path) == page.replace("| stale |\n|---|\n", table)


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/tutorials/*.md")), ids=lambda p: p.stem)
def test_a_tutorial_runs_and_prints_what_it_quotes(page, tmp_path):
    script = runpy.run_path(ROOT / "docs/follow_tutorials.py")
    assert script["follow"](page, tmp_path) == []
    assert all((tmp_path / picture).exists() for picture in script["PICTURES"][page.stem])
