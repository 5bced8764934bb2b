"""Every replicated study as one thing: jobs at each point of a grid, and one job that sums up."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from selective_labels.core.errors import prefixed, require_choice
from selective_labels.core.own_code import short_name
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import displaced, own_names, resolve
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.simulation.world import World
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import PACKAGE, study_files
from selective_labels.studies.experiments.offsets.study import ONE_FIT
from selective_labels.studies.experiments.real_logs import OwnLog, PublicLog
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.sweep import cells

TABLE = [".csv", ".tex"]
FIGURE = [*TABLE, ".png", ".pdf"]
PAIRED = [*FIGURE, ".differences.csv", ".differences.tex", ".replicates.csv"]
SWEEP = [*PAIRED, ".curves.csv"]
# Sections that list worlds and are built only when named, each with the kind of its table.
ON_REQUEST = {"coverage": "coverage", "money": "means"}
DEFAULT_PATHS = {"umpires": "data/umpires.rda", "mammograms": "data/mammography_log.csv.gz"}
FOLDERS = ("paper", "beyond", "logs", "offsets")


class Job(NamedTuple):
    """It writes results/work/<folder>/<batch><part>.csv, for each batch of replicates."""

    folder: str
    function: str  # in `experiments`, of `replicates` and the `arguments`
    arguments: dict[str, Any]
    where: str  # for messages
    part: str = ""
    files: tuple[str, ...] = ()  # the user's, that it reads
    world: World | None = None  # if its needs follow the size of one

    @property
    def module(self) -> Path:
        return PACKAGE.joinpath(
            "studies", "experiments", *self.function.partition(":")[0].split(".")
        ).with_suffix(".py")


@dataclass(frozen=True)
class Point:
    cells: dict[str, Any]
    jobs: list[Job]
    batches: list[str]
    methods: list[Any] = field(default_factory=list)
    as_reported: bool = False

    @property
    def files(self) -> list[str]:
        return [f"results/work/{j.folder}/{b}{j.part}.csv" for b in self.batches for j in self.jobs]

    @property
    def record(self) -> dict[str, Any]:
        """For the job that sums up."""
        given = {"cells": self.cells, "files": self.files, "as_reported": self.as_reported}
        return given | {"methods": list(map(short_name, self.methods))}


@dataclass(frozen=True)
class Plan:
    stem: str  # of its results' paths
    kind: str  # how experiments/results.py sums it up, given the `settings`
    points: list[Point]
    endings: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    on_request: str | None = None  # the target that builds it, if the default one does not

    @property
    def name(self) -> str:
        return Path(self.stem).stem

    @property
    def category(self) -> str:
        return Path(self.stem).parts[1].capitalize()

    @property
    def summary(self) -> dict[str, Any]:
        points = [point.record for point in self.points]
        return {"kind": self.kind, "stem": self.stem, "points": points, "settings": self.settings}

    @property
    def results(self) -> list[str]:
        return [self.stem + ending for ending in self.endings]


def plans(config: Config) -> list[Plan]:
    makers = (_sweeps, _worlds, _promises, _training, _offsets, _real_logs)
    return [plan for make in makers for plan in make(config)]


def notes(config: Config, planned: list[Plan]) -> list[str]:
    """Where one of our names has given way to the user's."""
    methods = [m for plan in planned for point in plan.points for m in point.methods]
    found: list[str] = [*displaced(dict.fromkeys([*config.methods, *methods]))]
    for plan in planned:
        if plan.on_request and plan.name == f"{plan.on_request}_":
            found.append(f"A sweep is named {plan.on_request}, so our table is {plan.stem}.csv.")
    return list(dict.fromkeys(found))


def _parts(study: Study) -> dict[str, Study]:
    """Built-in methods share a job, and so its logs.

    A user's own has another, so that an edit re-runs it alone. So has one that takes a parameter,
    so that the others are not run again for each value.
    """
    shared, apart = [], {}
    for given in study.methods:
        method = resolve(given)
        taken = {key: v for key, v in study.method_parameters.items() if method.takes(key)}
        if taken or method.name != given:
            apart[f".{method.name}"] = _only(study, [given], taken)
        else:
            shared.append(given)
    return ({"": _only(study, shared, {})} if shared else {}) | apart


def _only(study: Study, methods: list[Any], parameters: dict[str, Any]) -> Study:
    return study.model_copy(update={"methods": methods, "method_parameters": parameters})


