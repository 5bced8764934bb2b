"""Methods against the truth, on real decisions whose every outcome is known.

The baseball umpires' calls are from Baumer and Albert's data, and the radiologists' reads from the
FDA's VIPER study.
"""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError
from selective_labels.core.settings import Column, Settings
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions, column
from selective_labels.decision_log.truth import read_truth
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.studies.experiments.replicate import curves_beside_truth, stack
from selective_labels.studies.experiments.sources import SOURCES
from selective_labels.studies.experiments.study import BENCH, ESTIMATE, SIMULATE, Study

Replicates = Iterator[tuple[int, Table]]
ZONE_HALF_WIDTH, ZONE_MIDDLE, ZONE_HALF_HEIGHT = 0.83, 2.5, 1.0  # feet
NOT_RECALLED = 2  # in the source's column `recall`
OTHER_MODALITY = {"FFDM": "SFM", "SFM": "FFDM"}


class KnownLog(LogOptions):
    """The columns of a log that also has the truth. By default that serves as the outcome too."""

    truth: Annotated[Column, column("Every case's outcome.")] = "truth"

    @model_validator(mode="before")
    @classmethod
    def _default_outcome(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {"outcome": given.get("truth", "truth")} | given

    @model_validator(mode="after")
    def _check_score(self) -> Self:
        if len(self.scores) != 1:
            raise ValueError("Name one column of risk as `score`, or one `safety_score`.")
        if self.failed_on is not None:
            raise ValueError("Where the truth is known, no case is open. Leave out `failed_on`.")
        return self

    def _results(self) -> list[Any]:
        return [*super()._results(), self.truth]


class OwnLog(KnownLog):
    path: str
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None

    @property
    def files(self) -> list[str]:
        return [self.path]

    @property
    def roles(self) -> KnownLog:
        return self

    def tables(self, study: Study, replicates: Iterable[int]) -> Replicates:
        table = read_table(self.path, self.columns, encoding=self.encoding, decimal=self.decimal)
        yield 0, table
        # The truth is meant to cover the rejected cases, and it is not ignored for them.
        expected = ["outcomes_of_rejects"] if self.outcome == self.truth else []
        table.notes.without(*expected).warn()  # the log has been read by now


_ROLES: dict[str, dict[str, Any]] = {
    "umpires": {
        "decision_maker": "umpire",
        "decision": "call",
        "accepted": "ball",
        "score": "risk",
        "outcome": "missed_strike",
        "truth": "in_zone",
    },
    "mammograms": {
        "decision_maker": "reader",
        "decision": "call",
        "accepted": "clear",
        "score": "panel_score",
        "outcome": "missed_cancer",
        "truth": "cancer",
        "strata": ["study", "case_group"],
        "cluster": "case",
    },
}
_PLAIN_ROLES = {
    "decision_maker": "judge",
    "decision": "accepted",
    "score": "risk",
    "cluster": "case",
}


class PublicLog(Settings):
    source: Literal["umpires", "mammograms", "rearrests", "ecgs"]
    path: str | None = None  # for the first two: a file in place of the published one
    handicap: float = Field(0.5, ge=0)  # the umpires' model's noise, in feet
    modality: Literal["FFDM", "SFM"] = "FFDM"
    readers: Annotated[int, Field(ge=2)] | Literal["each_study"] | None = None

    @property
    def files(self) -> list[str]:
        return [self.path] if self.path else [file.path for file in SOURCES[self.source]]

    @property
    def roles(self) -> KnownLog:
        return KnownLog.checked(_ROLES.get(self.source, _PLAIN_ROLES))

    def tables(self, study: Study, replicates: Iterable[int]) -> Replicates:
        """Replicates differ in the umpires' model's noise, or in the radiologists drawn."""
        files = [self.path] if self.path else [file.verified() for file in SOURCES[self.source]]
        if self.source == "umpires":
            pitches = read_pitches(files[0])
            for i in replicates:
                yield i, Table(umpire_log(pitches, self.handicap, study.rng(i, SIMULATE)))
        elif self.source == "mammograms":
            reads = pd.read_csv(files[0])
            reads = reads if "panel_score" in reads else mammography_log(reads)
            yield from self._parts(reads[reads["modality"] == self.modality], study, replicates)
        else:
            yield 0, Table((_rearrest_log if self.source == "rearrests" else _ecg_log)(*files))

    def _parts(self, reads: pd.DataFrame, study: Study, replicates: Iterable[int]) -> Replicates:
        everyone = np.unique(reads["reader"])
        if reads.empty:
            return
        if self.readers is None:
            yield 0, Table(reads)
        elif self.readers == "each_study":
            yield from enumerate(Table(part) for _, part in reads.groupby("study"))
        elif self.readers > len(everyone):
            raise InputError(f"Can't draw {self.readers} readers: the log has {len(everyone)}.")
        else:
            for i in replicates:
                drawn = study.rng(i, BENCH).permutation(everyone)[: self.readers]
                yield i, Table(reads[reads["reader"].isin(drawn)])


def known_logs(
    study: Study, log: PublicLog | OwnLog, replicates: Iterable[int]
) -> Iterator[tuple[int, DecisionLog, np.ndarray]]:
    """Each replicate's log, and whether each of its cases would fail."""
    for replicate, table in log.tables(study, replicates):
        roles = log.roles
        prepared = DecisionLog.read(table, roles, tiebreak=roles.truth)
        yield replicate, prepared, read_truth(table, prepared, roles.truth, roles)


def real_batch(study: Study, log: PublicLog | OwnLog, replicates: Iterable[int]) -> pd.DataFrame:
    curves = {}
    for replicate, prepared, would_fail in known_logs(study, log, replicates):
        study.start(replicate, ESTIMATE)
        curves[replicate] = curves_beside_truth(study, prepared, would_fail)
    return stack(curves) if curves else pd.DataFrame(columns=["replicate"])


def _rearrest_log(path: str) -> pd.DataFrame:
    """Fogliato, Chouldechova and Lipton (2021). To predict no re-arrest is to accept."""
    calls = pd.read_csv(path).dropna(subset="qb_h")  # the other rows hold no unaided prediction
    names = {"id": "judge", "index": "case", "qp_r": "risk", "outcome": "truth"}
    return calls[list(names)].rename(columns=names).assign(accepted=calls["qb_h"] == 0)


def _ecg_log(network: str, gold_standard: str, *readers: str) -> pd.DataFrame:
    """Ribeiro et al. (2020). To mark none of six findings is to accept."""

    def has_finding(path: str) -> pd.Series:
        return pd.read_csv(path).any(axis="columns")

    ecgs = pd.DataFrame({"risk": np.load(network).max(axis=1), "truth": has_finding(gold_standard)})
    reads = (ecgs.assign(judge=Path(path).stem, accepted=~has_finding(path)) for path in readers)
    return pd.concat(reads).reset_index(names="case")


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


def mammography_log(source: pd.DataFrame) -> pd.DataFrame:
    """Treat not recalling a woman as accepting her case, which fails if she had cancer.

    The model is the readers' mean rating of the case in the other modality. A read with no such
    rating is left out.
    """
    ratings = source.groupby(["caseID", "modalityID"])["score"].mean()
    other = pd.MultiIndex.from_arrays([source["caseID"], source["modalityID"].map(OTHER_MODALITY)])
    clear, cancer = source["recall"] == NOT_RECALLED, source["caseType455"] == "cancer"
    columns = {
        "reader": source["readerID"],
        "case": source["caseID"],
        "modality": source["modalityID"],
        "study": source["subStudyLabel"],
        "case_group": source["caseGroup"],
        "call": np.where(clear, "clear", "recall"),
        "missed_cancer": np.where(clear, cancer, np.nan),
        "cancer": cancer.astype(int),
        "panel_score": ratings.reindex(other).to_numpy().round(2),
    }
    return pd.DataFrame(columns).dropna(subset="panel_score")
