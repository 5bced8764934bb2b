"""The flags that say how to read a decision log."""

from pathlib import Path
from typing import Annotated

import typer

from selective_labels.cli.common import FILE_FORMATS, column, option

VALUES = "Decisions and outcomes"
CASES = "How cases were dealt, and what they weigh"
DATES = "Dates"
TRIALS = "Swap sets and trials"
Names = list[str] | None

Log = Annotated[Path, typer.Argument(help=f"{FILE_FORMATS}; a row per case.")]
DecisionMaker = Annotated[str | None, column("Who decided, if the log says.")]
Decision = Annotated[str, column("Whether the case was accepted.")]
Outcome = Annotated[str, column("Whether an accepted case failed.")]

Accepted = Annotated[
    Names, option("A decision that means accepted. Repeat. Default: true, 1 or yes.", group=VALUES)
]
Rejected = Annotated[Names, option("A decision that means rejected. Repeat.", group=VALUES)]
IgnoreDecisions = Annotated[
    Names, option("Leave out rows with this decision, such as withdrawn. Repeat.", group=VALUES)
]
Failure = Annotated[
    Names, option("An outcome that means failed. Repeat. Default: true, 1 or yes.", group=VALUES)
]
MissingOutcome = Annotated[
    str, option("For accepted cases with no outcome: refuse, or count as unknown.", group=VALUES)
]
Truth = Annotated[str | None, column("Every case's outcome, if you have it.", VALUES)]

Strata = Annotated[Names, column("Assignment is random only inside these.", CASES)]
Cluster = Annotated[str | None, column("Cases that share this are not independent.", CASES)]
Amount = Annotated[str | None, column("What each case asked for. It weights all rates.", CASES)]
Lenient = Annotated[
    Names, option("A lenient person. Repeat. Default: chosen from the data.", group=CASES)
]

Date = Annotated[str | None, column("When decided. People are compared within periods.", DATES)]
DateOrder = Annotated[
    str | None, option("dmy, mdy or ymd, where the dates can't show which.", group=DATES)
]
Period = Annotated[
    str | None, option("month, quarter or year. Default: chosen from the data.", group=DATES)
]
MaturesAfter = Annotated[
    int | None, option("Leave out cases younger than this.", group=DATES, metavar="DAYS")
]
AsOf = Annotated[
    str | None,
    option("The day of the extract. Default: the latest date.", group=DATES, metavar="DATE"),
]

TrialChance = Annotated[
    str | None, column("A rejected case's chance of approval in a trial.", TRIALS)
]
TrialDrawn = Annotated[str | None, column("Whether the trial drew the case.", TRIALS)]