def _simulated(folder: str, part: str, study: Study, where: str) -> Job:
    arguments, files = {"study": study.model_dump()}, tuple(study_files(study))
    return Job(folder, "replicate:run_batch", arguments, where, part, files, study.simulation)


def _sweeps(config: Config) -> Iterator[Plan]:
    for name, sweep in config.sweeps.items():
        points = [_sweep_point(config, name, point) for point in sweep.points]
        settings = sweep.model_dump(include={"parameter", "measure", "label", "log_scale"}) | {
            "against": config.against(name),
            "own": own_names(points[0].methods),
            "intervals": sweep.confidence is not None,
        }
        yield Plan(f"results/paper/{name}", "sweep", points, SWEEP, settings)
        if sweep.beyond:
            points = [_sweep_point(config, name, point, beyond=True) for point in sweep.points]
            yield Plan(f"results/beyond/{name}", "sweep", points, SWEEP, settings)


def _sweep_point(config: Config, name: str, point: dict[str, Any], beyond: bool = False) -> Point:
    """`beyond` adds the selection model in jobs of its own, which the paper need not wait for."""
    sweep, study = config.sweeps[name], config.sweep_study(name, point)
    parts, methods = _parts(study), list(study.methods)
    if beyond and (added := SELECTION_MODEL.name) not in methods:
        parts[f".{added}"] = _only(study, [added], {})
        methods.append(added)
    jobs = []
    for part, own in parts.items():
        unused = study.method_parameters.keys() - own.method_parameters.keys()
        settings = {key: value for key, value in point.items() if key not in unused}
        at = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        where = f"sweeps.{name}, at {at}" if at else f"sweeps.{name}"
        jobs.append(_simulated(f"sweeps/{name}/{sweep.path_name(settings)}", part, own, where))
    return Point(cells(point), jobs, config.batches(sweep.replicates), methods)


def _worlds(config: Config) -> Iterator[Plan]:
    if beyond := config.beyond:
        points = []
        for name in [*beyond.worlds, *beyond.small_worlds]:
            study, batches = config.world_study(name), config.batches(beyond.replicates_of(name))
            jobs = [
                _simulated(f"beyond/worlds/{name}", part, own, f"the world {name}")
                for part, own in _parts(study).items()
            ]
            small = name in beyond.small_worlds
            points.append(Point({"world": name}, jobs, batches, study.methods, small))
        settings = {"own": own_names(study.methods)}
        yield Plan("results/beyond/worlds", "worlds", points, PAIRED, settings)


def _promises(config: Config) -> Iterator[Plan]:
    def points(section: str, key: str = "worlds") -> list[Point]:
        found, given, kind = [], getattr(config, section), section if key == "worlds" else key
        for name, changes in getattr(given, key).items():
            study, function = config.study(changes), f"{kind}:{kind}_batch"
            arguments = {"study": study.model_dump(include={"seed", "simulation"})}
            where = f"{section}.{key}.{name}"
            job = Job(f"{kind}/{name}", function, arguments, where, world=study.simulation)
            found.append(Point({"world": name}, [job], config.batches(given.replicates)))
        return found

    if config.decisions:
        yield Plan("results/beyond/decisions", "decisions", points("decisions"), FIGURE)
    for name, kind in ON_REQUEST.items():
        if getattr(config, name):
            yield Plan(f"results/{name}", kind, points(name), TABLE, on_request=name)
    if config.coverage and (advice := points("coverage", "advice")):
        yield Plan("results/coverage_advice", "means", advice, TABLE, on_request="coverage")


def _training(config: Config) -> Iterator[Plan]:
    if training := config.training:
        points = []
        for name, model in training.worlds.items():
            given = {"world": name, "model": model, "cases": training.cases, "seed": config.seed}
            job = Job(f"training/{name}", "training:training_batch", given, f"training.{name}")
            points.append(Point({"world": name}, [job], config.batches(training.replicates)))
        yield Plan("results/beyond/training", "training", points, FIGURE)


def _offsets(config: Config) -> Iterator[Plan]:
    if study := config.offset_experiments:
        for name in dict.fromkeys(study.run):
            given = {"name": name, "study": study.model_dump(exclude={"run"}), "seed": config.seed}
            job = Job(f"offsets/{name}", "offsets.run:offsets_batch", given, name)
            batches = config.batches(1 if name in ONE_FIT else study.replicates)
            yield Plan(f"results/offsets/{name}", "offsets", [Point({}, [job], batches)], FIGURE)


