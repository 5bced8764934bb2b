"""The names by which results are asked for, and what each result rests on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from selective_labels.core.errors import prefixed, require_choice
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import digest_of, file_digests, study_files
from selective_labels.studies.experiments.claims import CLAIMED, CLAIMS_TABLE
from selective_labels.studies.plans import FIGURE, Plan

FOLDERS = ("paper", "beyond", "logs", "offsets")


class Target(NamedTuple):
    stem: str  # of its results' paths, or their folder
    endings: list[str]
    settings: Any  # all that decide its numbers
    files: list[str]  # the user's
    on_request: str | None = None

    @property
    def name(self) -> str:
        return Path(self.stem).name

    @property
    def results(self) -> list[str]:
        return [self.stem + ending for ending in self.endings]

    @property
    def digest(self) -> str:
        return digest_of([self.settings, file_digests(self.files)])


@dataclass(frozen=True)
class Targets:
    each: list[Target]
    default: list[str]
    by_rule: dict[str, list[str]]
    only: list[str]  # if the config's `only` names any
    claimed: list[str]  # the tables against which the paper's claims are checked

    @classmethod
    def of(cls, config: Config, plans: list[Plan]) -> Self:
        each = list(_targets(config, plans))
        claimed = [target for target in each if _is_claimed(target, config)]
        settings, files = [t.settings for t in claimed], [f for t in claimed for f in t.files]
        each.append(Target(CLAIMS_TABLE.removesuffix(".csv"), [".csv"], settings, files))

        by_name: dict[str, list[str]] = defaultdict(list)
        on_request: dict[str, list[str]] = defaultdict(list)
        for target in each:
            group = on_request[target.on_request] if target.on_request else by_name[target.name]
            group += target.results
        default = [path for paths in by_name.values() for path in paths]
        groups = {
            folder: [path for path in default if path.startswith(f"results/{folder}/")]
            for folder in FOLDERS
        } | on_request
        known = {target.name: target.results for target in each} | groups | by_name
        with prefixed("only:"):
            for name in config.only:
                require_choice("sweep, study or log", name, known)
        only = [path for name in config.only for path in known[name]]
        return cls(each, default, known | groups, only, [t.results[0] for t in claimed])


def _is_claimed(target: Target, config: Config) -> bool:
    if target.name not in CLAIMED or target.stem != f"results/paper/{target.name}":
        return False
    sweep = config.sweeps.get(target.name)
    return sweep is None or bool(sweep.parameter and not sweep.world)


def _targets(config: Config, plans: list[Plan]) -> Iterator[Target]:
    main = config.main_study()
    settings = [main.model_dump(), config.replicates]
    yield Target("results/paper/ar_fr_curves", FIGURE, settings, study_files(main))
    for name, log in config.logs.items():
        world = None if log.path else [config.seed, config.simulated_log(name)]
        yield Target(f"results/logs/{name}", ["/report.html"], [log.model_dump(), world], log.reads)
    for name, model in config.offset_models.items():
        folder = f"results/offsets/models/{name}"
        yield Target(folder, ["/report.html"], model.model_dump(), model.reads)
    for plan in plans:
        jobs = [[job.arguments for job in point.jobs] for point in plan.points]
        last = [point.batches[-1].partition("-")[2] for point in plan.points]
        files = [file for job in plan.jobs for file in job.files]
        yield Target(plan.stem, plan.endings, [jobs, last], files, plan.on_request)
