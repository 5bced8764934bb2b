import pytest
import yaml
from helpers import ROOT

from selective_labels.studies.experiments.advice import advice_batch
from selective_labels.studies.experiments.study import Study

WORLDS = yaml.safe_load((ROOT / "config.yaml").read_text())["coverage"]["advice"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WORLDS if name != "young"])
def test_useless_scores_are_seldom_advised_and_settled_logs_never_refused(name):
    """Of 16 logs, four would be rare (p = 0.007) at a true rate of 5%, and three at 2%."""
    found = advice_batch(Study(simulation=WORLDS[name]), range(16)).sum()
    assert found["refused"] == 0
    assert found.filter(like="_advised").drop("challenger_advised").max() < 4
    assert found["independent_raised"] < 3
    if name == "falling_risk":
        assert found["settled_raised"] > 12
    else:
        assert found["settled_raised"] < 3
    assert name == "skilled_lenient" or found["challenger_advised"] >= 8


def test_a_young_book_is_refused():
    assert advice_batch(Study(simulation=WORLDS["young"]), range(40))["refused"].mean() >= 0.95
