from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from selective_labels.studies.workers import succeeds

NONE = SimpleNamespace()


def run(folder, name, code):
    (script := folder / f"{name}.py").write_text(code)
    return succeeds(
        script, SimpleNamespace(input=NONE, params=NONE, output=[], log=[f"{script}.log"])
    )


def test_jobs_that_end_as_others_start_are_not_taken_for_failures(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        passed = list(pool.map(lambda job: run(tmp_path, job, ""), range(200)))
    assert passed.count(False) == 0


def test_a_killed_job_says_so(tmp_path, capsys):
    assert not run(tmp_path, "killed", "import os; os.kill(os.getpid(), 9)")
    assert "Signal 9 killed the job" in capsys.readouterr().err
