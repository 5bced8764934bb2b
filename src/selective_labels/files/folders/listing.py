"""Which files in a folder an earlier run wrote."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

LISTING = ".selective-labels-results.json"


@dataclass(frozen=True)
class Listing:
    command: str
    digests: dict[str, str]  # by file name, as each was written

    @classmethod
    def of(cls, command: str, files: list[Path]) -> Self:
        return cls(command, {file.name: digest(file) for file in files})

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The earlier run's files that are still there. None, if there was no such run."""
        try:
            stored = json.loads((folder / LISTING).read_bytes())
            command, digests = stored["command"], dict(stored["digests"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return cls.of(*_unlisted_run(folder))
        present = {file.name for file in folder.iterdir() if file.is_file()}
        return cls(command, {name: digests[name] for name in sorted(present & digests.keys())})

    def write(self, folder: Path) -> None:
        (folder / LISTING).write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


# Version 0.1.0 wrote no listing. Its files are known by how they open, so these never change.
_PAGE = b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta name="viewport"'
_PNG, _PDF = b"\x89PNG", b"%PDF"
_OPENINGS = {
    "evaluate": {
        "checks.csv": b"check,status,message,model,statistic",
        "curves.csv": b"model,method,acceptance_rate,failure_rate",
        "decision_makers.csv": b"decision_maker,cases,acceptance_rate,failure_rate",
        "differences.csv": b"model,other_model,acceptance_rate,verdict",
        "groups.csv": b"model,column,group,cases",
        "verdicts.csv": b"model,comparison,acceptance_rate,verdict",
        "curves.pdf": _PDF,
        "curves.png": _PNG,
        "decision_makers.pdf": _PDF,
        "decision_makers.png": _PNG,
        "report.html": _PAGE,
    },
    "offsets fit": {
        "by_exposure.csv": b"band,rows,exposure,actual,expected",
        "by_feature.csv": b"feature,band,rows,exposure,actual,expected",
        "coefficients.csv": b"stage,term,estimate,se,p_value",
        "feature_effects.csv": b"feature,value,prediction",
        "feature_impact.csv": b"feature,impact,share",
        "lift.csv": b"band,rows,exposure,actual,expected",
        "lorenz.csv": b"exposure_share,actual_share",
        "metrics.csv": b"sample,rows,deviance,mean_deviance",
        "offset_test.csv": b"column,coefficient,se,ci_low,ci_high,p_value",
        "relativities.csv": b"stage,feature,level,base,exposure,relativity",
        "accuracy.pdf": _PDF,
        "accuracy.png": _PNG,
        "features.pdf": _PDF,
        "features.png": _PNG,
        "model.json": b'{"format_version":',
        "report.html": _PAGE,
    },
}
# One table may be a copy that the user keeps. Snakemake deletes all but three before it re-runs.
_TABLES_THAT_SHOW_A_RUN = 3


def _unlisted_run(folder: Path) -> tuple[str, list[Path]]:
    for command, openings in _OPENINGS.items():
        files = [folder / name for name in openings if _opens_with(folder / name, openings[name])]
        if sum(file.suffix == ".csv" for file in files) >= _TABLES_THAT_SHOW_A_RUN:
            return command, files
    return "", []


def _opens_with(file: Path, opening: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(1000).replace(b"\r\n", b"\n").startswith(opening)
