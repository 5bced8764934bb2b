"""The report of one audited log: a page for the decision, and the rest in closed sections."""

from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from selective_labels.audit.checks.check import NO_PEOPLE
from selective_labels.audit.report import answer, phrases
from selective_labels.audit.report.advice import LABELS, Advice
from selective_labels.audit.report.figures import (
    calibration_figure,
    curves_figure,
    decision_figure,
    funnel_figure,
    gains_figure,
    leniency_figure,
    periods_figure,
    profit_figure,
    vintages_figure,
)
from selective_labels.audit.report.policy_words import per_hundred
from selective_labels.audit.results import Audit
from selective_labels.core import words
from selective_labels.core.page import write_page
from selective_labels.methods.looks import ABOUT
from selective_labels.methods.registry import described

MOST_MODELS_DRAWN = 6
WORDS_OF_WARNING = 220  # for the warnings and notes in view; closed sections have the rest
WORDS_IN_VIEW, WORDS_OF_FRAME = 800, 205  # the frame: headings, totals, provenance, checks' names


def write_report(
    audit: Audit, folder: Path, figures: bool, template: str = "audit.html", **more: Any
) -> None:
    """With `figures`, they are files too. Another `template` extends audit.html, with `more`."""
    first, *others = recommendations = Advice.strongest_first(audit)
    drawn = [advice.model for advice in recommendations[:MOST_MODELS_DRAWN]]
    failed = answer.failed_checks(audit, first.model)
    remarks = [*answer.warnings(audit, first.model), *audit.notes]
    fits = np.cumsum([len(remark.split()) for remark in remarks]) <= _room_for_remarks(first)
    write_page(
        folder,
        template,
        _figures(first, drawn),
        as_files=figures,
        audit=audit,
        first=first,
        others=others,
        drawn=drawn,
        doubted=[a.model for a in recommendations if not a.recommendation.estimates_hold],
        failed=failed,
        warnings_in_view=failed[fits[: len(failed)]],
        notes_in_view=list(compress(audit.notes, fits[len(failed) :])),
        about={described(m).label: ABOUT[m] for m in audit.curves["method"].unique() if m in ABOUT},
        no_people=NO_PEOPLE,
        verdict_words=LABELS,
        per=per_hundred(audit),
        version=version("selective-labels"),
        answer=answer,
        words=words,
        phrases=phrases,
        **more,
    )


def _room_for_remarks(first: Advice) -> int:
    said = [first.headline, *first.decision, *first.questions, first.rests_on]
    said += [*first.alternatives, *first.next_step]
    said += [answer.usual_test(first), words.options(first.audit.context.options)]
    taken = WORDS_OF_FRAME + len(" ".join(map(str, said)).split())
    return min(WORDS_OF_WARNING, WORDS_IN_VIEW - taken)


def _figures(first: Advice, drawn: list[str]) -> dict[str, Figure]:
    audit = first.audit
    figures = {"gains": gains_figure(audit, drawn), "curves": curves_figure(audit, drawn)}
    if first.recommendation.by_profit:
        figures["profit"] = profit_figure(first)
    else:
        figures["decision"] = decision_figure(first)
    if len(audit.periods):
        figures["periods"] = periods_figure(audit, first.model)
    if len(audit.vintages):
        figures["vintages"] = vintages_figure(audit, first.model)
    if len(audit.decision_makers):
        figures["decision_makers"] = leniency_figure(audit)
    if audit.decision_makers["excess_failures"].notna().any():
        figures["excess_failures"] = funnel_figure(audit)
    if audit.calibration["model"].isin(drawn).any():
        figures["calibration"] = calibration_figure(audit, drawn)
    return figures
