"""Nothing of the user's is lost, and a folder of results holds one whole run."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notice
from selective_labels.files.folders import Results
from selective_labels.files.staging import staged, write_text

RESULTS = Results("count", always=["a.csv", "b.csv"], sometimes=["rare.csv"])
OLD = dict.fromkeys(["a.csv", "b.csv", "rare.csv"], "old")
NEW = dict.fromkeys(["a.csv", "b.csv", "extra.csv"], "new")
MINE = {"notes.txt": "mine"}

# Writes NEW, but is killed, or meets an error, at the given change to the file system.
INTERRUPTED = f"""
import itertools, os, sys
from selective_labels.files.folders import Results

folder, how, step = sys.argv[1:]
steps = itertools.count()

def interrupt(event, _):
    changes = ("os.rename", "os.remove", "os.rmdir", "shutil.copyfile")
    if event in changes and next(steps) == int(step):
        if how == "kill":
            os._exit(9)
        raise OSError("No space left")

sys.addaudithook(interrupt)
with Results("count", []).replacing(folder) as scratch:
    for name in {list(NEW)}:
        (scratch / name).write_text("new")
sys.exit(next(steps) > int(step))  # some errors are passed over, but more steps may follow
"""


def fill(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


def save(folder, files, results=RESULTS, keep=()):
    with results.replacing(folder, keep) as scratch:
        fill(scratch, files)


def shown(folder):
    return {file.name: file.read_text() for file in folder.glob("[!.]*") if file.is_file()}


@pytest.mark.parametrize("how", ["kill", "error"])
@pytest.mark.slow
def test_an_interruption_at_any_step_leaves_one_run(tmp_path, how):
    seen = []
    for step in itertools.count():
        save(folder := tmp_path / str(step), OLD)
        fill(folder, MINE)
        command = [sys.executable, "-c", INTERRUPTED, folder, how, str(step)]
        status = subprocess.run(command, capture_output=True).returncode
        seen.append(left := shown(folder))
        if how == "error":
            assert left in (OLD | MINE, NEW | MINE)
        else:
            assert any(MINE.items() <= left.items() <= (run | MINE).items() for run in (OLD, NEW))
            still_there = left | shown(folder / ".replaced-results")
            assert still_there.items() >= OLD.items() or left == NEW | MINE

        save(folder, third := {"a.csv": "third", "b.csv": "third"})
        assert shown(folder) == third | MINE
        assert not [path for path in folder.iterdir() if path.is_dir()]
        if status == 0:
            break
    assert OLD | MINE in seen
    assert seen[-1] == NEW | MINE


def test_only_an_earlier_runs_files_are_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path, {"rare.csv": "mine"})
    save(".", NEW)
    save(".", {"a.csv": "", "b.csv": ""})
    assert shown(Path()) == {"a.csv": "", "b.csv": "", "rare.csv": "mine"}


@pytest.mark.parametrize("name", ["a.csv", "extra.csv"])
def test_a_users_file_with_the_name_of_a_result_is_refused(tmp_path, name):
    fill(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match=f"overwrite '{name}'"):
        save(tmp_path, NEW)
    assert shown(tmp_path) == {name: "mine"}


def test_edited_results_are_kept(tmp_path):
    save(tmp_path, OLD)
    fill(tmp_path, {"a.csv": "edited", "rare.csv": "edited", "a.edited-1.csv": "earlier"})
    with pytest.warns(Notice, match="a.edited-2.csv"):
        save(tmp_path, NEW)
    kept = {"a.edited-1.csv": "earlier", "a.edited-2.csv": "edited", "rare.csv": "edited"}
    assert shown(tmp_path) == NEW | kept
    with pytest.warns(Notice, match="rare.edited-1.csv"):
        save(tmp_path, OLD)
    assert shown(tmp_path) == kept | OLD | {"rare.edited-1.csv": "edited"}


def test_another_commands_results_are_refused_until_deleted(tmp_path):
    save(tmp_path, {"model.json": "fitted"}, Results("fit", []))
    with pytest.raises(InputError, match="results of `fit`"):
        RESULTS.check(tmp_path)
    (tmp_path / "model.json").unlink()
    save(tmp_path, NEW)
    assert shown(tmp_path) == NEW


def test_an_input_is_known_under_any_name(tmp_path):
    save(out := tmp_path / "out", OLD)
    (tmp_path / "soft.csv").symlink_to(out / "a.csv")
    (tmp_path / "hard.csv").hardlink_to(out / "rare.csv")
    (tmp_path / "alias").symlink_to(out)
    for spelling in ("soft.csv", "hard.csv", "alias/b.csv", "out/../out/a.csv"):
        with pytest.raises(InputError, match="would be overwritten"):
            RESULTS.check(out, keep=[tmp_path / spelling])
    with pytest.raises(InputError, match="a file is in the way"):
        RESULTS.check(out / "a.csv")


def test_what_a_killed_write_left_is_cleared_and_running_jobs_are_spared(tmp_path):
    job = "import os\nfrom selective_labels.files.staging import staged\n"
    job += "with staged('job.txt') as draft: draft.write_text('half'); os._exit(9)"
    with staged(tmp_path / "slow.txt") as draft:
        draft.write_text("slow")
        assert subprocess.run([sys.executable, "-c", job], cwd=tmp_path).returncode == 9
        assert not shown(tmp_path)
        write_text("whole", tmp_path / "job.txt")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["slow", "whole"]


def test_runs_at_once_leave_one_whole_run_and_no_lock(tmp_path):
    runs = [dict.fromkeys(["a.csv", "b.csv", f"{n}.csv"], str(n)) for n in range(4)]
    for attempt in range(5):
        folder = tmp_path / str(attempt)
        with ThreadPoolExecutor(len(runs)) as pool:
            list(pool.map(save, itertools.repeat(folder), runs))
        assert shown(folder) in runs
        assert [path.name for path in folder.glob(".*")] == [".selective-labels-results.json"]


@pytest.mark.parametrize("name", ["private.txt", "links/link.txt"])
def test_a_file_keeps_its_mode_and_links(tmp_path, name):
    (file := tmp_path / "private.txt").write_text("old")
    file.chmod(0o600)
    (tmp_path / "links").mkdir()
    (link := tmp_path / "links/link.txt").symlink_to("../private.txt")
    write_text("new", tmp_path / name)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink()
    assert len(list(tmp_path.rglob("*"))) == 3


def test_a_read_only_file_or_a_pipe_is_not_replaced(tmp_path):
    (file := tmp_path / "kept.txt").write_text("old")
    file.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write_text("new", file)
    assert file.read_text() == "old"
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link.txt").symlink_to("pipe")
    with pytest.raises(InputError, match="not a plain file"):
        write_text("new", tmp_path / "link.txt")
