"""The schema of config.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from selective_labels.audit.options import AuditOptions
from selective_labels.errors import InputError, require_choice
from selective_labels.experiments.offsets.study import OffsetStudy
from selective_labels.experiments.study import Study
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import METHODS
from selective_labels.methods.risk_models import RiskModel
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.methods.settings import Methods, Rates, Share
from selective_labels.offsets.options import FileOptions
from selective_labels.settings import Settings
from selective_labels.simulation.population import UNSUPPORTED
from selective_labels.simulation.training_worlds import WORLDS
from selective_labels.simulation.world import World

T = TypeVar("T")
Replicates = Annotated[int, Field(ge=2, le=1_000_000)]


def _switched_on(entries: Any) -> Any:
    """An overlay config can't delete an entry, so it sets the entry to null."""
    if isinstance(entries, dict):
        return {name: entry for name, entry in entries.items() if entry is not None}
    return {} if entries is None else entries


def _usable_in_paths(entries: dict[str, T]) -> dict[str, T]:
    for name in entries:
        if not name.replace("_", "a").replace("-", "a").isalnum():
            raise ValueError(f"The name {name!r} may hold only letters, digits, '_' and '-'.")
    return entries


def _existing(path: str) -> str:
    if "{" in path:
        raise ValueError(f"Snakemake reads braces in a path as a wildcard. Rename {path!r}.")
    if not Path(path).is_file():
        raise ValueError(f"There is no file {path!r}.")
    return path


File = Annotated[str, AfterValidator(_existing)]
Named = Annotated[dict[str, T], BeforeValidator(_switched_on), AfterValidator(_usable_in_paths)]


class Sweep(Settings):
    """One simulation parameter over a grid. The optional keys override the top-level ones."""

    parameter: str
    values: list[Any] = Field(min_length=1)
    label: str | None = None
    measure: Literal["agreement", "lenient_caseload"] | None = None
    log_scale: bool = False
    beyond: bool = False
    simulation: dict[str, Any] = Field({})
    model: RiskModel | None = None
    rates: Rates | None = None
    methods: Methods | None = None
    replicates: Replicates | None = None

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        require_choice("simulation parameter", self.parameter, World.model_fields)
        if any(self.values.count(value) > 1 for value in self.values):
            raise ValueError(f"values lists a value twice: {self.values}.")
        return self


class WorldStudy(Settings):
    """Named worlds, each a set of changes to `simulation`."""

    replicates: Replicates
    worlds: Annotated[Named[dict[str, Any]], Field(min_length=1)]


class BeyondStudy(WorldStudy):
    """In `small_worlds`, only the best estimate and contraction are compared."""

    small_worlds: Named[dict[str, Any]] = Field({})
    small_replicates: Replicates = 25

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if both := self.worlds.keys() & self.small_worlds.keys():
            raise ValueError(f"{min(both)!r} is in both worlds and small_worlds.")
        return self

    def replicates_of(self, world: str) -> int:
        return self.small_replicates if world in self.small_worlds else self.replicates


class MammogramStudy(Settings):
    path: str
    readers: list[Annotated[int, Field(ge=2)]]
    replicates: Replicates
    rates: Rates
    methods: Methods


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


class UmpireStudy(Settings):
    path: str
    handicaps: list[Annotated[float, Field(ge=0)]] = Field(min_length=1)
    replicates: Replicates
    rates: Rates
    methods: Methods


class LogEntry(AuditOptions):
    """A log to audit: a file, or a simulated world. The other keys are those of `evaluate`."""

    path: File | None = None
    simulate: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.path is None) == (self.simulate is None):
            raise ValueError("Give either path or simulate.")
        return self


class ModelEntry(FileOptions):
    """A file to fit an offset model to. The other keys are those of `offsets fit`."""

    path: File


class Config(Settings):
    seed: int = Field(ge=0)
    replicates: Replicates
    replicates_per_job: int = Field(ge=1)
    simulation: World
    train_share: Share
    model: RiskModel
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
            for value in sweep.values:
                self._check_world(f"sweeps.{name}", sweep.simulation | {sweep.parameter: value})
        for name, log in self.logs.items():
            changes = {k: v for k, v in (log.simulate or {}).items() if k != "extract"}
            self._check_world(f"logs.{name}.simulate", changes)
        for section in ("beyond", "coverage", "decisions"):
            study = getattr(self, section)
            for name, changes in study.worlds.items() if study else ():
                self._check_world(f"{section}.worlds.{name}", changes)
        for name, changes in self.beyond.small_worlds.items() if self.beyond else ():
            self._check_world(f"beyond.small_worlds.{name}", changes)
        for name, changes in self.decisions.worlds.items() if self.decisions else ():
            for key in UNSUPPORTED:
                if getattr(self.study(changes).simulation, key) is not None:
                    raise ValueError(
                        f"decisions.worlds.{name}: True gains are not known in a world with "
                        f"{key}. Set it to null there."
                    )
        return self

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        """Snakemake deletes a job's outputs before the job can refuse to overwrite its input."""
        inputs = [(f"logs/{name}", log.path) for name, log in self.logs.items()]
        inputs += [(f"offsets/models/{name}", m.path) for name, m in self.offset_models.items()]
        for folder, path in inputs:
            if path and Path(path).resolve().is_relative_to(Path("results", folder).resolve()):
                raise ValueError(
                    f"{str(path)!r} is in results/{folder}, where its own results could "
                    "overwrite it. Move it elsewhere."
                )
        return self

    def _check_world(self, where: str, changes: dict[str, Any] | None) -> None:
        try:
            self.study(changes)
        except InputError as error:
            raise ValueError(f"{where}: {error}") from None

    def study(self, changes: dict[str, Any] | None = None, **overrides: Any) -> Study:
        """The main study, with `changes` to its world and `overrides` of its other settings."""
        shared = self.model_dump(include=set(Study.model_fields))
        world = World.checked(shared["simulation"] | (changes or {}))
        return Study.checked(shared | overrides | {"simulation": world})

    def simulated_log(self, name: str) -> dict[str, Any]:
        """The keywords of `simulate`. An extract has a world of its own to be changed."""
        changes = self.logs[name].simulate or {}
        return changes if "extract" in changes else self.study(changes).simulation.model_dump()

    def sweep_study(self, name: str, value: Any) -> Study:
        sweep = self.sweeps[name]
        overrides = sweep.model_dump(include={"model", "rates", "methods"}, exclude_none=True)
        return self.study(sweep.simulation | {sweep.parameter: value}, **overrides)

    def world_study(self, name: str) -> Study:
        """Every method, with intervals, in one of `beyond`'s worlds."""
        assert self.beyond is not None
        if name in self.beyond.small_worlds:
            pair = [CONTRACTION.name, SELECTION_MODEL.name]
            return self.study(self.beyond.small_worlds[name], methods=pair, confidence=0.95)
        methods = [method.name for method in METHODS if method.role != "people"]
        return self.study(self.beyond.worlds[name], methods=methods, confidence=0.95)

    def batches(self, replicates: int | None = None) -> list[str]:
        """Names such as '0-49': the first and last replicate of each job."""
        total, size = replicates or self.replicates, self.replicates_per_job
        return [f"{first}-{min(first + size, total) - 1}" for first in range(0, total, size)]
