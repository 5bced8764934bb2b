"""Which column of a log plays which part."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.log.periods import Period
from selective_labels.settings import Column, Columns, Settings, as_list, refuse_overlap
from selective_labels.tables.dates import DateOrder
from selective_labels.tables.text import folded

Values = Annotated[list[Any], BeforeValidator(as_list)]
_NEEDS = {
    "lenient": "decision_maker",
    "date_order": "date",
    "period": "date",
    "matures_after": "date",
    "as_of": "date",
    "trial_chance": "trial_drawn",
    "trial_drawn": "trial_chance",
}


class LogOptions(Settings):
    """`selective_labels.evaluate` documents each option."""

    decision_maker: Column | None = None
    decision: Column
    outcome: Column
    score: Columns = Field([])
    safety_score: Columns = Field([])
    missing_score: Literal["refuse", "riskiest", "safest"] = "refuse"
    features: Columns = Field([])
    higher_is_safer: bool = False
    accepted: Values = Field([])
    rejected: Values = Field([])
    ignore_decisions: Values = Field([])
    failure: Values = Field([])
    missing_outcome: Literal["refuse", "unknown"] = "refuse"
    lenient: Values = Field([])
    strata: Columns = Field([])
    cluster: Column | None = None
    group: Columns = Field([])
    amount: Column | None = None
    date: Column | None = None
    date_order: DateOrder | None = None
    period: Period | None = None
    matures_after: int | None = Field(None, ge=0, le=100_000)
    as_of: Any = None
    trial_chance: Column | None = None
    trial_drawn: Column | None = None

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        refuse_overlap([self.decision], "the decision", [self.outcome], "the outcome")
        results = self._results()
        refuse_overlap(self.features, "a feature", results, "a record of the decision or outcome")
        refuse_overlap(self.scores, "a score", results[:2], "the decision or outcome")
        refuse_overlap(self.safety_score, "a safety score", self.score, "a score already")
        refuse_overlap(
            as_list(self.amount), "the amount", results, "the decision, maker or outcome"
        )
        refuse_overlap(self.strata, "a stratum", results, "the decision, its maker or the outcome")
        return self

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        for option, needed in _NEEDS.items():
            if getattr(self, option) not in (None, []) and getattr(self, needed) is None:
                raise ValueError(f"`{option}` needs `{needed}`.")
        ignored = set(map(folded, self.ignore_decisions))
        if both := [value for value in self.accepted + self.rejected if folded(value) in ignored]:
            raise ValueError(f"The decision {both[0]!r} is under `ignore_decisions` as well.")
        return self

    @property
    def scores(self) -> list[Column]:
        return [*self.score, *self.safety_score]

    def _results(self) -> list[Any]:
        """The columns that are not known before the decision."""
        return [self.decision, self.outcome, self.decision_maker]

    @property
    def columns(self) -> list[Any]:
        several = [*self.scores, *self.features, *self.strata, *self.group]
        single = [*self._results(), self.cluster, self.amount, self.date]
        single += [self.trial_chance, self.trial_drawn]
        return [name for name in (*single, *several) if name is not None]
