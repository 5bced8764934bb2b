"""An offset model's results, for the terminal and the report."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.words import bullet, in_form, number
from selective_labels.offsets.assessment.assessment import Assessment
from selective_labels.offsets.report.charts import Chart, dependence_chart, factor_chart
from selective_labels.offsets.report.experience import Along, along_each_column, misses, parts_of
from selective_labels.offsets.report.specification import Origins, data_facts, part_specifications
from selective_labels.offsets.storage.saved_model import PARTS, SavedModel
from selective_labels.terms.design import Design

MOST_ROWS_SHOWN = 200
TOO_FEW_CLAIMS = (
    "Too few claims to measure D² or Gini: they need two at least and, for a yes/no target, two "
    "rows of each class."
)
NOTHING_TO_EXPLAIN = "D² can't be measured: the offset and an intercept leave nothing to explain."


def summary_text(assessment: Assessment) -> str:
    lines = [
        *findings(assessment),
        *(f"WARNING. {warning}" for warning in cautions(assessment)),
        *(f"Note. {note}" for note in assessment.saved.notes),
    ]
    return "\n".join([assessment.saved.summary(), *map(bullet, lines)])


def findings(assessment: Assessment) -> list[str]:
    found, tables = _measured(assessment), assessment.tables
    uncapped = assessment.uncapped
    actual = _actual(found["actual"], uncapped.get("premium", uncapped.get("")))
    lines = [
        f"Measured on {assessment.held_out}. The saved model was fitted to all rows.",
        f"Mean deviance is {number(found['mean_deviance'])}. "
        + (TOO_FEW_CLAIMS if assessment.too_few_claims else accuracy(found)),
        f"Predictions total {number(found['expected'])}, against {actual}.",
    ]
    if "part_metrics" in tables:
        parts = tables["part_metrics"]
        for row in parts[parts["sample"] == found["sample"]].itertuples():
            lines.append(_part_total(row, uncapped.get(row.part)))
    if "differences" in tables:
        lines += difference_findings(tables["differences"])
    return lines


def _measured(assessment: Assessment) -> pd.Series:
    """The held-out rows' metrics, or else the training rows'."""
    return assessment.tables["metrics"].head(2).iloc[-1]


def accuracy(found: pd.Series) -> str:
    if pd.isna(found["d2"]):
        return NOTHING_TO_EXPLAIN
    gini = f" Gini, ranked on the rate, is {found['gini']:.3f}{_interval(found, 'gini', '.3f')}."
    gini = "" if pd.isna(found["gini"]) else gini
    if found["d2"] < -1:
        return (
            f"The deviance is {number(1 - found['d2'])} times what the offset and an intercept "
            f"leave, so D² is far below 0.{gini}"
        )
    return (
        f"The features explain {found['d2']:.1%}{_interval(found, 'd2', '.1%')} of the deviance "
        f"that the offset and an intercept leave (D²).{gini}"
    )


def _actual(total: float, uncapped: float | None) -> str:
    if uncapped is None:
        return f"an actual {number(total)}"
    return f"an actual {number(uncapped)}, capped to {number(total)}"


def _part_total(row: Any, uncapped: float | None) -> str:
    expected = number(row.expected)
    said = {
        "frequency": f"The frequency predicts {expected} claims",
        "severity": f"The severity prices the claims that were paid at {expected}",
    }
    is_near = row.expected < 100 * row.actual
    miss = f" ({row.expected / row.actual - 1:+z.1%})" if is_near else ""
    return f"{said[row.part]}, against {_actual(row.actual, uncapped)}{miss}."


def model_findings(metrics: pd.DataFrame, too_few_claims: bool) -> list[str]:
    if metrics["d2"].isna().all():
        return [TOO_FEW_CLAIMS if too_few_claims else NOTHING_TO_EXPLAIN]
    return [
        f"{row['model']}: D² {in_form(row['d2'], '.1%')}{_interval(row, 'd2', '.1%')}"
        + (
            "."
            if pd.isna(row["gini"])
            else f", Gini {row['gini']:.3f}{_interval(row, 'gini', '.3f')}."
        )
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
    return "–" if pd.isna(low) else f"{in_form(low, form)} to {in_form(high, form)}"


def _interval(found: pd.Series, name: str, form: str) -> str:
    return _bracket(found[f"{name}_low"], found[f"{name}_high"], form)


def _bracket(low: float, high: float, form: str) -> str:
    return (
        " (too few rows for an interval)" if pd.isna(low) else f" (95%: {limits(low, high, form)})"
    )


def _difference(row: Any) -> str:
    name, form = ("D²", "+.2%") if row.measure == "d2" else ("Gini", "+.3f")
    size = f"{in_form(row.difference, form)}{_bracket(row.ci_low, row.ci_high, form)}"
    return f"{row.verdict} on {name}, {size}"


def cautions(assessment: Assessment) -> list[str]:
    found = [
        f"The data put the coefficient of {row.column!r} at {row.coefficient:.2f} (95% interval "
        f"{row.ci_low:.2f} to {row.ci_high:.2f}), but the model holds it at 1. Predictions will be "
        "off where that column is large or small."
        for row in ([] if assessment.misplaced is None else assessment.misplaced.itertuples())
    ]
    if _measured(assessment)["d2"] < 0:
        found.append("The model predicts these rows worse than one with no features would.")
    return found


def write_report(assessment: Assessment, folder: Path, origins: Origins, as_files: bool) -> None:
    from selective_labels.core.page import write_page
    from selective_labels.offsets.report.figures import accuracy_figure, double_lift_figure

    tables, saved = assessment.tables, assessment.saved
    figures = {"accuracy": accuracy_figure(assessment, _measured(assessment)["gini"])}
    if "double_lift" in tables:
        figures["double_lift"] = double_lift_figure(tables["double_lift"])
    facts = data_facts(origins, assessment.options, assessment.rows_read, tables.get("left_out"))
    write_page(
        folder,
        "offsets.html",
        figures,
        as_files,
        assessment=assessment,
        tables=tables,
        facts=facts | {"Measured on": [assessment.held_out]},
        specifications=part_specifications(saved),
        factors=factors_by_part(assessment),
        misses=misses(tables["actual_expected"], assessment.adds),
        adds=assessment.adds,
        findings=findings(assessment),
        cautions=cautions(assessment),
        no_tariff=saved.why_no_tariff(),
        limits=limits,
        number=number,
        most_rows=MOST_ROWS_SHOWN,
    )


class Effect(NamedTuple):
    """A term of one stage, or a table of fixed factors."""

    stage: int
    chart: Chart
    is_curve: bool
    test: str
    caveat: str


class Factor(NamedTuple):
    name: str
    effects: list[Effect]
    along: Along | None
    partners: list[str]  # the features that it interacts with
    dependence: Chart | None = None


def factors_by_part(assessment: Assessment) -> dict[str, list[Factor]]:
    """A premium's whole has no terms of its own, so it comes last, with actual against expected."""
    saved = assessment.saved.parts
    models: dict[str, SavedModel | None] = {"": saved[0]}
    if len(saved) > 1:
        models = dict(zip([*PARTS, "premium"], [*saved, None], strict=True))
    found = {}
    for part, model in models.items():
        factors, tests, experience = (
            parts_of(assessment.tables[name]).get(part) if name in assessment.tables else None
            for name in ("factors", "drop_tests", "actual_expected")
        )
        along = [] if experience is None else along_each_column(experience, assessment.adds)
        found[part] = _factors(model, factors, tests, {each.column: each for each in along})
        if model is not None and not model.model.is_one_glm:
            found[part] = _with_dependence(found[part], assessment.tables["feature_effects"], part)
    return found


