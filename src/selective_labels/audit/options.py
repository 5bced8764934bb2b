"""The options of an audit, shared by Python, the command and config.yaml."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from selective_labels.audit.policies.cutoffs import Cutoffs
from selective_labels.core.settings import Column, as_list
from selective_labels.core.text import folded
from selective_labels.decision_log.options import (
    MONEY,
    RESULTS,
    SCORES,
    TRIALS,
    VALUES,
    About,
    LogOptions,
    Values,
    column,
)
from selective_labels.methods.registry import default_methods, needs_truth
from selective_labels.methods.risk_models import check_model, own_classifier
from selective_labels.methods.settings import Methods, Rates, Share
from selective_labels.training.fractional import require_weights

READING = "Reading the file"
OddsRatios = Annotated[
    list[Annotated[float, Field(gt=0, le=1e6)]],
    Field(min_length=1, max_length=1000),
    BeforeValidator(as_list),
    AfterValidator(lambda ratios: sorted(set(ratios))),
]


class AuditOptions(LogOptions):
    model: Annotated[
        Values,
        About(
            'What to fit on `features`: "logistic" (the default), "gradient_boosting", '
            '"random_forest", file.py:name or, in Python, a scikit-learn classifier.',
            SCORES,
        ),
    ] = Field([])
    train_on: Annotated[
        Literal["accepted", "all", "both"],
        About(
            'The "accepted" cases; "all", with estimates for the rejected ones, as a '
            'SelectionClassifier always is; or "both", to compare the two.',
            SCORES,
            in_train=False,
        ),
    ] = "accepted"
    seed: Annotated[int, About("Seeds the folds and models of `features`.", SCORES)] = Field(
        0, ge=0
    )
    truth: Annotated[
        Column | None,
        column("Every case's outcome, if known. It only adds the true curve.", VALUES),
    ] = None
    cutoffs: Annotated[
        Cutoffs,
        About(
            "Give swap sets at this score too. 0.1 is for every score, and pd=0.1 for one.",
            TRIALS,
            in_train=False,
        ),
    ] = Field([])
    rank_by: Annotated[
        Literal["risk", "profit"],
        About(
            'Turn down by "risk" or, where price follows risk, by expected "profit". Cut-offs are '
            "then in expected loss for each unit of `amount`.",
            MONEY,
            in_train=False,
        ),
    ] = "risk"
    odds_ratios: Annotated[
        OddsRatios,
        About(
            "Rejects' odds of failing, as a multiple of similar accepted cases'; by default 1, "
            "1.5, 2, 3, 4 and 8.",
            TRIALS,
            in_train=False,
        ),
    ] = Field([1, 1.5, 2, 3, 4, 8], validate_default=True)
    rates: Annotated[
        Rates,
        About(
            "An acceptance rate for the curves; by default steps of 0.05.", RESULTS, in_train=False
        ),
    ] = Field([step / 20 for step in range(1, 21)])
    methods: Annotated[
        Methods,
        About(
            "A method for the curves, or your own as file.py:name; by default the quick ones.",
            RESULTS,
            in_train=False,
        ),
    ] = Field(default_factory=default_methods)
    confidence: Annotated[
        Share | None,
        About(
            "The intervals' level. With None, curves have none and verdicts use 0.95.",
            RESULTS,
            "LEVEL",
            in_train=False,
        ),
    ] = 0.95
    encoding: Annotated[str, About("The file's text encoding, such as cp1252.", READING)] = "utf-8"
    decimal: Annotated[
        Literal[".", ","] | None,
        About('The decimal mark, "." or ",", where the file leaves it in doubt.', READING),
    ] = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.scores and not self.features:
            raise ValueError("Name a column of risk as `score`, or `features` to fit a model on.")
        if self.model and not self.features:
            raise ValueError("`model` needs `features` to be fitted on.")
        if self.train_on != "accepted" and not self.features:
            raise ValueError("`train_on` needs `features` to fit a model on.")
        for _, estimator, kinds in self.models:
            check_model(estimator)
            if True in kinds or (self.failed_on, self.weight) != (None, None):
                require_weights(estimator)
        if self.rank_by == "profit" and self.earns is None:
            raise ValueError('`rank_by="profit"` needs `earns` and `costs`.')
        if needs_truth(self.methods) and self.truth is None:
            raise ValueError("The method 'truth' needs `truth`, a column of every case's outcome.")
        return self

    @property
    def models(self) -> list[tuple[Any, Any, list[bool]]]:
        """Each as given, its estimator, and whether to fit that corrected, uncorrected or both."""
        if not self.features:
            return []
        kinds = {"accepted": [False], "all": [True], "both": [True, False]}[self.train_on]
        models = []
        for given in self.model or ["logistic"]:
            model = own_classifier(given, self.seed)
            if hasattr(model, "log_options"):
                models.append((given, self._unwrapped(model), kinds if True in kinds else [True]))
            else:
                models.append((given, model, kinds))
        return models

    def _unwrapped(self, classifier: Any) -> Any:
        """A SelectionClassifier's estimator. The log is read once, so the options must agree."""
        for name, value in classifier.log_options().items():
            theirs, ours = (set(map(folded, as_list(v))) for v in (value, getattr(self, name)))
            if theirs != ours:
                raise ValueError(
                    f"The SelectionClassifier has {name}={value!r}, but the audit does not. "
                    "Give both the same, or give it to the audit alone."
                )
        return classifier.base_model

    @property
    def level(self) -> float:
        """A verdict allows for sampling error even when the curves' intervals are switched off."""
        return self.confidence or 0.95

    @property
    def scores_tried(self) -> int:
        """The more there are, the clearer must be the lead of any that is credited with a gain."""
        fitted = max(len(self.model), 1) * (2 if self.train_on == "both" else 1)
        return len(self.scores) + (fitted if self.features else 0)

    def _results(self) -> list[Any]:
        return [*super()._results(), self.truth]

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in self
            if value != fields[name].get_default(call_default_factory=True)
        }

    @property
    def roles(self) -> dict[str, str]:
        """How the log was read, for the report."""
        accepted, failure = (
            " or ".join(map(str, values)) or "true, 1 or yes"
            for values in (self.accepted, self.failure)
        )
        roles: dict[str, list[Any]] = {
            "Decision-maker": as_list(self.decision_maker),
            "Accepted": [f"{self.decision} is {accepted}"],
            "Failed": [f"{self.outcome} is {failure}"],
            f"Score (higher is {'safer' if self.higher_is_safer else 'riskier'})": self.score,
            "Safety score (higher is safer)": self.safety_score,
            "Automatic": self.automatic,
            "Incumbent": as_list(self.incumbent),
            "Amount": as_list(self.amount),
            "Sampling weight": as_list(self.weight),
            "Date": as_list(self.date),
            "Day of failure": as_list(self.failed_on),
            "Features": self.features,
            "Strata": self.strata,
            "Cluster": as_list(self.cluster),
            "Trial": [name for name in (self.trial_chance, self.trial_drawn) if name is not None],
            "Truth": as_list(self.truth),
        }
        return {role: ", ".join(map(str, names)) for role, names in roles.items() if names}
