"""A quick version of results/beyond/training, and checks on its rivals and its arithmetic."""

import numpy as np
import pandas as pd
import pytest

from selective_labels.studies.experiments import study_tables, training
from selective_labels.studies.experiments.training_rules import RULE_WORLDS, rule_batch
from selective_labels.studies.figures.measures import training_study_figure


def test_the_correction_helps_where_something_is_hidden_and_is_harmless_elsewhere():
    worlds = ("family_support", "nothing_hidden")
    logs = {name: training.training_batch(name, "logistic", 20_000, 7, range(2)) for name in worlds}
    table = study_tables.training_table(logs)
    story, control = (table[table["world"] == name].set_index("method") for name in worlds)
    assert story.loc["correction", "gap_closed"] > 0.85
    assert story.loc[["reweighting", "fuzzy_augmentation"], "gap_closed"].max() < 0.3
    assert control.loc["correction", "log_loss_saved"] > -0.003
    assert control.loc["parcelling", "log_loss_saved"] < -0.003
    assert control["gap_closed"].isna().all()
    assert len(training_study_figure(table).legends[0].texts) == len(story)


def test_the_error_of_the_gap_closed_is_its_spread_over_studies():
    rng, methods = np.random.default_rng(0), ["accepted_only", "correction", "all_outcomes"]
    rows = pd.MultiIndex.from_product([range(30), methods], names=["replicate", "method"])

    def study():
        loss = rng.normal([0.7, 0.62, 0.6], 0.01, (30, 3)) + rng.normal(0, 0.05, (30, 1))
        return pd.DataFrame({"log_loss": loss.ravel(), "auc": 0.5}, rows).reset_index()

    table = study_tables.training_table({str(i): study() for i in range(100)})
    correction = table[table["method"] == "correction"]
    assert correction["gap_closed"].mean() == pytest.approx(0.8, abs=0.01)
    assert correction["gap_closed_se"].mean() == pytest.approx(
        correction["gap_closed"].std(), rel=0.2
    )


def test_parcelling_triples_the_odds_within_bands():
    rng = np.random.default_rng(0)
    risk, seen = rng.random(100_000), rng.random(100_000) < 0.5
    failed = np.where(seen, rng.random(len(risk)) < np.where(risk < 0.5, 0.1, 0.5), np.nan)
    labels = training.parcelled(risk, failed, rng)
    assert labels[~seen & (risk < 0.45)].mean() == pytest.approx(0.25, abs=0.015)
    assert labels[~seen & (risk > 0.55)].mean() == pytest.approx(0.75, abs=0.015)


def test_reweighting_restores_the_mix_of_all_cases():
    """A straight line can't fit a U, so its level depends on which cases it is shown."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (40_000, 1))
    seen = rng.random(len(x)) < 1 / (1 + np.exp(2.5 * x[:, 0]))
    failed = np.where(seen, rng.random(len(x)) < x[:, 0] ** 2, np.nan)
    risk = training.reweighted("logistic", x, failed).predict_proba([[-1], [1]])[:, 1]
    assert risk == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "logs"), [("logistic", 12), ("gradient_boosting", 3)])
@pytest.mark.parametrize(
    "world", ["cut_off", "cut_off_unnamed", "band_on_feature", "band", "unrelated"]
)
def test_told_of_a_rule_training_beats_the_usual_model(world, model, logs):
    loss = rule_batch(world, model, 22, range(logs))
    saved = loss["accepted_only"] - loss["correction"]
    assert saved.mean() > 2 * saved.sem()


def test_no_log_shows_whether_unnamed_rejections_are_unrelated_to_risk():
    harmless, doomed = (
        RULE_WORLDS[name].draw(np.random.default_rng(0))
        for name in ("unrelated_untold", "doomed_untold")
    )
    assert doomed.pop("would_fail").mean() > harmless.pop("would_fail").mean() + 0.1
    pd.testing.assert_frame_equal(harmless, doomed)