def _factors(
    saved: SavedModel | None,
    factors: pd.DataFrame | None,
    tests: pd.DataFrame | None,
    along: dict[str, Along],
) -> list[Factor]:
    features = [] if saved is None else saved.model.features
    curves = {feature.name for feature in features if not feature.levels}
    pairs = [(term.first.name, term.second.name) for term in Design(features).interactions]
    pairs += [(second, first) for first, second in pairs]
    tested = {} if tests is None else {(r.stage, r.feature): r for r in tests.itertuples()}
    effects: dict[str, list[Effect]] = {}
    groups: Any = [] if factors is None else factors.groupby(["stage", "feature"], sort=False)
    for (stage, name), rows in groups:
        test: Any = tested.get((stage, name))
        crossed = any(name == first for first, _ in pairs)
        words = ("", "") if test is None else (_test(test, crossed), test.caveat)
        effect = Effect(stage, factor_chart(rows), name in curves, *words)
        effects.setdefault(name, []).append(effect)
    return [
        Factor(name, effects.get(name, []), along.get(name), [b for a, b in pairs if a == name])
        for name in dict.fromkeys([*effects, *along])
    ]


def _with_dependence(factors: list[Factor], effects: pd.DataFrame, part: str) -> list[Factor]:
    """Where no table of relativities says what a feature does, its mean prediction shows it."""
    if not len(effects):
        return factors
    by_feature = dict(list(parts_of(effects)[part].groupby("feature")))
    return [
        f._replace(dependence=dependence_chart(by_feature[f.name])) if f.name in by_feature else f
        for f in factors
    ]


def _test(row: Any, crossed: bool) -> str:
    if pd.isna(row.p_value):
        return ""
    p_value = "< 0.0001" if row.p_value < 1e-4 else f"= {row.p_value:.2g}"
    return (
        f"Dropping it{', with its interactions' if crossed else ''}: {row.test} "
        f"{number(row.statistic)} on {count(row.df, 'degree')} of freedom, p {p_value}."
    )
