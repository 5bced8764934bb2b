"""What the commands do to a folder that already holds files."""

import pandas as pd
import pytest
from helpers import FLAGS, claims, evaluate, run

import selective_labels as sl
from selective_labels.audit import evaluation
from selective_labels.files.folders import Listing
from selective_labels.offsets.jobs import fit as offset_files

FIT = ["--target", "claims", "--family", "poisson", "--exposure", "years"]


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
    evaluate(small_log).save(tmp_path, figures=True)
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
    assert (tmp_path / "coefficients.csv").read_text() == "mine"
    assert run(*fit).exit_code == 0
    assert (tmp_path / "coefficients.edited-1.csv").read_text() == "mine"
