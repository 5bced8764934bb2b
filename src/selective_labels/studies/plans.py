"""Every replicated study as one thing: jobs at each point of a grid, and one job that sums up."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from selective_labels.core.errors import suggestion
from selective_labels.core.own_code import short_name
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import built_in, displaced, own_names, resolve
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.simulation.world import World
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import (
    ALL_BUT_THE_GLM,
    NOTHING,
    OFFSETS,
    PACKAGE,
    files_at,
    method_files,
    own_files,
    study_files,
    world_files,
)
from selective_labels.studies.experiments.offsets.study import ONE_FIT
from selective_labels.studies.experiments.real_logs import OwnLog, PublicLog
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.study_tables import TRAINING_METHODS
from selective_labels.studies.sweep import cells

TABLE = [".csv", ".tex"]
FIGURE = [*TABLE, ".png", ".pdf"]
PAIRED = [*FIGURE, ".differences.csv", ".differences.tex", ".replicates.csv"]
SWEEP = [*PAIRED, ".curves.csv", ".curves.png", ".curves.pdf"]
SCORED = ".scored.pkl"
# Sections that list worlds and are built only when named, each with the kind of its table.
ON_REQUEST = {"coverage": "coverage", "money": "means"}
DEFAULT_PATHS = {"umpires": "data/umpires.rda", "mammograms": "data/mammography_log.csv.gz"}


class Job(NamedTuple):
    """It writes results/work/<folder>/<batch><part>, for each batch of replicates."""

    folder: str
    function: str  # in `experiments`, of `replicates` and the `arguments`
    arguments: dict[str, Any]
    where: str  # for messages
    part: str = ".csv"
    files: tuple[str, ...] = ()  # the user's, that it reads
    world: World | None = None  # if its needs follow the size of one
    unused: str = NOTHING  # a pattern of the modules that it imports to no effect
    scored: "Job | None" = None  # the job whose logs it reads

    def file(self, batch: str) -> str:
        return f"results/work/{self.folder}/{batch}{self.part}"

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
        return [job.file(batch) for batch in self.batches for job in self.jobs]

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
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return Path(self.stem).stem

    @property
    def category(self) -> str:
        return Path(self.stem).parts[1].capitalize()

    @property
    def jobs(self) -> list[Job]:
        last = [job for point in self.points for job in point.jobs]
        return [*(job.scored for job in last if job.scored), *last]

    @property
    def batches(self) -> list[str]:
        """The files that it sums up."""
        return list(dict.fromkeys(file for point in self.points for file in point.files))

    @property
    def summary(self) -> dict[str, Any]:
        own = own_names(method for point in self.points for method in point.methods)
        return {
            "kind": self.kind,
            "points": [point.record for point in self.points],
            "settings": self.settings,
            "appearance": self.figures | {"own": list(dict.fromkeys(own))},
        }

    @property
    def captions(self) -> dict[str, str]:
        """For the results that Snakemake's report shows: each one's name in workflow/report/."""
        shown = {".csv": self.kind, ".png": self.kind, ".curves.png": "sweep_curves"}
        return {self.stem + ending: caption for ending, caption in shown.items()}

    @property
    def results(self) -> list[str]:
        return [self.stem + ending for ending in self.endings]


def plans(config: Config) -> list[Plan]:
    makers = (_sweeps, _worlds, _promises, _training, _offsets, _real_logs)
    figures = config.figures.model_dump()
    return [replace(plan, figures=figures) for make in makers for plan in make(config)]


def notes(config: Config, planned: list[Plan]) -> list[str]:
    """Where one of our names has given way to the user's, or one of theirs has no effect."""
    methods = [m for plan in planned for point in plan.points for m in point.methods]
    found: list[str] = [*displaced(dict.fromkeys([*config.methods, *methods]))]
    for plan in planned:
        if plan.on_request and plan.name == f"{plan.on_request}_":
            found.append(f"A sweep is named {plan.on_request}, so our table is {plan.stem}.csv.")
    names = [*built_in(), *TRAINING_METHODS, *map(short_name, [*config.methods, *methods])]
    for name in config.figures.labels | config.figures.colours:
        if name not in names:
            found.append(f"figures: No study has a method {name!r}. {suggestion(name, names)}")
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
            apart[f".{method.name}.csv"] = _only(study, [given], taken)
        else:
            shared.append(given)
    return ({".csv": _only(study, shared, {})} if shared else {}) | apart


