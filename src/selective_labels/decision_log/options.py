"""Which column of a log plays which part."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from selective_labels.core.errors import require_choice
from selective_labels.core.settings import (
    Column,
    Columns,
    Settings,
    as_list,
    holds_mapping,
    refuse_overlap,
)
from selective_labels.core.text import folded
from selective_labels.decision_log.periods import Period
from selective_labels.files.dates import DateOrder
from selective_labels.files.numbers import number_text, parse_numbers

Values = Annotated[list[Any], BeforeValidator(as_list)]


def _number_or_column(given: Any) -> Any:
    """A command's text is a number if it reads as one, such as 0.07, 0,07 or 7%."""
    if isinstance(given, bool):
        raise ValueError(f"Give a number or a column, not {given}.")
    if not isinstance(given, str):
        return given
    text = number_text(pd.Series([given]))
    point, comma = (float(parse_numbers(text, mark)[0]) for mark in ".,")
    if "," in given and np.isfinite(point + comma):
        raise ValueError(f"{given!r} may be {point:g} or {comma:g}. Write the one that you mean.")
    return next(filter(np.isfinite, (point, comma)), given)


Sum = Annotated[float | str, BeforeValidator(_number_or_column)]
# What no log can show, and what a user says by assuming it.
ASSUMPTIONS = {
    "out_of_sample": "the score was not fitted on these cases",
    "unsampled": "the log holds every case, or a sample drawn without regard to outcomes",
    "timeless": "neither the cases nor those who decided changed over time",
    "independent": "each row is a separate case",
    "settled": "every outcome is final",
    "whole_term": "the sums of money cover the same days as the failures that are counted",
    "priced_at_decision": "both sums of money were known when the case was decided",
}


def _assumptions(given: Any) -> list[str]:
    """Several may be typed as one, between commas."""
    if holds_mapping(given):
        raise ValueError("This takes the names that are true, not a mapping.")
    words = ",".join(map(str, as_list(given))).replace(",", " ").split()
    names = [word.lower().replace("-", "_") for word in words]
    for name in names:
        require_choice("assumption", name, ASSUMPTIONS)
    return [name for name in ASSUMPTIONS if name in names]


ASSUMED = "What no log can show"
VALUES = "Decisions and outcomes"
SCORES = "Other scores, and models to fit"
CASES = "How cases were assigned, and their weights"
RULES = "If a rule decides some cases"
MONEY = "Money"
DATES = "Dates"
TRIALS = "Swap sets and trials"
RESULTS = "What to report"


@dataclass(frozen=True)
class About:
    """An option's one declaration. Its flag, its config key and the reference follow from it."""

    meaning: str
    heading: str | None = None  # in `--help`
    value: str = "VALUE"
    needs: str | None = None  # another option
    in_train: bool = True


def column(meaning: str, heading: str | None = None, **more: Any) -> About:
    return About(meaning, heading, "COLUMN", **more)


