"""A new world and a new method. docs/tasks/own-study.md runs them."""

import numpy as np
import pandas as pd

import selective_labels as sl


def clinic(seed: int, private: float = 1, doctors: int = 20, patients: int = 400) -> pd.DataFrame:
    """Doctors send patients home or admit them. They see frailty, which the records lack."""
    rng = np.random.default_rng(seed)
    doctor = np.repeat(np.arange(doctors), patients)
    age, frailty = rng.normal(60, 12, len(doctor)), rng.normal(size=len(doctor))
    danger = (age - 70) / 12 + private * frailty
    nerve = np.quantile(danger, rng.uniform(0.4, 0.9, doctors))
    columns = {
        "judge": doctor,
        "age": age,
        "accepted": danger + rng.normal(0, 0.5, len(doctor)) < nerve[doctor],
        "would_fail": danger + rng.logistic(size=len(doctor)) > 0,
    }
    return pd.DataFrame(columns)


def doubled_odds(cases: sl.Cases, rates: np.ndarray) -> np.ndarray:
    """Suppose that a rejected case has twice the odds of failing that the model gives it."""
    if_rejected = 2 * cases.score / (1 + cases.score)
    return cases.failure_rate(np.where(cases.observed, cases.failed, if_rejected), rates)
