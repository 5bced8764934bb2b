"""The schema of config.yaml."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from selective_labels.core.errors import InputError, prefixed, require_choice
from selective_labels.core.own_code import short_name
from selective_labels.core.settings import Columns, Settings
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import resolve
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.methods.settings import Methods, ModelName, Rates, Share
from selective_labels.simulation.population import UNSUPPORTED
from selective_labels.simulation.world import World
from selective_labels.studies import sections
from selective_labels.studies.appearance import Figures
from selective_labels.studies.dependencies import study_files
from selective_labels.studies.experiments.offsets.study import OffsetStudy
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.fields import Changes, Named, Names, Replicates, existing
from selective_labels.studies.sweep import Sweep


class Config(Settings):
    """The pipeline's settings. docs/reference/config.md describes each key."""

    seed: int = Field(ge=0)
    replicates: Replicates
    replicates_per_job: int = Field(ge=1)
    simulation: World
    world: str | None = None
    world_parameters: Changes = Field({})
    train_share: Share
    features: Columns = Field(["x"])
    model: ModelName
    rates: Rates
    methods: Methods
    sweeps: Named[Sweep] = Field({})
    logs: Named[sections.LogEntry] = Field({})
    beyond: sections.BeyondStudy | None = None
    decisions: sections.WorldStudy | None = None
    training: sections.TrainingStudy | None = None
    offset_experiments: OffsetStudy | None = None
    offset_models: Named[sections.ModelEntry] = Field({})
    coverage: sections.CoverageStudy | None = None
    money: sections.WorldStudy | None = None
    umpires: sections.UmpireStudy | None = None
    mammograms: sections.MammogramStudy | None = None
    real_logs: sections.RealLogs | None = Field(default_factory=sections.RealLogs)
    figures: Figures = Figures()
    only: Names = Field([])

    @model_validator(mode="after")
    def _check_worlds(self) -> Self:
        for name, sweep in self.sweeps.items():
            if name in ("ar_fr_curves", "claims", "worlds") or (
                name in ("decisions", "training") and sweep.beyond and getattr(self, name)
            ):
                raise ValueError(f"sweeps.{name}: Another result has this name.")
            self._check_sweep(name)
        if self.world_parameters and not self.world:
            raise ValueError("world_parameters needs a world of your own. Name it under world.")
        with prefixed("world:" if self.world else "features:"):
            _check_paths(self.main_study())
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
        for section, key, unsupported in (
            ("coverage", "worlds", ()),
            ("coverage", "advice", ()),
            ("coverage", "live", ()),
            ("money", "worlds", ()),
            ("decisions", "worlds", (*UNSUPPORTED, "rule_cutoffs")),
        ):
            for name, changes in getattr(getattr(self, section), key, {}).items():
                with prefixed(f"{section}.{key}.{name}:"):
                    if "world" in changes:
                        raise InputError("True gains are not known in a world of your own.")
                    world = self.study(changes).simulation
                    if (section == "money" or key == "live") and world.amount_spread is None:
                        raise InputError("Money needs amounts. Set amount_spread there.")
                    if key == "live" and world.days is None:
                        raise InputError("These logs need dates. Set days there.")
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
            for key in study.method_parameters:
                if not any(resolve(method).takes(key) for method in study.methods):
                    raise InputError(f"None of the methods takes the parameter {key!r}.")

    def study(self, changes: Changes | None = None, **overrides: Any) -> Study:
        """The simulated study, with `changes` to its world and `overrides` of other settings."""
        own_world = {"world", "features"} if self.world else {"world"}
        shared = self.model_dump(include=set(Study.model_fields) - own_world)
        parameters = dict(changes or {})
        shared |= {key: parameters.pop(key) for key in ("world", "features") if key in parameters}
        if "world" not in shared:
            world = World.checked(shared["simulation"] | parameters)
            return Study.checked(shared | overrides | {"simulation": world})
        if "features" not in (changes or {}):
            raise InputError("Name the features: the world's columns that the model may see.")
        return Study.checked(shared | overrides | {"simulation": {}, "parameters": parameters})

    def main_study(self) -> Study:
        own = self.world_parameters | {"world": self.world, "features": self.features}
        return self.study(own if self.world else None)

    def simulated_log(self, name: str) -> dict[str, Any]:
        """The keywords of `simulate`. An extract has a world of its own to be changed."""
        changes = self.logs[name].simulate or {}
        return changes if "extract" in changes else self.study(changes).simulation.model_dump()

    def sweep_study(self, name: str, point: dict[str, Any]) -> Study:
        sweep = self.sweeps[name]
        return self.study(sweep.changes(point), **sweep.overrides(point))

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
        built_in = [CONTRACTION.name, SELECTION_MODEL.name] if small else sections.EVERY_METHOD
        changes = (self.beyond.worlds | self.beyond.small_worlds)[name]
        methods = [*built_in, *(self.beyond.more_methods or [])]
        return self.study(changes, methods=methods, confidence=0.95)

    def batches(self, replicates: int | None = None) -> list[str]:
        """Names such as '0-49': the first and last replicate of each job."""
        total, size = replicates or self.replicates, self.replicates_per_job
        return [f"{first}-{min(first + size, total) - 1}" for first in range(0, total, size)]


def _check_paths(study: Study) -> None:
    for path in study_files(study):
        existing(path)
