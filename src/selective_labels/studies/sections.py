"""The sections of config.yaml, but for the sweeps."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.audit.options import AuditOptions
from selective_labels.core.errors import require_choice
from selective_labels.core.settings import Settings, as_list
from selective_labels.methods.registry import METHODS
from selective_labels.methods.risk_models import RiskModel
from selective_labels.methods.settings import Methods, Rates
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.simulation.training_worlds import WORLDS
from selective_labels.studies.dependencies import files_at, own_files
from selective_labels.studies.experiments.real_logs import OwnLog, PublicLog
from selective_labels.studies.experiments.sources import GITHUB
from selective_labels.studies.fields import Changes, File, Named, Replicates, existing

EVERY_METHOD = [method.name for method in METHODS if method.role != "people"]
PUBLIC_LOGS = {
    "umpires": {"source": "umpires"},
    "mammograms_FFDM": {"source": "mammograms", "modality": "FFDM"},
    "mammograms_SFM": {"source": "mammograms", "modality": "SFM"},
    "rearrests": {"source": "rearrests"},
    "ecgs": {"source": "ecgs"},
}


class WorldStudy(Settings):
    """Named worlds, each a set of changes to `simulation`."""

    replicates: Replicates
    worlds: Annotated[Named[Changes], Field(min_length=1)]


class CoverageStudy(WorldStudy):
    """In the worlds under `advice`, useless scores are audited beside the real one.

    Those under `live` are audited while their cases are still running, or else once sampled.
    """

    advice: Named[Changes] = Field({})
    live: Named[Changes] = Field({})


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


def _real_log(entry: Any) -> PublicLog | OwnLog:
    log = (PublicLog if isinstance(entry, dict) and "source" in entry else OwnLog).checked(entry)
    if log.path:
        existing(log.path)
    return log


class RealLogs(Settings):
    """Real decisions whose every outcome is known: public ones, and any of the user's."""

    logs: Named[Annotated[PublicLog | OwnLog, BeforeValidator(_real_log)]] = Field(
        default_factory=PUBLIC_LOGS.copy, validate_default=True
    )
    rates: Rates = Field([step / 20 for step in range(1, 20)])
    methods: Methods = Field(EVERY_METHOD)
    more_methods: Methods | None = None
    mirror: str = GITHUB


class RealStudy(Settings):
    """One public source, varied. Where `path` is the default and absent, it is downloaded."""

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

    @property
    def reads(self) -> list[str]:
        return [*files_at(as_list(self.path)), *own_files([*self.model, *self.methods])]


class ModelEntry(FileOptions):
    """A file to fit an offset model to. The other keys are those of `offsets fit`."""

    path: File

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        for path in self.files:
            existing(path)
        return self

    @property
    def reads(self) -> list[str]:
        return files_at([self.path, *self.files])
