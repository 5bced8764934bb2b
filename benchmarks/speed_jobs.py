"""The jobs that speed.py times: their inputs, their calls and commands, and their peers."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import selective_labels as sl
from selective_labels import offsets

Call = Callable[[pd.DataFrame], Callable[[], object]]  # what it does first is not timed


@dataclass(frozen=True)
class Job:
    """In a command, `{file}` is the input as CSV. It runs at the first two `sizes`."""

    data: Callable[[int], pd.DataFrame]
    sizes: tuple[int, ...]
    call: Call
    command: str | None = None
    peer: tuple[str, Call] | None = None
    peer_from: int = 0  # rows
    peer_script: tuple[str, str] | None = None  # the command's peer, run in a fresh Python


def flags(options: dict[str, Any]) -> str:
    return " ".join(
        f"--{name.replace('_', '-')} {value}"
        for name, given in options.items()
        for value in (given if isinstance(given, list) else [given])
    )


PLAIN = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed", "score": "x"}
LOANS = {"decision_maker": "officer", "automatic": "SYSTEM", "incumbent": "scorecard"}
LOANS |= {"decision": "decision", "accepted": "approved", "date": "date"}
LENDER = LOANS | {"outcome": "defaulted", "score": "pd", "amount": "amount"}
LENDER |= {"earns": 0.07, "costs": 0.7}
LIVE = LENDER | {"failed_on": "defaulted_on", "matures_after": 730, "as_of": "2024-12-31"}
FEATURES = ["debt_to_income", "utilisation", "days_overdrawn"]
POISSON = {"family": "poisson", "exposure": "Exposure"}
MOTOR = 678_013, 6_780_130
UNUSED = ["IDpol", "test"]


def plain_log(rows: int) -> pd.DataFrame:
    log = sl.simulate(judges=1000, cases_per_judge=rows // 1000)[list(PLAIN.values())]
    return log.sample(frac=1, random_state=0, ignore_index=True)


def loans(rows: int, extract: str = "scorecard") -> pd.DataFrame:
    return sl.simulate(extract=extract, cases_per_judge=rows // 16)


def audit(data: Callable[[int], pd.DataFrame], options: dict[str, Any], *sizes: int) -> Job:
    def call(log: pd.DataFrame) -> partial:
        return partial(sl.evaluate, log, **options)

    def sort(log: pd.DataFrame) -> partial:
        return partial(np.argsort, log[options["score"]].to_numpy())

    command = f"evaluate {{file}} {flags(options)} --out audit"
    return Job(data, sizes, call, command, ("a sort", sort), peer_from=10_000_000)


def training(log: pd.DataFrame) -> partial:
    model = sl.SelectionClassifier("scorecard", **LOANS)
    columns = ["officer", "scorecard", "decision", "date", *FEATURES]
    return partial(model.fit, log[columns], log["defaulted"])


def policies(rows: int) -> pd.DataFrame:
    """freMTPL2freq, from the R package CASdatasets. A larger book repeats it."""
    book = pd.read_csv(Path(os.environ["SELECTIVE_LABELS_DATA"], "freMTPL2freq.csv.gz"))
    return pd.concat([book] * (rows // len(book)), ignore_index=True)


def frequency(book: pd.DataFrame) -> partial:
    features = book.drop(columns=["ClaimNb", *UNUSED])
    return partial(offsets.OffsetRegressor(**POISSON).fit, features, book["ClaimNb"])


def categories(rows: int) -> pd.DataFrame:
    from selective_labels.studies.experiments.french_motor import prepared

    features, claims = prepared(policies(rows))
    features = features.drop(columns=["BonusMalus", "Density"]).astype({"Area": "category"})
    return features.assign(ClaimNb=claims, **dict.fromkeys(UNUSED, 0))


def glum(book: pd.DataFrame) -> partial:
    """It needs a tighter tolerance than its default to reach the same coefficients."""
    from glum import GeneralizedLinearRegressor

    glm = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, gradient_tol=1e-8)
    features = book.select_dtypes("category")
    return partial(glm.fit, features, book["ClaimNb"], offset=np.log(book["Exposure"]))


def applicants(rows: int) -> pd.DataFrame:
    """23 numbers that share a factor. Some are skewed, some are counts, and some tell nothing."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(rows, 23)) + rng.normal(size=(rows, 1)) / 2
    risk = hidden @ np.linspace(-0.3, 0.4, 23).round(1) + hidden[:, 0] ** 2 / 5 - 2
    shapes = (np.positive, np.exp, lambda x: np.floor(2 * np.exp(x / 2)))
    columns = {f"x{i}": shapes[i % 3](x) for i, x in enumerate(hidden.T)}
    return pd.DataFrame(columns).assign(bad=1 * (rng.logistic(size=rows) < risk))


def scorecard(table: pd.DataFrame) -> Callable[[], object]:
    features = table.drop(columns="bad")
    model = offsets.OffsetClassifier(bands=dict.fromkeys(features, "auto"))
    return lambda: model.fit(features, table["bad"]).scorecard()


def optbinning(table: pd.DataFrame) -> partial:
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    features = table.drop(columns="bad")
    card = Scorecard(BinningProcess(list(features)), LogisticRegression())
    return partial(card.fit, features, table["bad"])


JOBS = {
    "plain audit": audit(plain_log, PLAIN, 1_000_000, 10_000_000),
    "lender's audit": audit(loans, LENDER, 60_000, 600_000, 10_000_000),
    "live audit": audit(partial(loans, extract="live"), LIVE, 60_000, 600_000, 10_000_000),
    "train a scorecard": Job(
        loans,
        (60_000, 600_000),
        training,
        f"train {{file}} {flags(LOANS | {'outcome': 'defaulted', 'features': FEATURES})} "
        "--model scorecard --out trained",
    ),
    "offsets fit": Job(
        policies,
        MOTOR,
        frequency,
        f"offsets fit {{file}} --target ClaimNb {flags(POISSON | {'ignore': UNUSED})} --out model",
    ),
    "offsets check": Job(
        policies,
        MOTOR,
        lambda book: partial(frequency(book)().diagnostics, book, book["ClaimNb"]),
        "offsets check model {file} --target ClaimNb --out checked",
    ),
    "offsets predict": Job(
        policies,
        MOTOR,
        lambda book: partial(frequency(book)().predict, book),
        "offsets predict model {file} --out priced.csv",
        peer_script=(
            "pandas' copy",
            "import pandas; pandas.read_csv('{file}').to_csv('copy.csv', index=False)",
        ),
    ),
    "scorecard of 23 numbers": Job(
        applicants,
        (10_000, 100_000),
        scorecard,
        f"offsets fit {{file}} --target bad {flags({'bands': [f'x{i}=auto' for i in range(23)]})} "
        "--out card",
        ("optbinning", optbinning),
    ),
    "GLM on categories": Job(categories, MOTOR, frequency, peer=("glum", glum)),
}
