"""An offset model's results, for the terminal and the report."""

from pathlib import Path
from typing import Any

import pandas as pd

from selective_labels.offsets.assessment import Assessment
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
    found, tables = assessment.diagnostics.summary, assessment.tables
    gini = f" Gini, ranked on the rate, is {found['gini']:.3f}{_interval(found, 'gini', '.3f')}."
    expected, actual = number(found["expected"]), number(found["actual"])
    lines = [
        f"Measured on {assessment.held_out}. The saved model was fitted to all rows.",
        f"Mean deviance is {number(found['mean_deviance'])}. The features explain "
        f"{found['d2']:.1%}{_interval(found, 'd2', '.1%')} of the deviance that the offset and an "
        f"intercept leave (D²).{'' if pd.isna(found['gini']) else gini}",
        f"Predictions total {expected}, against an actual {actual}.",
    ]
    if "differences" in tables:
        lines += difference_findings(tables["differences"])
    return lines


def model_findings(metrics: pd.DataFrame) -> list[str]:
    return [
        f"{row['model']}: D² {row['d2']:.1%}{_interval(row, 'd2', '.1%')}"
        + f", Gini {row['gini']:.3f}{_interval(row, 'gini', '.3f')}" * pd.notna(row["gini"])
        + "."
        for _, row in metrics.iterrows()
    ]


def difference_findings(differences: pd.DataFrame) -> list[str]:
    return [
        f"{model} against {against}: {'; '.join(map(_difference, rows.itertuples()))}."
        for (model, against), rows in differences.dropna(subset="difference").groupby(
            ["model", "against"], sort=False
        )
    ]


def limits(low: float, high: float, form: str = ".3g") -> str:
    return "–" if pd.isna(low) else f"{low:{form}} to {high:{form}}"


def _interval(found: pd.Series, name: str, form: str) -> str:
    return _bracket(found[f"{name}_low"], found[f"{name}_high"], form)


def _bracket(low: float, high: float, form: str) -> str:
    return (
        " (too few rows for an interval)" if pd.isna(low) else f" (95%: {limits(low, high, form)})"
    )


def _difference(row: Any) -> str:
    name, form = ("D²", "+.2%") if row.measure == "d2" else ("Gini", "+.3f")
    size = f"{row.difference:{form}}{_bracket(row.ci_low, row.ci_high, form)}"
    return f"{row.verdict} on {name}, {size}"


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
    if "double_lift" in assessment.tables:
        figures["double_lift"] = offset_figures.double_lift_figure(assessment.tables["double_lift"])
    if len(assessment.tables["feature_impact"]):
        figures["features"] = offset_figures.features_figure(assessment)
    write_page(
        folder,
        "offsets.html",
        figures,
        assessment=assessment,
        tables=assessment.tables,
        findings=findings(assessment),
        cautions=cautions(assessment),
        no_tariff=assessment.saved.why_no_tariff(),
        limits=limits,
        number=number,
        most_rows=MOST_ROWS_SHOWN,
    )
