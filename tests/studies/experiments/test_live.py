import pytest
import yaml
from helpers import ROOT

from selective_labels.studies.experiments import live
from selective_labels.studies.experiments.study import Study

WORLDS = yaml.safe_load((ROOT / "config.yaml").read_text())["coverage"]["live"]


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_intervals_hold_and_noise_is_not_advised(name, monkeypatch):
    """Of twelve logs, a promise of 90% fails in five or more once in 230 times."""
    monkeypatch.setattr(live, "POPULATION", 800_000)
    found = live.live_batch(Study(simulation=WORLDS[name]), range(12))
    covers, advised = found.filter(like="_covers"), found.filter(like="_advised")
    assert covers.notna().all(axis=None)
    assert (covers.sum() >= 8).all()
    assert (advised.sum() <= 4).all()
    if name == "growing":
        assert found["profit_kept"].mean() > max(0.85, found["kept_by_mature"].mean())
    if name == "well_informed":
        for gain in ("veto_gain", "best_estimate"):
            assert found[gain].mean() == pytest.approx(found[f"settled_{gain}"].mean(), rel=0.2)
