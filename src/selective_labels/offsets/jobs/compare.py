"""`compare`: several offset models, measured on the same held-out rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from selective_labels.core.errors import InputError
from selective_labels.core.settings import Column
from selective_labels.core.words import bullet
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.arguments import Rows, as_table, target_beside
from selective_labels.offsets.assessment.comparison import Standings, refuse_outcomes
from selective_labels.offsets.assessment.holdout import Holdout, HoldoutOptions
from selective_labels.offsets.base import OffsetEstimator
from selective_labels.offsets.premium import FrequencySeverity
from selective_labels.offsets.report.fit import difference_findings, model_findings
from selective_labels.offsets.storage.saved_model import speaking_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Standings):
    """docs/tasks/comparing.md describes the tables `metrics`, `differences` and `double_lift`."""

    def plot(self) -> "Figure":
        """A double-lift chart for each model against the first."""
        from selective_labels.offsets.report.figures import double_lift_figure

        if self.double_lift.empty:
            raise InputError("A double-lift chart needs two models.")
        return double_lift_figure(self.double_lift)

    def __str__(self) -> str:
        lines = model_findings(self.metrics, self.too_few_claims) + difference_findings(
            self.differences
        )
        return "\n".join([f"Measured on {self.held_out}.", *map(bullet, lines)])


def compare(
    models: Mapping[str, OffsetEstimator | FrequencySeverity],
    X: Rows,
    y: Any,
    sample_weight: Any = None,
    *,
    holdout: str | None = None,
    holdout_group: str | None = None,
    holdout_time: str | None = None,
    date_order: str | None = None,
    seed: int = 0,
) -> Comparison:
    """Fit a copy of each model on the same folds, and set each against the first.

    Args:
        models: Each model under its name. One alone gets its intervals.
        holdout: A column of X that marks the test rows with 1. By default they are drawn at random.
        holdout_group: A column of X whose groups are held out whole, and widen the intervals.
        holdout_time: A column of X with dates or years. The latest fifth of the rows is held out.
        date_order: "dmy" or "mdy", where the dates leave it in doubt.
        seed: Seeds the folds.
    """
    columns = {"holdout": holdout, "holdout_group": holdout_group, "holdout_time": holdout_time}
    options = HoldoutOptions.checked(columns | {"date_order": date_order, "seed": seed})
    if not isinstance(models, Mapping) or not models:
        raise InputError("Give each model under a name, as in {'glm': first, 'boosted': second}.")
    with as_table(X) as table:
        backtests = {}
        for column in options.holdout_columns:
            table.column(column)  # a wrong name is no model's fault
        outcomes: list[Column] = []
        for name, model in models.items():
            if not isinstance(model, OffsetEstimator | FrequencySeverity):
                raise InputError(f"{name!r} is not a model from selective_labels.offsets.")
            if isinstance(model, FrequencySeverity):
                with speaking_for(f"In {name!r}", table) as rows:
                    claims = Claims.read(rows, model.claims, target_beside(rows, y))
                outcomes += [model.claims, *claims.amount_columns(table)]
        for name, model in models.items():
            with speaking_for(f"In {name!r}", table) as rows:
                for part in _parts(model):
                    refuse_outcomes(part.checked_options().named_columns, outcomes)
                unused = [*options.holdout_columns, *outcomes]
                unfitted = model.ignoring(unused, options.holdout_group)
                fitted = unfitted.fit(rows, y, sample_weight)
                backtests[str(name)] = fitted.backtest(rows.aside(), y, sample_weight)
        chosen = Holdout.of(table, list(backtests.values()), options)
        unseen = {name: chosen.split(backtest).unseen() for name, backtest in backtests.items()}
        return Comparison.of(unseen, chosen, table)


def _parts(model: OffsetEstimator | FrequencySeverity) -> list[OffsetEstimator]:
    return [*model.parts.values()] if isinstance(model, FrequencySeverity) else [model]
