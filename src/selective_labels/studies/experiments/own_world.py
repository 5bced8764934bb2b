"""A researcher's own world: a function that returns a log, or a table whose outcomes are known."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError, listing, prefixed, require_choice
from selective_labels.core.folds import FOLDS, by_name, draw_folds
from selective_labels.core.notes import Notes
from selective_labels.core.own_code import Reference, blamed
from selective_labels.core.settings import Columns, Settings, refuse_overlap
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.decision_log.options import Values
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.methods.risk_models import RiskModel, fit_and_predict
from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.cases import decide
from selective_labels.simulation.world import World

NEEDED = ("judge", "accepted", "would_fail")
OPTIONAL = ("court", "case", "lenient")  # strata, clusters, and the lenient group's cases


def check_parameters(world: Reference, parameters: dict[str, Any]) -> None:
    if not callable(function := world.load()):
        raise InputError(f"{world} must be a function of a seed, not {function!r}.")
    signature = inspect.signature(function)
    if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        for key in parameters:
            require_choice(f"parameter of {world}", key, list(signature.parameters)[1:])
    try:
        _call(signature.bind, signature, 0, parameters)
    except TypeError as error:
        raise InputError(
            f"{world} can't be called with a seed and these parameters: {error}."
        ) from None


def draw_own(
    world: Reference, seed: int, parameters: dict[str, Any], features: list[str]
) -> pd.DataFrame:
    """The function's log, with the columns and types of a simulated one."""
    function = world.load()
    with blamed(f"The world {world}"):
        frame = _call(function, inspect.signature(function), seed, parameters)
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        found = "an empty one" if isinstance(frame, pd.DataFrame) else type(frame).__name__
        raise InputError(f"The world {world} must return a DataFrame of cases, not {found}.")
    if missing := [name for name in (*NEEDED, *features) if name not in frame]:
        raise InputError(
            f"The world {world} returned no column {listing(missing)}. It has {listing(frame, 20)}."
        )
    with prefixed(f"The world {world} returned a faulty log."):
        return _as_log(Table(frame.reset_index(drop=True)), features)


def _call(
    function: Callable[..., Any], signature: inspect.Signature, seed: int, given: dict[str, Any]
) -> Any:
    named = signature.parameters.get("seed")
    by_name = named is not None and named.kind is not named.POSITIONAL_ONLY
    return function(seed=seed, **given) if by_name else function(seed, **given)


def _as_log(table: Table, features: list[str]) -> pd.DataFrame:
    present = [name for name in OPTIONAL if name in table.frame]
    log = pd.DataFrame({name: table.column(name) for name in (*features, *present)})
    log["judge"] = table.names("judge").codes.astype(int)
    for name in {"accepted", "would_fail", "lenient"}.intersection([*NEEDED, *present]):
        log[name], missing = table.answers(name, None)
        if missing.any():
            table.refuse(name, missing, "is missing, and every case needs one.")
    return log.assign(failed=np.where(log["accepted"], log["would_fail"], np.nan))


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
