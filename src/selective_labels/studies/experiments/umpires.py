"""Real decisions with a known truth: baseball umpires' calls, from Baumer and Albert's data."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError

ZONE_HALF_WIDTH, ZONE_MIDDLE, ZONE_HALF_HEIGHT = 0.83, 2.5, 1.0  # feet


def read_pitches(path: str | Path) -> pd.DataFrame:
    """Read data/umpires.rda of the R package abdwr3edata. It needs the extra `umpires`."""
    try:
        import rdata
    except ImportError:
        raise InputError(
            "Reading the umpires' calls needs the package rdata. Install it."
        ) from None

    with warnings.catch_warnings(action="ignore"):  # of R classes that a DataFrame can do without
        return rdata.read_rda(path)["umpires"].reset_index(drop=True)


def umpire_log(pitches: pd.DataFrame, handicap: float, rng: np.random.Generator) -> pd.DataFrame:
    """Treat a call of 'ball' as accepting a pitch, which fails if it was in the strike zone.

    The model sees the pitch's location with normal noise of `handicap` feet.
    """
    across, up = pitches["px"].to_numpy(), pitches["pz"].to_numpy()
    seen_x, seen_z = np.array([across, up]) + handicap * rng.standard_normal((2, len(pitches)))
    in_zone = (_distance_outside(across, up) <= 0).astype(int)
    ball = pitches["called_strike"].to_numpy() == 0
    columns = {
        "umpire": [f"U{code + 1:02}" for code in pd.factorize(pitches["umpire"], sort=True)[0]],
        "batter_hand": pitches["batter_hand"],
        "seen_x": seen_x.round(2),
        "seen_z": seen_z.round(2),
        "risk": -_distance_outside(seen_x, seen_z).round(2),
        "call": np.where(ball, "ball", "strike"),
        "missed_strike": np.where(ball, in_zone, np.nan),
        "in_zone": in_zone,
    }
    return pd.DataFrame(columns)


def _distance_outside(across: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(across) - ZONE_HALF_WIDTH, np.abs(up - ZONE_MIDDLE) - ZONE_HALF_HEIGHT)
