"""A researcher's own world: a function of a seed and parameters, that returns a log."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, listing, prefixed, require_choice
from selective_labels.core.own_code import Reference, blamed
from selective_labels.files.table import Table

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
