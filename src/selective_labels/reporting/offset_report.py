"""An offset model's results, for the terminal and the report."""

from pathlib import Path

import pandas as pd

from selective_labels.offsets.assessment import Assessment
from selective_labels.offsets.tariff import why_no_tariff
from selective_labels.reporting.words import bullet, number

MOST_ROWS_SHOWN = 200


def summary_text(assessment: Assessment) -> str:
    lines = [
        *findings(assessment),
        *(f"WARNING. {warning}" for warning in cautions(assessment)),
        *(f"Note. {note}" for note in assessment.saved.notes),
    ]
    return "\n".join([assessment.saved.summary(), *map(bullet, lines)])


def findings(assessment: Assessment) -> list[str]:
    found = assessment.diagnostics.summary
    gini = "" if pd.isna(found["gini"]) else f" Gini, ranked on the rate, is {found['gini']:.3f}."
    expected, actual = number(found["expected"]), number(found["actual"])
    return [
        f"Measured on {assessment.held_out}. The saved model was fitted to all rows.",
        f"Mean deviance is {number(found['mean_deviance'])}. The features explain "
        f"{found['d2']:.1%} of the deviance that the offset and an intercept leave (D²).{gini}",
        f"Predictions total {expected}, against an actual {actual}.",
    ]


def cautions(assessment: Assessment) -> list[str]:
    tests = assessment.diagnostics.offset_test
    found = [
        f"The data put the coefficient of {row.column!r} at {row.coefficient:.2f} (95% interval "
        f"{row.ci_low:.2f} to {row.ci_high:.2f}), but the model holds it at 1. Predictions will be "
        "off where that column is large or small."
        for row in tests[tests["p_value"] < 0.01].itertuples()
    ]
    if assessment.diagnostics.summary["d2"] < 0:
        found.append("The model predicts these rows worse than one with no features would.")
    return found


def write_report(assessment: Assessment, folder: Path) -> None:
    from selective_labels.reporting import offset_figures
    from selective_labels.reporting.page import write_page

    figures = {"accuracy": offset_figures.accuracy_figure(assessment)}
    if assessment.saved.model.features:
        figures["features"] = offset_figures.features_figure(assessment)
    write_page(
        folder,
        "offsets.html",
        figures,
        assessment=assessment,
        tables=assessment.tables,
        findings=findings(assessment),
        cautions=cautions(assessment),
        no_tariff=why_no_tariff(assessment.saved.model),
        number=number,
        most_rows=MOST_ROWS_SHOWN,
    )
