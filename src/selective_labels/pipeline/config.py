"""The schema of config.yaml."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from selective_labels.audit.options import AuditOptions
from selective_labels.errors import InputError, prefixed, require_choice
from selective_labels.experiments.offsets.study import OffsetStudy
from selective_labels.experiments.study import Study
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import METHODS, resolve
from selective_labels.methods.risk_models import RiskModel
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.methods.settings import Methods, Model, Rates, Share
from selective_labels.offsets.file_options import FileOptions
from selective_labels.own_code import short_name
from selective_labels.pipeline.dependencies import study_files
from selective_labels.pipeline.fields import Changes, File, Named, Replicates, existing
from selective_labels.pipeline.sweep import Sweep
from selective_labels.settings import Columns, Settings
from selective_labels.simulation.population import UNSUPPORTED
from selective_labels.simulation.training_worlds import WORLDS
from selective_labels.simulation.world import World


class WorldStudy(Settings):
    """Named worlds, each a set of changes to `simulation`."""

    replicates: Replicates
    worlds: Annotated[Named[Changes], Field(min_length=1)]


class BeyondStudy(WorldStudy):
    """In `small_worlds`, only the best estimate and contraction are compared."""

    small_worlds: Named[Changes] = Field({})
    small_replicates: Replicates = 25
    more_methods: Methods | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if both := self.worlds.keys() & self.small_worlds.keys():
            raise ValueError(f"{min(both)!r} is in both worlds and small_worlds.")
        return self

    def replicates_of(self, world: str) -> int:
        return self.small_replicates if world in self.small_worlds else self.replicates


class RealStudy(Settings):
    """Methods against the known truth in a file of real decisions."""

    path: str
    replicates: Replicates
    rates: Rates
    methods: Methods


class MammogramStudy(RealStudy):
    readers: list[Annotated[int, Field(ge=2)]]


class TrainingStudy(Settings):
    """Worlds with several features, each with the model to train in it."""

    replicates: Replicates
    cases: int = Field(ge=1000, le=1_000_000)
    worlds: Annotated[Named[RiskModel], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.worlds:
            require_choice("world", name, WORLDS)
        return self


class UmpireStudy(RealStudy):
    handicaps: list[Annotated[float, Field(ge=0)]] = Field(min_length=1)


class LogEntry(AuditOptions):
    """A log to audit: a file, or a simulated world. The other keys are those of `evaluate`."""

    path: File | None = None
    simulate: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.path is None) == (self.simulate is None):
            raise ValueError("Give either path or simulate.")
        if "world" in (self.simulate or {}):
            raise ValueError("To audit a world of your own, save a log of it and give its path.")
        return self


class ModelEntry(FileOptions):
    """A file to fit an offset model to. The other keys are those of `offsets fit`."""

    path: File

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        for path in self.files:
            existing(path)
        return self


class Config(Settings):
    seed: int = Field(ge=0)
    replicates: Replicates
    replicates_per_job: int = Field(ge=1)
    simulation: World
    train_share: Share
    features: Columns = Field(["x"])
    model: Model
    rates: Rates
    methods: Methods
    sweeps: Named[Sweep] = Field({})
    logs: Named[LogEntry] = Field({})
    beyond: BeyondStudy | None = None
    decisions: WorldStudy | None = None
    training: TrainingStudy | None = None
    offset_experiments: OffsetStudy | None = None
    offset_models: Named[ModelEntry] = Field({})
    coverage: WorldStudy | None = None
    umpires: UmpireStudy | None = None
    mammograms: MammogramStudy | None = None

    @model_validator(mode="after")
    def _check_worlds(self) -> Self:
        for name, sweep in self.sweeps.items():
            if name in ("ar_fr_curves", "claims", "worlds", "umpires") or (
                name in ("decisions", "training", "mammograms")
                and sweep.beyond
                and getattr(self, name)
            ):
                raise ValueError(f"sweeps.{name}: Another result has this name.")
            self._check_sweep(name)
        with prefixed("features:"):
            self.study()
        for name, log in self.logs.items():
            with prefixed(f"logs.{name}.simulate:"):
                self.study({k: v for k, v in (log.simulate or {}).items() if k != "extract"})
        for section in ("worlds", "small_worlds") if self.beyond else ():
            for name in getattr(self.beyond, section):
                with prefixed(f"beyond.{section}.{name}:"):
                    _check_paths(self.world_study(name))
        return self

    @model_validator(mode="after")
    def _check_true_gains(self) -> Self:
        """These studies need the whole population's results, which only `simulation` gives."""
        for section, unsupported in (("coverage", ()), ("decisions", UNSUPPORTED)):
            for name, changes in study.worlds.items() if (study := getattr(self, section)) else ():
                with prefixed(f"{section}.worlds.{name}:"):
                    if "world" in changes:
                        raise InputError("True gains are not known in a world of your own.")
                    world = self.study(changes).simulation
                    if keys := [key for key in unsupported if getattr(world, key) is not None]:
                        raise InputError(
                            f"True gains are not known in a world with {keys[0]}. "
                            "Set it to null there."
                        )
        return self

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        """Snakemake deletes a job's outputs before the job can refuse to overwrite its input."""
        inputs = [(f"logs/{name}", log.path) for name, log in self.logs.items()]
        for name, model in self.offset_models.items():
            inputs += [(f"offsets/models/{name}", p) for p in (model.path, *model.files)]
        for folder, path in inputs:
            if path and Path(path).resolve().is_relative_to(Path("results", folder).resolve()):
                raise ValueError(
                    f"{str(path)!r} is in results/{folder}, where its own results could "
                    "overwrite it. Move it elsewhere."
                )
        return self

    def _check_sweep(self, name: str) -> None:
        with prefixed(f"sweeps.{name}:"):
            for point in self.sweeps[name].points:
                _check_paths(study := self.sweep_study(name, point))
            require_choice(
                "method under against", self.against(name), map(short_name, study.methods)
            )

    def study(self, changes: Changes | None = None, **overrides: Any) -> Study:
        """The main study, with `changes` to its world and `overrides` of its other settings."""
        shared = self.model_dump(include=set(Study.model_fields))
        parameters = dict(changes or {})
        shared |= {key: parameters.pop(key) for key in ("world", "features") if key in parameters}
        if "world" not in shared:
            world = World.checked(shared["simulation"] | parameters)
            return Study.checked(shared | overrides | {"simulation": world})
        if "features" not in (changes or {}):
            raise InputError("Name the features: the world's columns that the model may see.")
        return Study.checked(shared | overrides | {"simulation": {}, "parameters": parameters})

    def simulated_log(self, name: str) -> dict[str, Any]:
        """The keywords of `simulate`. An extract has a world of its own to be changed."""
        changes = self.logs[name].simulate or {}
        return changes if "extract" in changes else self.study(changes).simulation.model_dump()

    def sweep_study(self, name: str, point: str) -> Study:
        sweep = self.sweeps[name]
        settings = sweep.points[point]
        return self.study(sweep.changes(settings), **sweep.overrides(settings))

    def against(self, name: str) -> str:
        """The method with which a sweep's others are paired."""
        sweep = self.sweeps[name]
        methods = [resolve(method) for method in sweep.methods or self.methods]
        likeliest = min(methods, key=lambda m: (m is not CONTRACTION, m.role != "estimate"))
        return short_name(sweep.against or likeliest.name)

    def world_study(self, name: str) -> Study:
        """Every method, with intervals, in one of `beyond`'s worlds."""
        assert self.beyond is not None
        small = name in self.beyond.small_worlds
        built_in = [CONTRACTION, SELECTION_MODEL] if small else METHODS
        methods = [method.name for method in built_in if method.role != "people"]
        changes = (self.beyond.worlds | self.beyond.small_worlds)[name]
        methods += self.beyond.more_methods or []
        return self.study(changes, methods=methods, confidence=0.95)

    def batches(self, replicates: int | None = None) -> list[str]:
        """Names such as '0-49': the first and last replicate of each job."""
        total, size = replicates or self.replicates, self.replicates_per_job
        return [f"{first}-{min(first + size, total) - 1}" for first in range(0, total, size)]


def _check_paths(study: Study) -> None:
    for path in study_files(study):
        existing(path)