def _only(study: Study, methods: list[Any], parameters: dict[str, Any]) -> Study:
    return study.model_copy(update={"methods": methods, "method_parameters": parameters})


def _simulated(study: Study, folder: str, where: str, part: str, scored: Job) -> Job:
    """It reads the logs that are `scored` once for all the methods.

    Our own methods on our own logs and logistic model don't: drawing those costs little, and
    storing them would fill gigabytes.
    """
    arguments, world = {"study": study.model_dump()}, study.simulation
    if study.model == "logistic" and not (study_files(study) or study.method_parameters):
        function = "replicate:run_batch"
        return Job(folder, function, arguments, where, part, (), world, ALL_BUT_THE_GLM)
    function, files = "replicate:estimate_batch", tuple(method_files(study))
    return Job(folder, function, arguments, where, part, files, world, OFFSETS, scored)


def _scoring(study: Study, folder: str, where: str) -> Job:
    of_methods = {"methods", "method_parameters", "rates", "confidence"}
    arguments = {"study": study.model_dump(exclude=of_methods)}
    files = (*world_files(study), *own_files([study.model]))
    function, world = "replicate:score_batch", study.simulation
    return Job(folder, function, arguments, where, SCORED, files, world, ALL_BUT_THE_GLM)


def _sweeps(config: Config) -> Iterator[Plan]:
    for name, sweep in config.sweeps.items():
        points = [_sweep_point(config, name, point) for point in sweep.points]
        settings = sweep.model_dump(include={"parameter", "measure", "label", "log_scale"}) | {
            "against": config.against(name),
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
        parts[f".{added}.csv"] = _only(study, [added], {})
        methods.append(added)

    def place(user: Study) -> tuple[str, str]:
        """A job's folder and its name in messages, by the settings that it uses."""
        unused = study.method_parameters.keys() - user.method_parameters.keys()
        settings = {key: value for key, value in point.items() if key not in unused}
        at = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        where = f"sweeps.{name}, at {at}" if at else f"sweeps.{name}"
        return f"sweeps/{name}/{sweep.path_name(settings)}", where

    scored = _scoring(study, *place(_only(study, [], {})))
    jobs = [_simulated(own, *place(own), part, scored) for part, own in parts.items()]
    return Point(cells(point), jobs, config.batches(sweep.replicates), methods)


def _worlds(config: Config) -> Iterator[Plan]:
    if beyond := config.beyond:
        points = []
        for name in [*beyond.worlds, *beyond.small_worlds]:
            study, batches = config.world_study(name), config.batches(beyond.replicates_of(name))
            place = f"beyond/worlds/{name}", f"the world {name}"
            scored = _scoring(study, *place)
            jobs = [_simulated(own, *place, part, scored) for part, own in _parts(study).items()]
            small = name in beyond.small_worlds
            points.append(Point({"world": name}, jobs, batches, study.methods, small))
        yield Plan("results/beyond/worlds", "worlds", points, PAIRED)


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
    for key in ("advice", "live") if config.coverage else ():
        if found := points("coverage", key):
            yield Plan(f"results/coverage_{key}", "means", found, TABLE, on_request="coverage")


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
        files, where = (*files_at(log.files), *method_files(own)), name.replace("/", ".")
        folder, function = f"beyond/{name}", "real_logs:real_batch"
        jobs.append(Job(folder, function, arguments, where, part, files, unused=OFFSETS))
    return Point(cells, jobs, batches, study.methods)


def _public(source: str, path: str, **settings: Any) -> PublicLog:
    published = path == DEFAULT_PATHS[source] and not Path(path).exists()
    return PublicLog.checked({"source": source, "path": None if published else path} | settings)


def _real_logs(config: Config) -> Iterator[Plan]:
    """One study of real logs, varied in three ways."""

    def plan(name: str, kind: str, points: list[Point], endings: list[str], **more: Any) -> Plan:
        is_taken = name in config.sweeps and config.sweeps[name].beyond
        stem = f"results/beyond/{name}_" if is_taken else f"results/beyond/{name}"
        return Plan(stem, kind, points, endings, more, name)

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
            files = tuple(files_at(known.files))
            point.jobs.append(Job(folder, "held:held_batch", arguments, where, files=files))
            points.append(point)
        yield plan("real_logs", "real_logs", points, FIGURE)
