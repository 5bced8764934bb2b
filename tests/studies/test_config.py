import json
import re
import sys
from pathlib import Path

import jsonschema
import pydantic
import pytest
import yaml
from helpers import ROOT
from snakemake.utils import update_config

import selective_labels as sl
from selective_labels.methods.registry import built_in
from selective_labels.simulation.world import World
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import ALL_BUT_THE_GLM, OFFSETS, PACKAGE, library_files
from selective_labels.studies.experiments import replicate
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.schema import schema_text

SCHEMA = ROOT / "workflow/schemas/config.schema.json"


@pytest.fixture
def config():
    return yaml.safe_load((ROOT / "config.yaml").read_text())


def test_the_papers_world_is_the_simulators_default(config):
    assert World.checked(config["simulation"]) == World()


@pytest.mark.skipif(
    tuple(map(int, pydantic.VERSION.split(".")[:2])) < (2, 12), reason="It words schemas otherwise"
)
def test_the_schema_is_that_of_todays_model():
    assert SCHEMA.read_text() == schema_text(), "Run make schema"


def schema_faults(config, overlay):
    update_config(config, overlay)
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    return [fault.message for fault in validator.iter_errors(config)]


def test_the_schema_takes_every_config_that_we_show(config):
    pages = ("reference/config.md", "tasks/own-study.md", "tasks/real-logs.md")
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    files = [*ROOT.glob("workflow/configs/*"), *ROOT.glob("tests/saved_models/*/*.yaml")]
    for shown in [*re.findall(r"(?s)```yaml\n(\w.*?)```", text), *map(Path.read_text, files)]:
        assert schema_faults(config, yaml.safe_load(shown)) == []


@pytest.mark.parametrize(
    "overlay",
    [{"replicats": 5}, {"simulation": {"max_rate": 2}}, {"sweeps": {"beta_z": {"valeus": [1]}}}],
)
def test_the_schema_finds_faults(config, overlay):
    assert schema_faults(config, overlay)


def test_docs_describe_every_key():
    page = (ROOT / "docs/reference/config.md").read_text()
    assert [
        key for key in [*World.model_fields, *Config.model_fields] if f"`{key}`" not in page
    ] == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replicats": 5}, "Unknown key 'replicats'. Did you mean 'replicates'"),
        ({"simulation": {"max_rate": 1.5}}, r"simulation.max_rate: .* not 1.5"),
        ({"methods": ["contractoin"]}, "methods: .* Did you mean 'contraction'"),
        ({"figures": {"colours": {"human": "blu"}}}, "figures.colours.human: 'blu' is not a"),
        ({"world_parameters": {"a": 1}}, "needs a world of your own"),
        ({"offset_models": {"a": {"path": "", "target": "y"}}}, "holds the results too"),
        ({"model": "svm"}, "model: .*'logistic'"),
        ({"sweeps": {"s": {"parameter": "beta", "values": [1]}}}, "sweeps.s: .* 'beta'"),
        ({"sweeps": {"s": {"parameter": "judges", "values": [5, -1]}}}, "sweeps.s: judges: .* -1"),
        ({"sweeps": {"../s": {"parameter": "judges", "values": [5]}}}, "only letters"),
        ({"offset_models": {"a": {"path": "{x}.csv", "target": "y"}}}, "a.path: .* braces"),
        ({"decisions": {"replicates": 2, "worlds": {"a": {"days": 9}}}}, "worlds.a: .* days"),
        ({"sweeps": {"s": {"grid": {"a": [1]}, "method_parameters": "b"}}}, "'b', which is not"),
        ({"sweeps": {"s": {"grid": {"a": [1]}, "method_parameters": "a"}}}, "None of .* 'a'"),
        ({"real_logs": {"logs": {"a": {"source": "umpire"}}}}, "real_logs.logs.a: source"),
        ({"real_logs": {"logs": {"a": {"path": "x.csv", "decision": "d"}}}}, "a: Name one column"),
        ({"logs": {"a": {"path": "x.csv"}}}, "logs.a.decision: This key is required"),
    ],
)
def test_faults_are_named(config, change, message):
    with pytest.raises(sl.InputError, match=message):
        Config.checked(config | change)


def test_a_script_depends_on_just_the_code_that_it_uses():
    def names(script):
        return {Path(file).name for file in library_files(ROOT / "scripts" / script)}

    assert {"split.py", "ranking.py", "bench.py"} <= names("split.py")
    assert "style.py" not in names("split.py")
    assert "veto.py" not in names("summarise.py")
    assert {"audit.html", "figures.py"} <= names("audit_log.py")


@pytest.mark.parametrize("model", ["logistic", "scorecard"])
def test_the_modules_that_a_job_leaves_out_of_its_digest_never_run(model):
    study = Study(methods=list(built_in()), model=model, simulation={"judges": 8}, confidence=0.9)
    replicate.run_batch(study, [0])  # so that what follows imports nothing
    table = study.draw(0)
    for step, unused in (
        (replicate.split_cases, OFFSETS),
        (replicate.score_test_cases, ALL_BUT_THE_GLM),
        (replicate.estimate_curves, OFFSETS),
    ):
        ran = set()
        sys.setprofile(lambda frame, *_, ran=ran: ran.add(frame.f_code.co_filename))
        try:
            table = step(study, 0, table)
        finally:
            sys.setprofile(None)
        ours = {file for file in ran if file.startswith(str(PACKAGE))}
        counted = {
            *library_files(Path(replicate.__file__), unused),
            str(PACKAGE / "old_pickles.py"),
        }
        assert ours and ours - counted == set()
