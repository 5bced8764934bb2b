"""The report of one audited log."""

from pathlib import Path
from typing import Any

from selective_labels.audit.results import Audit
from selective_labels.methods.registry import described
from selective_labels.reporting import answer, words
from selective_labels.reporting.advice import Advice, per_hundred
from selective_labels.reporting.audit_figures import curves_figure
from selective_labels.reporting.calibration_figure import calibration_figure
from selective_labels.reporting.gain_figure import gains_figure
from selective_labels.reporting.methods import ABOUT
from selective_labels.reporting.page import write_page
from selective_labels.reporting.people_figures import funnel_figure, leniency_figure

MOST_MODELS_DRAWN = 6


def write_report(audit: Audit, folder: Path, template: str = "audit.html", **more: Any) -> None:
    """Another `template` extends audit.html, and is given `more`."""
    recommendations = Advice.strongest_first(audit)
    drawn = [recommendation.model for recommendation in recommendations[:MOST_MODELS_DRAWN]]
    figures = {"gains": gains_figure(audit, drawn), "curves": curves_figure(audit, drawn)}
    if len(audit.decision_makers):
        figures["decision_makers"] = leniency_figure(audit)
    if audit.decision_makers["excess_failures"].notna().any():
        figures["excess_failures"] = funnel_figure(audit)
    if audit.calibration["model"].isin(drawn).any():
        figures["calibration"] = calibration_figure(audit, drawn)
    write_page(
        folder,
        template,
        figures,
        audit=audit,
        recommendations=recommendations,
        other_models=answer.other_models(recommendations),
        drawn=drawn,
        answers=answer.answers(audit),
        log_warnings=answer.warnings(audit),
        comparisons=answer.comparisons(audit),
        about={described(m).label: ABOUT[m] for m in audit.curves["method"].unique() if m in ABOUT},
        verdict_words=answer.VERDICT_WORDS,
        per=per_hundred(audit),
        words=words,
        **more,
    )
