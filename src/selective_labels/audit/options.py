"""The options of an audit, shared by Python, the command and config.yaml."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.errors import require_choice
from selective_labels.estimators.registry import METHODS, TRUTH
from selective_labels.estimators.risk_models import RiskModel
from selective_labels.estimators.settings import Methods, Rates, Share
from selective_labels.settings import Column, Columns, Settings, as_list, refuse_overlap


class AuditOptions(Settings):
    """`selective_labels.evaluate` documents each option."""

    decision_maker: Column
    decision: Column
    outcome: Column
    score: Columns = Field([])
    features: Columns = Field([])
    model: Annotated[list[Any], BeforeValidator(as_list)] = Field([])
    higher_is_safer: bool = False
    accepted: Any = None
    failure: Any = None
    truth: Column | None = None
    missing_outcome: Literal["refuse", "unknown"] = "refuse"
    rates: Rates = Field([step / 20 for step in range(1, 21)])
    methods: Methods = Field([name for name, method in METHODS.items() if method.default])
    lenient: Annotated[list[Any], BeforeValidator(as_list)] = Field([])
    strata: Columns = Field([])
    cluster: Column | None = None
    group: Columns = Field([])
    confidence: Share | None = 0.95
    seed: int = Field(0, ge=0)
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.score and not self.features:
            raise ValueError("Name a column of risk scores (score), or features to fit a model on.")
        if self.model and not self.features:
            raise ValueError("A model needs features to be fitted on.")
        for model in self.model:
            if isinstance(model, str):
                require_choice("model", model, get_args(RiskModel))
            elif not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
                raise ValueError(
                    f"model must be a name or a scikit-learn classifier, not {model!r}."
                )
        if TRUTH in self.methods and self.truth is None:
            raise ValueError("The method 'truth' needs the option truth: every case's outcome.")
        refuse_overlap([self.decision], "the decision", [self.outcome], "the outcome")
        results = [self.decision, self.outcome, self.truth, self.decision_maker]
        refuse_overlap(self.features, "a feature", results, "a record of the decision or outcome")
        refuse_overlap(self.score, "a score", results[:2], "the decision or outcome")
        refuse_overlap(self.strata, "a stratum", results, "the decision, its maker or the outcome")
        return self

    @property
    def columns(self) -> list[Any]:
        single = [self.decision_maker, self.decision, self.outcome, self.truth, self.cluster]
        named = [*single, *self.score, *self.features, *self.strata, *self.group]
        return [name for name in named if name is not None]

    @property
    def roles(self) -> dict[str, str]:
        """How the log was read, for the report."""
        accepted, failure = (
            " or ".join(map(str, as_list(value))) or "true, 1 or yes"
            for value in (self.accepted, self.failure)
        )
        roles: dict[str, list[Any]] = {
            "Decision-maker": [self.decision_maker],
            "Accepted": [f"{self.decision} is {accepted}"],
            "Failed": [f"{self.outcome} is {failure}"],
            f"Score (higher is {'safer' if self.higher_is_safer else 'riskier'})": self.score,
            "Features": self.features,
            "Strata": self.strata,
            "Cluster": as_list(self.cluster),
            "Truth": as_list(self.truth),
        }
        return {role: ", ".join(map(str, names)) for role, names in roles.items() if names}
