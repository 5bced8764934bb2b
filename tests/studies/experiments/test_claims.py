import pandas as pd

from selective_labels.studies.experiments.claims import check_claims
from selective_labels.studies.experiments.replicate import run_batch
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.summaries import mean_curves


def main_claims(**world):
    study = Study(simulation=world, methods=["truth", "human", "contraction", "labeled_only"])
    return list(check_claims({"ar_fr_curves": mean_curves(run_batch(study, range(10)))})["holds"])


def test_claims_hold_in_the_papers_world():
    assert main_claims() == [True, True, True]


def test_claims_fail_where_they_are_false():
    assert main_claims(noise_sd=1)[1:] == [False, False]
    assert not main_claims(beta_z=5, max_rate=0.5)[0]


def test_a_trend_must_exceed_its_noise_and_not_reverse():
    def holds(errors, se):
        sweep = pd.DataFrame({"value": [1, 2, 3], "method": "contraction", "mae": errors, "se": se})
        return check_claims({"lenient_caseload": sweep})["holds"].item()

    assert holds([0.03, 0.02, 0.01], 0.001)
    assert not holds([0.03, 0.02, 0.01], 0.02)
    assert not holds([0.03, 0.05, 0.01], 0.001)
