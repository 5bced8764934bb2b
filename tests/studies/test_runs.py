"""Small end-to-end runs, in a copy of the pipeline and of the library."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import yaml
from helpers import ROOT, claims

SMALL = {
    "replicates": 4,
    "methods": ["truth", "contraction"],
    "sweeps": {
        "beta_z": {"parameter": "beta_z", "values": [0, 3], "methods": ["contraction"]},
        "shape": {
            "parameter": "z_distribution",
            "values": ["binary"],
            "label": "{Z} $ 'shape'",
            "beyond": True,
        },
    },
    "offset_experiments": {"run": ["link_effects"], "rows": 500},
    "offset_models": {
        "motor": {
            "path": "$my claims.csv",
            "target": "claims",
            "family": "poisson",
            "exposure": "years",
        }
    },
    "beyond": {
        "replicates": 2,
        "worlds": {"strong": {"beta_z": 3}},
        "small_replicates": 3,
        "small_worlds": {"shared": {"judges_per_case": 5}},
    },
    "decisions": {"replicates": 2, "worlds": {"noisy": {"noise_sd": 1}}},
    "training": {"replicates": 2, "cases": 2000, "worlds": {"family_support": "logistic"}},
}


class Pipeline:
    def __init__(self, folder):
        self.folder = folder
        for part in ("workflow", "scripts", "envs", "profiles", "src"):
            shutil.copytree(ROOT / part, folder / part)
        shutil.copy(ROOT / "Snakefile", folder)
        X, y, _ = claims(200)
        X.assign(claims=y).to_csv(folder / "$my claims.csv", index=False)
        self.config = yaml.safe_load((ROOT / "config.yaml").read_text()) | SMALL
        self.config["simulation"] |= {"judges": 20, "cases_per_judge": 200}

    def start(self, *arguments, **changes):
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config | changes))
        return subprocess.Popen(
            [sys.executable, "-m", "snakemake", *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder / "src")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, exit_code=0, **changes):
        process = self.start(*arguments, **changes)
        output = process.communicate()[0]
        assert process.returncode == exit_code, output
        return output

    def planned(self, *targets, **changes):
        output = self.run(*targets, "--dry-run", **changes)
        return set(re.findall(r"^ +output: (results/[^,\s]+)", output, re.MULTILINE))

    def table(self, name):
        return pd.read_csv(self.folder / "results" / name)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    pipeline = Pipeline(tmp_path_factory.mktemp("pipeline with spaces"))
    pipeline.run("--cores", "2")
    return pipeline


def test_every_result_is_built(built):
    for name in ("ar_fr_curves", "beta_z", "shape"):
        assert (built.folder / f"results/paper/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (built.folder / f"results/paper/{name}.pdf").read_bytes().startswith(b"%PDF")
    for name in ("paper/ar_fr_curves", "beyond/shape", "beyond/worlds.differences"):
        assert r"\toprule" in (built.folder / f"results/{name}.tex").read_text()
    assert list(built.table("paper/beta_z.csv"))[:4] == ["value", "method", "mae", "se"]
    assert set(built.table("paper/beta_z.curves.csv")["value"]) == {0, 3}
    assert {"extrapolation", "latent_logit"} <= set(built.table("beyond/worlds.csv")["method"])
    assert list(built.table("paper/claims.csv"))[:3] == ["claim", "holds", "evidence"]
    assert len(built.table("logs/example/verdicts.csv")) > 1
    assert "selection_model" in set(built.table("beyond/shape.csv")["method"])
    assert "selection_model" not in set(built.table("paper/shape.csv")["method"])
    assert built.table("beyond/worlds.csv")["mae"].gt(0).all()
    small = built.table("beyond/worlds.csv").query("world == 'shared'")
    assert list(small["method"]) == ["contraction", "selection_model"]
    assert list(small["replicates"]) == [3, 3]
    assert built.table("beyond/decisions.csv")["logs"].max() == 2
    assert (built.folder / "results/beyond/decisions.pdf").exists()
    assert built.table("beyond/training.csv")["replicates"].max() == 2
    shifts = built.table("offsets/link_effects.csv").query("variable == 'Link'")["value"]
    assert list(shifts) == pytest.approx([0.405465] * 15, abs=1e-6)
    assert (built.folder / "results/offsets/link_effects.pdf").exists()
    assert list(built.table("offsets/models/motor/metrics.csv")["rows"]) == [200, 200]
    provenance = json.loads((built.folder / "results/provenance.json").read_text())
    assert provenance["config"]["replicates"] == 4
    assert provenance["versions"]["pandas"] == pd.__version__
    table = (built.folder / "results/paper/beta_z.csv").read_bytes()
    assert (
        provenance["results_sha256"]["results/paper/beta_z.csv"]
        == hashlib.sha256(table).hexdigest()
    )
    assert built.planned() == set()


@pytest.mark.slow
def test_report_has_captions(built):
    built.run("--report", "report.html")
    assert "Monte Carlo standard errors" in (built.folder / "report.html").read_text()


def test_a_new_grid_value_runs_only_that_value_and_what_follows(built):
    sweeps = SMALL["sweeps"] | {"beta_z": SMALL["sweeps"]["beta_z"] | {"values": [0, 1, 3]}}
    assert built.planned(sweeps=sweeps) == {
        "results/work/sweeps/beta_z/1/0-3.csv",
        "results/paper/beta_z.csv",
        "results/paper/claims.csv",
        "results/provenance.json",
    }


def test_released_targets_keep_their_names(built):
    released = """all paper beyond logs offsets coverage umpires mammograms claims provenance
        simulate split fit_model method_curves mean_curves curves_figure sweep_point
        environment"""
    assert set(released.split()) <= set(built.run("--list-rules").split())


def test_an_upgrade_remakes_the_results_before_their_provenance(built):
    (upgrade := built.folder / "src/scipy-99.dist-info").mkdir()
    (upgrade / "METADATA").write_text("Name: scipy\nVersion: 99\n")
    planned = built.planned("results/provenance.json")
    shutil.rmtree(upgrade)
    assert "results/work/sweeps/beta_z/0/0-3.csv" in planned
    assert {"results/paper/beta_z.csv", "results/logs/example/report.html"} <= planned


def test_a_log_among_its_own_results_stops_before_snakemake_deletes_it(built):
    log = built.folder / "results/logs/example/curves.csv"
    entry = built.config["logs"]["example"] | {"simulate": None, "path": str(log)}
    output = built.run("--cores", "1", exit_code=1, logs={"example": entry})
    assert "its own results could overwrite it" in output
    assert log.exists()


def test_a_bad_config_stops_before_any_job(built):
    output = built.run("--cores", "1", exit_code=1, replicats=3)
    assert "Did you mean 'replicates'" in output
    assert "Traceback" not in output


@pytest.mark.slow
def test_numbers_survive_other_cores_batches_grids_and_a_kill(built, tmp_path):
    other = Pipeline(tmp_path)
    sweeps = {"beta_z": SMALL["sweeps"]["beta_z"] | {"values": [1, 3]}}
    command = ("results/paper/beta_z.csv", "--cores", "1")
    process = other.start(*command, sweeps=sweeps, replicates_per_job=3)
    while not list(tmp_path.glob("results/work/sweeps/*/*/*.csv")):
        assert process.poll() is None
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    other.run(*command, sweeps=sweeps, replicates_per_job=3)
    first, second = (p.table("paper/beta_z.csv").query("value == 3") for p in (built, other))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_every_study_is_a_target_by_its_name(built):
    names = {"ar_fr_curves", "beta_z", "shape", "worlds", "link_effects", "example", "motor"}
    assert names <= set(built.run("--list-rules").split())
    assert built.planned("beta_z", replicates=5) == {
        "results/work/sweeps/beta_z/0/0-4.csv",
        "results/work/sweeps/beta_z/3/0-4.csv",
        "results/paper/beta_z.csv",
    }


def test_a_jobs_log_says_what_it_did_and_how_long_that_took(built):
    logs = {p.stem: p.read_text() for p in built.folder.glob("results/work/job_logs/**/*.log")}
    assert all(re.search(r"Wrote results/.*\nTook [\d.]+ seconds.\n$", t) for t in logs.values())
    assert logs["contraction"].startswith("Estimate one method's curve")


def test_editing_the_library_reruns_the_rules_that_use_it(built):
    def after_editing(*modules):
        for module in modules:
            with (built.folder / "src/selective_labels" / module).open("a") as file:
                file.write("# edited\n")
        return built.planned("paper")

    unused = "offsets/tariffs/sql.py", "offsets/learners/boosters.py", "audit/report/figures.py"
    assert after_editing(*unused, "core/page.py") == set()
    planned = after_editing("core/style.py")
    assert "results/paper/beta_z.csv" in planned
    assert not any(path.startswith("results/work") for path in planned)
    planned = after_editing("offsets/learners/solvers.py")  # it fits the logistic model
    assert "results/work/sweeps/beta_z/0/0-3.csv" in planned
    assert "results/work/ar_fr_curves/0-3/cases.parquet" not in planned
    assert "results/work/ar_fr_curves/0-3/cases.parquet" in after_editing("simulation/bench.py")
