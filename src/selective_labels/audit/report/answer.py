"""An audit's other findings in plain words, and its summary for the terminal."""

import re
from typing import Any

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
SCREEN = 22  # lines; a command adds two


def summary_text(audit: Audit) -> str:
    """The decision, and then as much as fits on one screen, the most pressing first."""
    first, *others = Advice.strongest_first(audit)
    rule, gain, *more = map(str, first.decision)
    needed = [rule, gain, *map(str, first.questions)]
    more += audit.notes.coded("ignored_decisions", "too_young", "in_training", "unnamed_columns")
    if others:
        actions = (f"{advice.model!r} ({advice.recommendation.action})" for advice in others)
        more.append(f"The others: {some_of(actions)}.")
    warned = [f"WARNING. {warning}" for warning in warnings(audit, first.model)]
    pressing = int((~failed_checks(audit, first.model)["check"].isin(ROUTINE)).sum())
    wanted = [
        *more,
        *warned[:pressing],
        *(f"Note. {note}" for note in audit.notes if note not in more),
        *warned[pressing:],
        *(first.rests_on, *first.alternatives, *first.next_step, usual_test(first)),
    ]
    return one_screen(f"Recommendation. {first.headline}", needed, [str(w) for w in wanted if w])


def one_screen(headline: str, needed: list[str], wanted: list[str]) -> str:
    """The `wanted` lines are shown as far as they fit. A warning that does not is still named."""
    for shown in range(len(wanted), -1, -1):
        text = block(headline, [*needed, *wanted[:shown], *_the_rest(wanted[shown:])])
        if text.count("\n") < SCREEN:
            break
    return text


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
    aside = f", but among {len(audit.differences):,} comparisons that may be chance" * by_chance
    return (
        f"Accepting {pair.acceptance_rate:.0%}, {finding}: {pair.model!r} has "
        f"{change_between(pair.bound_low, pair.bound_high)} failures {per_hundred(audit)}{aside}."
    )


def _the_rest(lines: list[str]) -> list[str]:
    warned = re.findall(r"^WARNING\. ([^:]*)", "\n".join(lines), re.MULTILINE)
    parts = [f"WARNINGS on {', '.join(warned).lower()}"] if warned else []
    for openings, kind in (
        (("Take care. ",), "more caution"),
        (("Note. ", "Left out"), "more note"),
    ):
        if left := sum(line.startswith(openings) for line in lines):
            parts.append(count(left, kind))
    return [f"The report has {', and '.join(parts)}."] if parts else []