class LogOptions(Settings):
    decision_maker: Annotated[
        Column | None, column("Who decided. Without it, what needs people is left out.")
    ] = None
    decision: Annotated[Column, column("Whether the case was accepted.")]
    outcome: Annotated[Column, column("Whether an accepted case failed.")]
    score: Annotated[
        Columns, column("A model's risk score, which was not fitted on these cases.")
    ] = Field([])
    safety_score: Annotated[
        Columns, column("A score where higher is safer, such as a bureau's.", SCORES)
    ] = Field([])
    missing_score: Annotated[
        Literal["refuse", "riskiest", "safest"],
        About('"refuse" an unscored case, or rank it as the "riskiest" or "safest".', SCORES),
    ] = "refuse"
    features: Annotated[Columns, column("Fit a model on this, out of sample.", SCORES)] = Field([])
    higher_is_safer: Annotated[
        bool, About("Every `score` rises with safety.", SCORES, in_train=False)
    ] = False

    accepted: Annotated[
        Values, About("A decision that means accepted; by default true, 1 or yes.", VALUES)
    ] = Field([])
    rejected: Annotated[Values, About("A decision that means rejected.", VALUES)] = Field([])
    ignore_decisions: Annotated[
        Values, About("Leave out rows with this decision, such as withdrawn.", VALUES)
    ] = Field([])
    failure: Annotated[
        Values, About("An outcome that means failed; by default true, 1 or yes.", VALUES)
    ] = Field([])
    missing_outcome: Annotated[
        Literal["refuse", "unknown"],
        About('"refuse" an accepted case with no outcome, or count it as "unknown".', VALUES),
    ] = "refuse"

    lenient: Annotated[
        Values,
        About(
            "A person of the lenient group, which is by default chosen from the data.",
            CASES,
            needs="decision_maker",
            in_train=False,
        ),
    ] = Field([])
    strata: Annotated[
        Columns, column("Cells, such as courts, inside which assignment is random.", CASES)
    ] = Field([])
    cluster: Annotated[
        Column | None, column("Units, such as applicants, whose cases are not independent.", CASES)
    ] = None
    amount: Annotated[
        Column | None,
        column("What each case asked for. Rates are then shares of its total.", CASES),
    ] = None
    weight: Annotated[
        Column | None, column("How many cases a row stands for, if the log was sampled.", CASES)
    ] = None

    automatic: Annotated[
        Values,
        About(
            'A `decision_maker` that is a rule and no person, such as SYSTEM; "" for empty cells.',
            RULES,
            needs="decision_maker",
        ),
    ] = Field([])
    incumbent: Annotated[
        Column | None, column("The score or grade that was in use, in either direction.", RULES)
    ] = None
    rule_since: Annotated[
        Any,
        About(
            "The day on which today's rule began; by default the decisions show it.",
            RULES,
            "DATE",
            needs="date",
            in_train=False,
        ),
    ] = None

    earns: Annotated[
        Sum | None,
        About(
            "What a success yields: a column of money, or a number for each unit of `amount`, or "
            "else for each case. The recommendation then goes by profit.",
            MONEY,
            "COLUMN|NUMBER",
            needs="costs",
        ),
    ] = None
    costs: Annotated[
        Sum | None,
        About("What a failure loses, in the same way.", MONEY, "COLUMN|NUMBER", needs="earns"),
    ] = None

    date: Annotated[
        Column | None, column("When it was decided. People are compared within periods.", DATES)
    ] = None
    date_order: Annotated[
        DateOrder | None,
        About('"dmy", "mdy" or "ymd", where the dates leave it in doubt.', DATES, needs="date"),
    ] = None
    period: Annotated[
        Period | None,
        About(
            '"month", "quarter" or "year"; by default the shortest that holds enough cases.',
            DATES,
            needs="date",
        ),
    ] = None
    matures_after: Annotated[
        int | None,
        About(
            "The days that an outcome takes. Younger cases are left out, unless `failed_on` is "
            "given.",
            DATES,
            "DAYS",
            needs="date",
        ),
    ] = Field(None, ge=0, le=100_000)
    failed_on: Annotated[
        Column | None,
        column(
            "The day on which a failure became known. Open cases are then kept, and projected to "
            "`matures_after`. It needs `as_of` too.",
            DATES,
        ),
    ] = None
    as_of: Annotated[
        Any, About("The day of the extract; by default the latest date.", DATES, "DATE", "date")
    ] = None

    assume: Annotated[
        list[str],
        BeforeValidator(_assumptions),
        About(f"Confirm that these hold: {', '.join(ASSUMPTIONS)}.", ASSUMED, "NAME,NAME"),
    ] = Field([])
    trained_until: Annotated[
        Any,
        About(
            "The date of the last case that a score was fitted on. Only later ones judge it.",
            ASSUMED,
            "DATE",
            needs="date",
        ),
    ] = None

    trial_chance: Annotated[
        Column | None,
        column("A rejected case's chance of approval in a trial.", TRIALS, needs="trial_drawn"),
    ] = None
    trial_drawn: Annotated[
        Column | None,
        column(
            "Whether the trial drew the case. `decision` stays the person's own.",
            TRIALS,
            needs="trial_chance",
        ),
    ] = None
    group: Annotated[Columns, column("Subgroups to report on.", RESULTS)] = Field([])

    fits_on_earlier: ClassVar[bool] = False  # whether `trained_until` bounds a model fitted here

    @classmethod
    def declared(cls) -> dict[str, About]:
        notes = (
            (name, note) for name, field in cls.model_fields.items() for note in field.metadata
        )
        return {name: note for name, note in notes if isinstance(note, About)}

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        refuse_overlap([self.decision], "the decision", [self.outcome], "the outcome")
        results = self._results()
        refuse_overlap(self.features, "a feature", results, "a record of the decision or outcome")
        outcomes = [self.decision, self.outcome, self.failed_on, self.weight]
        refuse_overlap(self.scores, "a score", outcomes, "the decision, outcome or weight")
        refuse_overlap(as_list(self.weight), "the weight", outcomes[:3], "the decision or outcome")
        refuse_overlap(as_list(self.date), "the date", [self.failed_on], "the day of failure")
        refuse_overlap(as_list(self.incumbent), "the incumbent", results, "a record of the result")
        refuse_overlap(self._sums, "money", results, "the decision, its maker or the outcome")
        refuse_overlap(self.safety_score, "a safety score", self.score, "a score already")
        refuse_overlap(
            as_list(self.amount), "the amount", results, "the decision, maker or outcome"
        )
        refuse_overlap(self.strata, "a stratum", results, "the decision, its maker or the outcome")
        return self

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        for option, about in self.declared().items():
            needed = about.needs
            if needed and as_list(getattr(self, option)) and getattr(self, needed) is None:
                raise ValueError(f"`{option}` needs `{needed}`.")
        if self.failed_on is not None and (not self.matures_after or self.as_of is None):
            raise ValueError(
                "`failed_on` needs `date`; `as_of`, the day of the extract; and `matures_after`, "
                "the days within which a failure counts."
            )
        if self.trained_until is not None and not (self.scores or self.fits_on_earlier):
            raise ValueError("`trained_until` needs `score`. A model fitted here is out of sample.")
        rules = set(map(folded, self.automatic))
        if both := [name for name in self.lenient if folded(name) in rules]:
            raise ValueError(f"{both[0]!r} is `automatic`, so it can't be `lenient`.")
        ignored = set(map(folded, self.ignore_decisions))
        if both := [value for value in self.accepted + self.rejected if folded(value) in ignored]:
            raise ValueError(f"The decision {both[0]!r} is under `ignore_decisions` as well.")
        return self

    @property
    def scores(self) -> list[Column]:
        return [*self.score, *self.safety_score]

    @property
    def keeps_young(self) -> bool:
        return self.matures_after is None or self.failed_on is not None

    @property
    def _sums(self) -> list[str]:
        return [given for given in (self.earns, self.costs) if isinstance(given, str)]

    def _results(self) -> list[Any]:
        """The columns that are not known before the decision."""
        return [self.decision, self.outcome, self.decision_maker, self.failed_on, self.weight]

    @property
    def columns(self) -> list[Any]:
        named = [name for name, about in self.declared().items() if about.value == "COLUMN"]
        return [column for name in named for column in as_list(getattr(self, name))] + self._sums
