"""A fit's report has a section for each factor: its relativities, its test and how it held up."""

from typing import Any, NamedTuple

import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.words import number
from selective_labels.offsets.assessment.assessment import Assessment
from selective_labels.offsets.report.charts import Chart, dependence_chart, factor_chart
from selective_labels.offsets.report.experience import Along, along_each_column, parts_of
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.storage.saved_premium import PARTS
from selective_labels.terms.design import Design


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
