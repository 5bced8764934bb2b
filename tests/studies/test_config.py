from pathlib import Path

import pytest
import yaml
from helpers import ROOT

import selective_labels as sl
from selective_labels.simulation.world import World
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import library_files


@pytest.fixture
def config():
    return yaml.safe_load((ROOT / "config.yaml").read_text())


def test_config_lists_every_simulation_parameter_at_its_default(config):
    assert config["simulation"] == World().model_dump()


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
