"""Which results each name stands for."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from selective_labels.core.errors import prefixed, require_choice
from selective_labels.studies.config import Config
from selective_labels.studies.plans import FIGURE, Plan

FOLDERS = ("paper", "beyond", "logs", "offsets")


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
