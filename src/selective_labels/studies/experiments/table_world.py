"""A table whose outcomes are all known, as a world: only its decision-makers are simulated."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError
from selective_labels.core.folds import FOLDS, by_name, draw_folds
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Columns, Settings, refuse_overlap
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.decision_log.options import Values
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.methods.risk_models import RiskModel, fit_and_predict
from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.cases import decide
from selective_labels.simulation.world import World


class TableSettings(Settings):
    """The bench's keys mean what they do under `simulation`."""

    outcome: str
    failure: Values = Field([])
    private: Columns  # what judges see beside the features
    judge_model: RiskModel = "logistic"
    judges: int = 20
    cases_per_judge: int | None = None  # by default, all rows are dealt out
    min_rate: float = 0.1
    max_rate: float = 0.9
    rate_step: float = 0.1
    decision_rule: Literal["quota", "threshold"] = "quota"
    noise_sd: float = 0.1
    noise_sd_range: float = 0
    noise_sd_slope: float = 0
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_overlap(self.private, "private", [self.outcome], "the outcome")
        self.bench(self.cases_per_judge or 2)
        return self

    def bench(self, cases_per_judge: int) -> World:
        shared = self.model_dump(include=set(World.model_fields))
        return World.checked(shared | {"cases_per_judge": cases_per_judge})


@dataclass(frozen=True)
class TableWorld:
    features: pd.DataFrame
    would_fail: np.ndarray
    risk: np.ndarray  # as a judge with no noise would see it
    world: World

    @classmethod
    def read(cls, path: str, settings: TableSettings, features: list[str]) -> Self:
        seen = list(dict.fromkeys([*features, *map(str, settings.private)]))
        table = read_table(
            path, [settings.outcome, *seen], encoding=settings.encoding, decimal=settings.decimal
        )
        would_fail = _outcomes(table, settings)
        caseload = settings.cases_per_judge or max(len(table) // settings.judges, 2)
        if settings.judges * caseload > len(table):
            raise InputError(
                f"{settings.judges} judges with {caseload} cases each need more than the "
                f"{len(table):,} rows of {path!r}. No row is dealt twice."
            )
        columns = pd.DataFrame({name: table.feature(name) for name in seen})
        risk = _judged_risk(columns, would_fail, settings.judge_model)
        return cls(columns[features], would_fail, risk, settings.bench(caseload))

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """Deal a random sample of the rows to a new bench."""
        for_bench, for_rows, for_noise = rng.spawn(3)
        bench = draw_bench(self.world, for_bench)
        judge = np.repeat(np.arange(self.world.judges), bench.caseload)
        rows = for_rows.permutation(len(self.risk))[: len(judge)]
        judged = self.risk[rows] + bench.noise_sd[judge] * for_noise.standard_normal(len(rows))
        accepted, would_fail = decide(self.world, bench, judge, judged), self.would_fail[rows]
        return (
            self.features.iloc[rows]
            .reset_index(drop=True)
            .assign(
                judge=judge,
                accepted=accepted,
                failed=np.where(accepted, would_fail, np.nan),
                would_fail=would_fail,
                lenient=bench.lenient[judge],
            )
        )


def _outcomes(table: Table, settings: TableSettings) -> np.ndarray:
    would_fail, missing = table.answers(settings.outcome, settings.failure, "failure")
    if missing.any():
        table.refuse(settings.outcome, missing, "is missing, and a world needs every outcome.")
    if min(would_fail.sum(), (~would_fail).sum()) < FOLDS:
        raise InputError(f"{settings.outcome!r} needs {FOLDS} failures and as many successes.")
    return would_fail


def _judged_risk(columns: pd.DataFrame, would_fail: np.ndarray, model: RiskModel) -> np.ndarray:
    """Out of fold, so that no judge has learned the very outcome that they decide on."""
    numbers = FeatureEncoder.learn(columns, Notes()).encode(columns).to_numpy()
    fold, risk = draw_folds([*by_name(columns), would_fail], seed=0), np.empty(len(columns))
    for held in (fold == k for k in range(FOLDS)):
        risk[held] = fit_and_predict(model, numbers[~held], would_fail[~held], numbers[held])
    return risk
