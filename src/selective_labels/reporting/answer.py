"""An audit's answer in plain words, for the terminal and the report."""

import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from selective_labels.audit.results import Audit
from selective_labels.reporting.words import bullet

VERDICT_WORDS = {
    "model_better": "Model better",
    "humans_better": "People better",
    "undecided": "Can't tell",
}
UNDERMINED_BY = {
    "score_leakage": "the score seems to have seen these outcomes, which flatters it",
    "random_assignment": "this assumes random assignment of cases, which the log contradicts",
    "repeated_cases": "cases seem to repeat, so the ranges are too narrow",
}


@dataclass(frozen=True)
class Answer:
    model: str
    verdict: str
    headline: str
    details: list[str]
    warnings: list[str]


def answers(audit: Audit) -> list[Answer]:
    failed = audit.checks[audit.checks["status"] == "warning"]
    result = []
    for model, rows in audit.verdicts.groupby("model", sort=False):
        overall, groups = rows.iloc[0], rows.iloc[1:]
        own = failed[failed["model"].isna() | (failed["model"] == model)]
        details = [_failures(overall), _acceptances(overall), _labeled_only(overall)]
        result.append(
            Answer(
                str(model),
                overall["verdict"],
                _headline(overall, set(own["check"])),
                details + ([_by_group(groups)] if len(groups) else []),
                [f"{check_title(c.check)}: {c.message}" for c in own.itertuples()],
            )
        )
    return result


def summary_text(audit: Audit) -> str:
    blocks = []
    for answer in answers(audit):
        lines = [*answer.details, *(f"WARNING. {warning}" for warning in answer.warnings)]
        blocks.append("\n".join([textwrap.fill(answer.headline, 96), *map(bullet, lines)]))
    blocks.append("\n".join(map(bullet, comparisons(audit))))
    blocks.append("\n".join(bullet(f"Note. {note}") for note in audit.notes))
    return "\n\n".join(filter(None, blocks))


def comparisons(audit: Audit) -> list[str]:
    """A sentence for each pair of models, at the people's overall rate."""
    pairs = audit.differences
    pairs = pairs[pairs["acceptance_rate"] == audit.verdicts["acceptance_rate"].iloc[0]]
    templates = {
        "model_better": "{0!r} does better than {1!r}",
        "other_better": "{1!r} does better than {0!r}",
        "undecided": "this log can't tell {0!r} from {1!r}",
    }

    def aside(pair: Any) -> str:
        by_chance = pair.verdict == "undecided" and pair.bound_low * pair.bound_high > 0
        return f", but among {len(audit.differences):,} comparisons that may be chance" * by_chance

    return [
        f"Accepting {pair.acceptance_rate:.0%}, "
        f"{templates[pair.verdict].format(pair.model, pair.other_model)}: {pair.model!r} has "
        f"{_change(pair.bound_low, pair.bound_high)} failures per 100 cases{aside(pair)}."
        for pair in pairs.itertuples()
    ]


def most_saved(row: Any) -> float:
    """The table's limit allows for the people's luck, so it can exceed the failures seen."""
    return min(row.fewer_failures_high, row.human_failure_rate)


def check_title(check: str) -> str:
    return check.replace("_", " ").capitalize()


def per_100(share: float, signed: bool = False) -> str:
    if pd.isna(share):
        return "–"
    digits = 2 if 0 < abs(share) < 0.001 else 1
    return f"{100 * share:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def _headline(overall: pd.Series, failed_checks: set[str]) -> str:
    model, rate = repr(overall["model"]), f"{overall['acceptance_rate']:.0%}"
    finding = {
        "model_better": f"the model {model} would do better than the people",
        "humans_better": f"the people do better than the model {model}",
        "undecided": f"this log can't tell whether the model {model} would beat the people",
    }[overall["verdict"]]
    headline = f"At the people's overall acceptance rate of {rate}, {finding}."
    doubts = [doubt for check, doubt in UNDERMINED_BY.items() if check in failed_checks]
    return headline + (f" Take care: {'; '.join(doubts)}." if doubts else "")


def _failures(row: pd.Series) -> str:
    people, low, high = (per_100(row[f"human_{part}"]) for part in ("failure_rate", "low", "high"))
    change = _change(-most_saved(row), -row["fewer_failures_low"])
    return (
        f"The people have {people} failures per 100 cases ({low} to {high}, allowing for chance). "
        f"Accepting as many, the model would have {change}{_best(-row['fewer_failures'])}."
    )


def _acceptances(row: pd.Series) -> str:
    change = _change(row["more_acceptances_low"], row["more_acceptances_high"])
    return (
        f"Held to the people's failures, the model would accept {change} cases per 100"
        f"{_best(row['more_acceptances'])}."
    )


def _labeled_only(row: pd.Series) -> str:
    claim = _amount(row["labeled_only"] - row["human_failure_rate"])
    return (
        "Scoring the model on accepted cases alone, as is usual, would have claimed "
        f"{per_100(row['labeled_only'])} failures per 100 cases: {claim} than the people."
    )


def _by_group(groups: pd.DataFrame) -> str:
    phrases = {
        "model_better": "the model does better at",
        "humans_better": "the people do better at",
        "undecided": "the log can't tell at",
    }
    parts = [
        f"{phrase} {', '.join(dict.fromkeys(f'{rate:.0%}' for rate in rates))}"
        for verdict, phrase in phrases.items()
        if len(rates := groups.loc[groups["verdict"] == verdict, "acceptance_rate"])
    ]
    return f"Against stricter and more lenient people, by acceptance rate: {'; '.join(parts)}."


def _amount(change: float) -> str:
    return f"{per_100(abs(change))} {'fewer' if change < 0 else 'more'}"


def _change(low: float, high: float) -> str:
    if low < 0 <= high:
        return f"between {_amount(low)} and {_amount(high)}"
    smaller, larger = sorted((low, high), key=abs)
    return f"{per_100(abs(smaller))} to {_amount(larger)}"


def _best(change: float) -> str:
    return "" if pd.isna(change) else f" (best estimate: {_amount(change)})"
