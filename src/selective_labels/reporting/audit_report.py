"""The report of one audited log."""

from pathlib import Path

from selective_labels.audit.results import Audit
from selective_labels.methods.registry import described
from selective_labels.reporting import answer
from selective_labels.reporting.audit_figures import curves_figure, leniency_figure
from selective_labels.reporting.methods import ABOUT
from selective_labels.reporting.page import write_page


def write_report(audit: Audit, folder: Path) -> None:
    figures = {"curves": curves_figure(audit)}
    if len(audit.decision_makers):
        figures["decision_makers"] = leniency_figure(audit)
    write_page(
        folder,
        "audit.html",
        figures,
        audit=audit,
        answers=answer.answers(audit),
        comparisons=answer.comparisons(audit),
        about={described(m).label: ABOUT[m] for m in audit.curves["method"].unique() if m in ABOUT},
        verdict_words=answer.VERDICT_WORDS,
        most_saved=answer.most_saved,
        per_100=answer.per_100,
        check_title=answer.check_title,
    )