def _real_point(
    name: str, log: PublicLog | OwnLog, study: Study, batches: list[str], /, **cells: Any
) -> Point:
    jobs = []
    for part, own in _parts(study).items():
        arguments = {"study": own.model_dump(), "log": log.model_dump()}
        files, where = (*log.files, *study_files(own)), name.replace("/", ".")
        jobs.append(Job(f"beyond/{name}", "real_logs:real_batch", arguments, where, part, files))
    return Point(cells, jobs, batches, study.methods)


def _public(source: str, path: str, **settings: Any) -> PublicLog:
    published = path == DEFAULT_PATHS[source] and not Path(path).exists()
    return PublicLog.checked({"source": source, "path": None if published else path} | settings)


def _real_logs(config: Config) -> Iterator[Plan]:
    """One study of real logs, varied in three ways."""

    def plan(name: str, kind: str, points: list[Point], endings: list[str], **more: Any) -> Plan:
        is_taken = name in config.sweeps and config.sweeps[name].beyond
        stem = f"results/beyond/{name}_" if is_taken else f"results/beyond/{name}"
        return Plan(stem, kind, points, endings, {"own": own_names(points[0].methods)} | more, name)

    if umpires := config.umpires:
        study = Study(seed=config.seed, rates=umpires.rates, methods=umpires.methods)
        points, batches = [], config.batches(umpires.replicates)
        for noise in umpires.handicaps:
            log = _public("umpires", umpires.path, handicap=noise)
            points.append(_real_point(f"umpires/{noise}", log, study, batches, handicap=noise))
        label = "The model's handicap: noise in the pitch's location (feet)"
        axis = {"against": CONTRACTION.name, "parameter": "handicap", "label": label}
        yield plan("umpires", "sweep", points, SWEEP, **axis)

    if given := config.mammograms:
        study = Study(seed=config.seed, rates=given.rates, methods=given.methods, confidence=0.95)
        parts, points = {"whole": None, "each_study": "each_study"}, []
        for modality in ("FFDM", "SFM"):
            for kind, readers in (parts | {f"{n}_readers": n for n in given.readers}).items():
                log = _public("mammograms", given.path, modality=modality, readers=readers)
                name = f"{modality}_{kind}"
                batches = config.batches(1 if kind in parts else given.replicates)
                point = _real_point(f"mammograms/{name}", log, study, batches, world=name)
                points.append(replace(point, as_reported=True))
        yield plan("mammograms", "worlds", points, FIGURE, paired=False)

    if (real := config.real_logs) and real.logs:
        methods, points = [*real.methods, *(real.more_methods or [])], []
        study = Study(seed=config.seed, rates=real.rates, methods=methods, confidence=0.95)
        for name, known in real.logs.items():
            point = _real_point(f"real_logs/{name}", known, study, config.batches(1), log=name)
            arguments = {"study": {"seed": config.seed}, "log": known.model_dump()}
            folder, where = f"{point.jobs[0].folder}/audit", point.jobs[0].where
            point.jobs.append(Job(folder, "held:held_batch", arguments, where, "", (*known.files,)))
            points.append(point)
        yield plan("real_logs", "real_logs", points, FIGURE)


@dataclass(frozen=True)
class Targets:
    default: list[str]
    by_rule: dict[str, list[str]]
    only: list[str]  # if the config's `only` names any

    @classmethod
    def of(cls, config: Config, plans: list[Plan]) -> Self:
        by_name = defaultdict(list, ar_fr_curves=[f"results/paper/ar_fr_curves{e}" for e in FIGURE])
        by_name["claims"].append("results/paper/claims.csv")
        for name in config.logs:
            by_name[name].append(f"results/logs/{name}/report.html")
        for name in config.offset_models:
            by_name[name].append(f"results/offsets/models/{name}/report.html")
        for plan in plans:
            if not plan.on_request:
                by_name[plan.name] += plan.results
        default = [path for paths in by_name.values() for path in paths]
        by_rule = {
            folder: [path for path in default if path.startswith(f"results/{folder}/")]
            for folder in FOLDERS
        }
        for plan in plans:
            if plan.on_request:
                by_rule[plan.on_request] = by_rule.get(plan.on_request, []) + plan.results
        known = {plan.name: plan.results for plan in plans} | by_rule | by_name
        with prefixed("only:"):
            for name in config.only:
                require_choice("sweep, study or log", name, known)
        return cls(default, by_rule, [path for name in config.only for path in known[name]])
