"""An audit's answer in plain words, for the terminal and the report."""

import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from selective_labels.audit.results import Audit
from selective_labels.reporting.advice import Advice, cautions, peoples_failures, per_hundred
from selective_labels.reporting.words import (
    bullet,
    change_between,
    check_title,
    fewer_or_more,
    per_100,
)

VERDICT_WORDS = {
    "model_better": "Model better",
    "humans_better": "People better",
    "undecided": "Can't tell",
}
MOST_COMPARISONS = 15


@dataclass(frozen=True)
class Answer:
    """The verdict on one model, from the bounds or a trial."""

    model: str
    verdict: str
    headline: str
    details: list[str]
    warnings: list[str]
    by_trial: bool


def answers(audit: Audit) -> list[Answer]:
    result = []
    for model, rows in audit.verdicts.groupby("model", sort=False):
        overall, groups = _overall(audit, rows.iloc[0]), rows.iloc[1:]
        sentences = [_failures, _acceptances, _usual_test]
        if overall["by_trial"]:  # it supersedes all that the bounds say
            sentences, groups = [_failures, _usual_test], groups[:0]
        details = [sentence(audit, overall) for sentence in sentences]
        details += [_by_count(overall)] if audit.amount else []
        details += [_by_group(groups)] if len(groups) else []
        details += _ranking(audit, str(model), overall["estimates_hold"])
        own = warnings(audit, str(model))
        verdict, by_trial = overall["verdict"], overall["by_trial"]
        result.append(Answer(str(model), verdict, _headline(overall), details, own, by_trial))
    return result


def _overall(audit: Audit, row: pd.Series) -> pd.Series:
    """The row of `verdicts`, with a trial's result in place of the bounds' if the trial decided."""
    (advice,) = (a for a in audit._advice if a.model == row["model"])
    replace = (claim := advice.claims["replace"]).row
    by_trial = replace["basis"] == "trial" and replace["verdict"] != "undecided"
    found = replace.filter(regex="^(verdict|warnings|fewer_)").to_dict() if by_trial else {}
    more = replace.filter(like="estimate_").to_dict() | {"by_trial": by_trial}
    more |= {"caution": cautions(claim), "estimates_hold": advice.estimates_hold}
    return pd.Series(row.to_dict() | found | more)


def warnings(audit: Audit, model: str | None = None) -> list[str]:
    """Those about a model, or else those about the log."""
    failed = audit.checks[audit.checks["status"] == "warning"]
    own = failed[failed["model"].isna() if model is None else failed["model"] == model]
    return [f"{check_title(c.check)}: {c.message}" for c in own.itertuples()]


def other_models(recommendations: list[Advice]) -> str:
    """A sentence on the models that the recommendation passes over."""
    if len(recommendations) == 1:
        return ""
    luck = ", so luck may flatter it a little" * (recommendations[0].verdict == "model_better")
    return f"Of the {len(recommendations)} models tried, it has the strongest case{luck}."


def summary_text(audit: Audit) -> str:
    first, *others = recommendations = Advice.strongest_first(audit)
    blocks = [_advice(f"Recommendation. {first.headline} {other_models(recommendations)}", first)]
    blocks += [_advice(other.headline, other) for other in others]
    for answer in answers(audit):
        blocks.append(block(answer.headline, [*answer.details, *_flagged(answer.warnings)]))
    for lines in (
        comparisons(audit),
        _flagged(warnings(audit)),
        [f"Note. {n}" for n in audit.notes],
    ):
        blocks.append("\n".join(map(bullet, lines)))
    return "\n\n".join(filter(None, blocks))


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
        "undecided": "this log can't tell {0!r} from {1!r}",
    }[pair.verdict].format(pair.model, pair.other_model)
    by_chance = pair.verdict == "undecided" and pair.bound_low * pair.bound_high > 0
    aside = f", but among {len(audit.differences):,} comparisons that may be chance" * by_chance
    return (
        f"Accepting {pair.acceptance_rate:.0%}, {finding}: {pair.model!r} has "
        f"{change_between(pair.bound_low, pair.bound_high)} failures {per_hundred(audit)}{aside}."
    )


def _advice(headline: str, recommendation: Advice) -> str:
    points = recommendation.points
    return block(headline, [f"{p.label}. {p.text} {p.caution}".rstrip() for p in points])


def block(headline: str, lines: list[str]) -> str:
    return "\n".join([textwrap.fill(headline, 96), *map(bullet, lines)])


def _flagged(warnings: list[str]) -> list[str]:
    return [f"WARNING. {warning}" for warning in warnings]


def _headline(overall: pd.Series) -> str:
    model, rate = repr(overall["model"]), f"{overall['acceptance_rate']:.0%}"
    finding = {
        "model_better": f"the model {model} would do better than the people",
        "humans_better": f"the people do better than the model {model}",
        "undecided": f"this log can't tell whether the model {model} would beat the people",
    }[overall["verdict"]]
    if overall["by_trial"]:
        finding = f"the trial shows that {finding}"
    elif _no_difference(overall):
        finding = f"the model {model} makes the people's own decisions, so its gain is 0"
    headline = f"At the people's overall acceptance rate of {rate}, {finding}."
    return f"{headline} {overall['caution']}".rstrip()


def _failures(audit: Audit, row: pd.Series) -> str:
    change = change_between(-row["fewer_failures_high"], -row["fewer_failures_low"])
    return (
        f"{peoples_failures(audit, row['model'])} Accepting as many, the model would have {change}"
        f"{_best(row)}."
    )


def _acceptances(audit: Audit, row: pd.Series) -> str:
    change = change_between(row["more_acceptances_low"], row["more_acceptances_high"])
    return f"Held to the people's failures, the model would accept {change} {per_hundred(audit)}."


def _usual_test(audit: Audit, row: pd.Series) -> str:
    claim = fewer_or_more(row["labeled_only"] - row["human_failure_rate"])
    return (
        "Scoring the model on accepted cases alone, as is usual, would have claimed "
        f"{per_100(row['labeled_only'])} failures {per_hundred(audit)}: {claim} than the people."
    )


def _ranking(audit: Audit, model: str, estimates_hold: bool) -> list[str]:
    auc = audit.metrics[audit.metrics["model"] == model].iloc[0]
    if pd.isna(auc["accepted_only"]):
        return []
    best = " (best estimate: {estimate:.3f}, from {ci_low:.3f} to {ci_high:.3f})".format(**auc)
    best = best if estimates_hold and pd.notna(auc["estimate"]) else ""
    return [
        f"Its AUC is {auc['accepted_only']:.3f} on accepted cases, and between "
        f"{auc['lower_bound']:.3f} and {auc['upper_bound']:.3f} on all cases{best}."
    ]


def _by_count(row: pd.Series) -> str:
    return (
        f"For that share of the amount, the people accept {row['human_case_share']:.0%} of cases, "
        f"and the model would accept {row['model_case_share']:.0%}."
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


def _no_difference(row: pd.Series) -> bool:
    return row["fewer_failures_low"] == row["fewer_failures_high"] == 0


def _best(row: pd.Series) -> str:
    if _no_difference(row) or pd.isna(row["fewer_failures"]):
        return ""
    if row["by_trial"]:
        return f" (best estimate: {fewer_or_more(-row['fewer_failures'])}, by the trial)"
    if not row["estimates_hold"]:
        return ""
    limits = change_between(-row["estimate_high"], -row["estimate_low"])
    return f" (best estimate: {fewer_or_more(-row['fewer_failures'])}; {limits})"
