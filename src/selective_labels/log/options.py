"""Which column of a log plays which part."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.settings import Column, Columns, Settings, as_list, refuse_overlap

Values = Annotated[list[Any], BeforeValidator(as_list)]


class LogOptions(Settings):
    """`selective_labels.evaluate` documents each option."""

    decision_maker: Column
    decision: Column
    outcome: Column
    score: Columns = Field([])
    features: Columns = Field([])
    higher_is_safer: bool = False
    accepted: Values = Field([])
    failure: Values = Field([])
    missing_outcome: Literal["refuse", "unknown"] = "refuse"
    lenient: Values = Field([])
    strata: Columns = Field([])
    cluster: Column | None = None
    group: Columns = Field([])

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        refuse_overlap([self.decision], "the decision", [self.outcome], "the outcome")
        results = self._results()
        refuse_overlap(self.features, "a feature", results, "a record of the decision or outcome")
        refuse_overlap(self.score, "a score", results[:2], "the decision or outcome")
        refuse_overlap(self.strata, "a stratum", results, "the decision, its maker or the outcome")
        return self

    def _results(self) -> list[Any]:
        """The columns that are not known before the decision."""
        return [self.decision, self.outcome, self.decision_maker]

    @property
    def columns(self) -> list[Any]:
        several = [*self.score, *self.features, *self.strata, *self.group]
        return [name for name in (*self._results(), self.cluster, *several) if name is not None]
