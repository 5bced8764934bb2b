"""What the commands do to a folder that already holds files."""

import pandas as pd
import pytest
from helpers import FLAGS, claims, evaluate, run

import selective_labels as sl
from selective_labels.audit import evaluation
from selective_labels.files.folders.listing import Listing
from selective_labels.offsets.jobs import fit as offset_files

FIT = ["--target", "claims", "--family", "poisson", "--exposure", "years"]
# What version 0.1.0 left of a GLM's results, once Snakemake had deleted the declared outputs.
UNLISTED = {
    "lift.csv": "band,rows,exposure,actual,expected,actual_to_expected\n",
    "lorenz.csv": "exposure_share,actual_share\n",
    "coefficients.csv": "stage,term,estimate,se,p_value\n",
    "accuracy.pdf": "%PDF-1.4\n",
}


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = claims(200)
    X.assign(claims=y).to_csv("book.csv", index=False)
    return tmp_path / "book.csv"


def test_no_command_starts_work_that_would_overwrite_its_input(book, tmp_path):
    for command, name, flags in (
        (["evaluate"], "curves.csv", FLAGS),
        (["offsets", "fit"], "metrics.csv", FIT),
        (["offsets", "fit"], "relativities.csv", FIT),
    ):
        (tmp_path / name).write_text("not even read")
        assert "would be overwritten" in run(*command, name, *flags, "--out", tmp_path).stderr
        assert (tmp_path / name).read_text() == "not even read"


def test_saving_spares_the_log_and_writes_the_names_it_declares(small_log, tmp_path):
    evaluate(small_log).save(tmp_path)
    written, declared = set(Listing.read(tmp_path).digests), evaluation.RESULTS
    assert {*declared.always} <= written <= {*declared.always, *declared.sometimes}

    small_log.to_csv(log := tmp_path / "curves.csv", index=False)
    with pytest.raises(sl.InputError, match="would be overwritten"):
        evaluate(log).save(tmp_path)
    assert len(pd.read_csv(log)) == len(small_log)


def test_a_glms_tables_go_only_if_a_run_wrote_them(book, tmp_path):
    fit = ["offsets", "fit", book, *FIT, "--out", "."]
    assert run(*fit).exit_code == 0
    written, declared = set(Listing.read(tmp_path).digests), offset_files.RESULTS
    assert {*declared.always, "relativities.csv"} <= written
    assert written <= {*declared.always, *declared.sometimes}

    (tmp_path / "coefficients.csv").write_text("mine")
    (tmp_path / "lift.csv").write_text("edited")
    done = run(*fit, "--learner", "lightgbm")
    assert "Note. 'lift.csv' had been edited" in done.stderr
    assert not (tmp_path / "relativities.csv").exists()
    assert "overwrite 'coefficients.csv'" in run(*fit).stderr
    assert (tmp_path / "coefficients.csv").read_text() == "mine"


def test_results_of_the_first_release_are_replaced(book, tmp_path):
    for name, text in (UNLISTED | {"relativities.csv": "my,own\n"}).items():
        (tmp_path / name).write_text(text)
    assert run("offsets", "fit", book, *FIT, "--learner", "lightgbm", "--out", ".").exit_code == 0
    assert not (tmp_path / "coefficients.csv").exists()
    assert len(pd.read_csv("lift.csv")) > 1
    assert (tmp_path / "relativities.csv").read_text() == "my,own\n"


def test_one_copied_table_is_no_earlier_run(tmp_path):
    (tmp_path / "coefficients.csv").write_text(UNLISTED["coefficients.csv"])
    assert Listing.read(tmp_path).digests == {}
