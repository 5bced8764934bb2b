"""An audit's other findings in plain words, and its summary for the terminal."""

from collections import Counter
from typing import Any, NamedTuple, Self

import pandas as pd

from selective_labels.audit.recommendation import UNDERMINING
from selective_labels.audit.report.advice import Advice
from selective_labels.audit.report.phrases import check_title
from selective_labels.audit.report.policy_words import overall_verdict, per_hundred
from selective_labels.audit.results import Audit
from selective_labels.core.errors import count
from selective_labels.core.words import block, change_between, fewer_or_more, some_of

MOST_COMPARISONS = 15
ROUTINE = ("drift", "agreement")  # most logs trip these, and the verdict allows for both
ON_ROWS = ("open_cases", "ignored_decisions", "too_young", "in_training", "unnamed_columns")
SCREEN = 22  # lines; a command adds two


class Remark(NamedTuple):
    """A line of a summary. If it does not fit, it is counted or, if it has a `title`, named."""

    text: str
    kind: str = ""
    title: str = ""

    @classmethod
    def note(cls, note: str) -> Self:
        return cls(f"Note. {note}", "note")


def summary_text(audit: Audit) -> str:
    """The decision, and then as much as fits on one screen, the most pressing first."""
    first, *others = Advice.strongest_first(audit)
    rule, gain, *more = map(str, first.decision)
    needed = [rule, gain, *map(str, first.questions)]
    on_rows = audit.notes.coded(*ON_ROWS)
    wanted = [*map(Remark, more), *(Remark(note, "note") for note in on_rows)]
    if others:
        actions = (f"{advice.model!r} ({advice.recommendation.action})" for advice in others)
        wanted.append(Remark(f"The others: {some_of(actions)}."))
    pressing, routine = warning_remarks(audit, first.model)
    wanted += [*pressing, *(Remark.note(n) for n in audit.notes if n not in on_rows), *routine]
    rest = first.rests_on, *first.alternatives, *first.next_step, usual_test(first)
    wanted += [Remark(str(line)) for line in rest if line]
    return one_screen(f"Recommendation. {first.headline}", needed, wanted)


def one_screen(headline: str, needed: list[str], wanted: list[Remark]) -> str:
    """The `wanted` lines are shown as far as they fit. A warning that does not is still named."""
    for shown in range(len(wanted), -1, -1):
        lines = [remark.text for remark in wanted[:shown]]
        text = block(headline, [*needed, *lines, *_the_rest(wanted[shown:])])
        if text.count("\n") < SCREEN:
            break
    return text


def warning_remarks(audit: Audit, model: str, *but: str) -> tuple[list[Remark], list[Remark]]:
    """The pressing ones, and the routine ones."""
    found: tuple[list[Remark], list[Remark]] = [], []
    for check, text in zip(
        failed_checks(audit, model)["check"], warnings(audit, model), strict=True
    ):
        if check not in but:
            found[check in ROUTINE].append(Remark(f"WARNING. {text}", title=check_title(check)))
    return found


def warnings(audit: Audit, model: str) -> list[str]:
    """Those about the log and this model. Any that takes away a proof comes first."""
    return [
        f"{check_title(c.check)}: {c.message}" for c in failed_checks(audit, model).itertuples()
    ]


def failed_checks(audit: Audit, model: str) -> pd.DataFrame:
    checks = audit.checks
    failed = checks[(checks["status"] == "warning") & (checks["model"].fillna(model) == model)]
    rank = dict.fromkeys(UNDERMINING, -1) | dict.fromkeys(ROUTINE, 1)
    return failed.sort_values("check", key=lambda name: name.map(rank).fillna(0), kind="stable")


def left_out(audit: Audit) -> str:
    rows = audit.rows.set_index("status")["rows"]
    reasons = {
        "ignored": "for their decision",
        "too_young": "as too young to have failed",
        "in_training": "that the score may have been fitted on",
    }
    parts = [f"{count(rows[s], 'row')} {why}" for s, why in reasons.items() if rows.get(s)]
    return f"Left out: {', and '.join(parts)}." if parts else ""


def usual_test(advice: Advice) -> str:
    """What the accepted cases alone would have said, beside what all cases say."""
    audit = advice.audit
    row = overall_verdict(audit, advice.model)
    auc = audit.metrics[audit.metrics["model"] == advice.model].iloc[0]
    text = ""
    if pd.notna(claim := row["labeled_only"] - row["human_failure_rate"]):
        change = f"{fewer_or_more(claim)} failures {per_hundred(audit)}"
        text = f"Tested on accepted cases alone, the model would claim {change} than today."
    if pd.notna(auc["accepted_only"]):
        text += (
            " Its AUC is {accepted_only:.3f} on accepted cases, and between {lower_bound:.3f} and "
            "{upper_bound:.3f} on all"
        ).format(**auc)
        if advice.recommendation.estimates_hold and pd.notna(auc["estimate"]):
            text += " (best estimate: {estimate:.3f}; {ci_low:.3f} to {ci_high:.3f})".format(**auc)
        text += "."
    return text.strip()


def comparisons(audit: Audit) -> list[str]:
    """A sentence for each pair of models, at the people's overall rate."""
    pairs = audit.differences
    pairs = pairs[pairs["acceptance_rate"] == audit.verdicts["acceptance_rate"].iloc[0]]
    if len(pairs) > MOST_COMPARISONS:
        decided = (pairs["verdict"] != "undecided").sum()
        return [
            f"Of {len(pairs):,} pairs of models, {decided:,} differ; see the table differences."
        ]
    return [_comparison(audit, pair) for pair in pairs.itertuples()]


def _comparison(audit: Audit, pair: Any) -> str:
    finding = {
        "model_better": "{0!r} does better than {1!r}",
        "other_better": "{1!r} does better than {0!r}",
        "undecided": "neither {0!r} nor {1!r} is proven better",
    }[pair.verdict].format(pair.model, pair.other_model)
    by_chance = pair.verdict == "undecided" and pair.bound_low * pair.bound_high > 0
    many = f", but among {len(audit.differences):,} comparisons that may be chance"
    aside = many if by_chance else ""
    return (
        f"Accepting {pair.acceptance_rate:.0%}, {finding}: {pair.model!r} has "
        f"{change_between(pair.bound_low, pair.bound_high)} failures {per_hundred(audit)}{aside}."
    )


def _the_rest(remarks: list[Remark]) -> list[str]:
    titles = [remark.title.lower() for remark in remarks if remark.title]
    parts = [f"WARNINGS on {', '.join(titles)}"] if titles else []
    kinds = Counter(remark.kind for remark in remarks if remark.kind)
    parts += [count(number, f"more {kind}") for kind, number in kinds.items()]
    return [f"The report has {', and '.join(parts)}."] if parts else []
