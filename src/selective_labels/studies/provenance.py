"""A record of what produced a set of results."""

import json
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from selective_labels.core.errors import listing
from selective_labels.files.folders import digest
from selective_labels.files.staging import write_text
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import (
    content_digest,
    digest_of,
    file_digests,
    whole_library,
)
from selective_labels.studies.environment import environment
from selective_labels.studies.experiments.claims import CLAIMS_TABLE
from selective_labels.studies.targets import Targets

PROVENANCE = "results/provenance.json"
Run = dict[str, Any]


def write_provenance(config: Config, targets: Targets, outputs: Iterable[str]) -> list[str]:
    """`outputs` are the files that this run built, or found to be up to date.

    Returns notes on the folder's other results, where they may disagree with those.
    """
    results = sorted(path for path in map(str, outputs) if _is_result(path))
    settings = {target.stem: target.digest for target in targets.each}
    files = {file for target in targets.each for file in target.files if Path(file).exists()}
    this = {
        "config": config.model_dump(mode="json"),
        **environment(),
        "source_sha256": digest_of(list(map(content_digest, whole_library()))),
        **_commit(),
        "files": file_digests(files),
        "settings_sha256": settings,
        "results_sha256": {path: digest(Path(path)) for path in results},
    }
    recorded = _recorded_runs()
    earlier = list(_still_standing(recorded, results))
    text = json.dumps(this | {"earlier_runs": earlier}, indent=2, ensure_ascii=False)
    write_text(text, PROVENANCE)

    known = {path for run in recorded for path in run["results_sha256"]}
    present = filter(_is_result, known.union(*(target.results for target in targets.each)))
    agreeing = {path for run in (this, *earlier) for path in _made_with(settings, run)}
    notes = []
    if others := sorted({_stem(path) for path in present if path not in agreeing}):
        notes.append(
            f"This run's config and files did not make {listing(others, 20)}. Build those again "
            f"before you use them together with its results. {PROVENANCE} lists the earlier runs."
        )
    if CLAIMS_TABLE in known and not Path(CLAIMS_TABLE).exists():
        notes.append(
            f"{CLAIMS_TABLE} is gone, since it never outlasts a table that it describes. "
            "The target `claims` writes it again."
        )
    return notes


def _is_result(path: str) -> bool:
    inside = path.startswith("results/") and not path.startswith(("results/work/", PROVENANCE))
    return inside and Path(path).is_file()


def _stem(path: str) -> str:
    """That of the result's `Target`."""
    in_own_folder = path.startswith(("results/logs/", "results/offsets/models/"))
    return path.rpartition("/")[0] if in_own_folder else path.partition(".")[0]


def _recorded_runs() -> list[Run]:
    if not Path(PROVENANCE).exists():
        return []
    last = json.loads(Path(PROVENANCE).read_bytes())
    return [last, *last.pop("earlier_runs", [])]


def _still_standing(runs: list[Run], taken: list[str]) -> Iterator[Run]:
    """Each with those of its results that are as it left them, and that no later run has taken."""
    for run in runs:
        left = {
            path: made
            for path, made in run["results_sha256"].items()
            if path not in taken and _is_result(path) and digest(Path(path)) == made
        }
        if left:
            yield run | {"results_sha256": left}


def _made_with(settings: dict[str, str], run: Run) -> Iterator[str]:
    same = dict(settings.items() & run.get("settings_sha256", {}).items())
    return (path for path in run["results_sha256"] if _stem(path) in same)


def _commit() -> dict[str, Any]:
    """Of the repository that holds the study, and whether its tracked files differ from that."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
        return "" if done.returncode else done.stdout.strip()

    commit = shutil.which("git") and git("rev-parse", "HEAD")
    dirty = bool(git("diff", "HEAD")) if commit else None
    return {"git_commit": commit or None, "git_dirty": dirty}
