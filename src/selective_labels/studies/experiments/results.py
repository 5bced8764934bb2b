"""Write each kind of study's tables and figure. `stem` is their path, without an ending."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from selective_labels.core.style import save_figure
from selective_labels.files.staging import write_text
from selective_labels.files.writing import write_table
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import role_of
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.studies.experiments import study_tables
from selective_labels.studies.experiments.grids import INTERVALS, OWN_RATES, SHARED, Grid, GridPoint
from selective_labels.studies.experiments.summaries import read_batches
from selective_labels.studies.figures.measures import (
    decisions_figure,
    experiment_figure,
    training_study_figure,
)
from selective_labels.studies.figures.methods import grid_figure, worlds_figure
from selective_labels.studies.latex import latex_note, latex_table

HELD = ["gain_held", "auc_held"]


def summarise(kind: str, stem: str, points: list[dict[str, Any]], settings: dict[str, Any]) -> None:
    """A point whose jobs had no log to read is left out."""
    read = [
        GridPoint(p["cells"], read_batches(p["files"]), p["methods"], p["as_reported"])
        for p in points
    ]
    write = CURVE_WRITERS[kind] if kind in CURVE_WRITERS else MEASURES[kind].write
    write([point for point in read if len(point.rows.columns) > 1], stem, **settings)


def write_sweep(
    points: list[GridPoint],
    stem: str,
    against: str,
    own: list[str],
    parameter: str | None = None,
    measure: str | None = None,
    intervals: bool = False,
    label: str | None = None,
    log_scale: bool = False,
) -> None:
    """Over one `parameter`, the column `value` is its setting, or else the mean of `measure`."""
    grid = named = Grid(points, against)
    grid.warn_of_silence()
    grid.warn_of_unscored()
    if parameter:
        values = [_value(point, parameter, measure) for point in points]
        named = grid.along(measure or parameter, values)
        grid = grid.along("value", values)

    def write(table: pd.DataFrame, ending: str, later: pd.DataFrame | None = None) -> None:
        if parameter:
            table = table.assign(setting=[points[place].cells[parameter] for place in table.index])
        write_table(grid.with_cells(pd.concat([table, later], axis="columns")), stem + ending)

    errors, shared, more = grid.errors(), grid.shared_errors(), INTERVALS if intervals else []
    write(errors[["method", *OWN_RATES]], ".csv", shared[[*SHARED, *more]].rename(columns=SHARED))
    write(grid.replicates(), ".replicates.csv")
    write(grid.differences(), ".differences.csv")
    write(grid.curves(), ".curves.csv")
    _write_differences_tex(named, stem, own)

    # The people estimate nothing. Their distance from the model keeps its sign.
    people = (errors["method"].map(role_of) == "people").to_numpy()
    shown = shared.assign(
        mae=shared["mae"].mask(people, errors["bias"].to_numpy()),
        se=shared["se"].mask(people, errors["bias_se"].to_numpy()),
        answered=shared["answered"].mask(people, 1),
    )
    _write_errors_tex(named, shown, stem, own, more)
    _save(grid_figure(named.cells(shown), shown, own, label, log_scale), stem)


def write_worlds(points: list[GridPoint], stem: str, own: list[str], paired: bool = True) -> None:
    """`times_lower` is contraction's error over the method's."""
    grid = Grid(points)
    grid.warn_of_silence()
    grid.warn_of_unscored()
    errors, shared = grid.errors(), grid.shared_errors()
    contraction = errors["mae"].where(errors["method"] == CONTRACTION.name).groupby(level=0)
    abstains = errors["method"].isin(own) & (shared["answered"] < 1)
    table = errors.drop(columns="width").assign(
        times_lower=(contraction.transform("max") / errors["mae"]).mask(abstains),
        absolute_bias=errors["bias"].abs(),
        **shared[list(SHARED)].rename(columns=SHARED),
        width=errors["width"],
    )
    write_table(grid.with_cells(table), f"{stem}.csv")
    if paired:
        write_table(grid.with_cells(grid.replicates()), f"{stem}.replicates.csv")
        write_table(grid.with_cells(grid.differences()), f"{stem}.differences.csv")
        _write_differences_tex(grid, stem, own)
    _write_errors_tex(grid, shared, stem, own, [])
    _save(worlds_figure(grid.cells(shared)["world"], shared, own), stem)


def write_real_logs(points: list[GridPoint], stem: str, own: list[str]) -> None:
    """At the rates that contraction reaches or, in a log with no people, at all.

    A row with no method says whether the audit's own intervals held. It goes beside the selection
    model, which is the best estimate that a report gives.
    """
    held = pd.DataFrame([point.rows.reindex(columns=HELD).mean() for point in points])
    points = [point._replace(rows=point.rows.dropna(subset="method")) for point in points]
    Grid(points).warn_of_silence()
    tables = {}
    for place, point in enumerate(points):
        reached = point.rows["method"].value_counts()
        usual = CONTRACTION.name in reached or reached.empty
        against = CONTRACTION.name if usual else reached.index[0]
        tables[place] = Grid([point], against).shared_errors()
    grid, shared = Grid(points), pd.concat(tables).droplevel(1)
    columns = ["method", "mae", "bias", "answered", *INTERVALS]
    held = held.loc[shared.index].where(shared["method"] == SELECTION_MODEL.name, axis="index")
    write_table(grid.with_cells(pd.concat([shared[columns], held], axis="columns")), f"{stem}.csv")
    _write_errors_tex(grid, shared, stem, own, INTERVALS)
    _save(worlds_figure(grid.cells(shared)["log"], shared, own), stem)


CURVE_WRITERS: dict[str, Callable[..., None]] = {
    "sweep": write_sweep,
    "worlds": write_worlds,
    "real_logs": write_real_logs,
}


class Measures(NamedTuple):
    """How a study that compares no curves is written."""

    table_of: Callable[[dict[str, pd.DataFrame]], pd.DataFrame]  # from each world's replicates
    keys: list[str]
    figures: dict[str, str | None]  # those shown in LaTeX, each with its standard error
    digits: int
    draw: Callable[[pd.DataFrame], Figure] | None = None

    def write(self, points: list[GridPoint], stem: str) -> None:
        table = self.table_of({point.cells.get("world", ""): point.rows for point in points})
        write_study(table, stem, self.keys, self.figures, self.draw, self.digits)


MEANS = Measures(study_tables.decisions_table, ["measure", "world"], {"mean": "se"}, 4)
MEASURES = {
    "means": MEANS,
    "decisions": MEANS._replace(digits=6, draw=decisions_figure),
    "coverage": Measures(
        study_tables.coverage_table,
        ["world"],
        dict.fromkeys(["coverage", "width", "wrong_verdicts"]),
        3,
    ),
    "training": Measures(
        study_tables.training_table,
        ["world", "method"],
        {name: f"{name}_se" for name in ("log_loss", "auc", "gap_closed")},
        6,
        training_study_figure,
    ),
    "offsets": Measures(
        study_tables.offsets_table,
        ["panel", "measure", "series", "setting"],
        {"value": "se"},
        10,
        experiment_figure,
    ),
}


def write_study(
    table: pd.DataFrame,
    stem: str,
    keys: list[str],
    figures: dict[str, str | None],
    draw: Callable[[pd.DataFrame], Figure] | None = None,
    digits: int = 10,
    own: Collection[str] = (),
) -> None:
    """The whole table, and its `figures` as LaTeX."""
    write_table(table, f"{stem}.csv", digits)
    write_text(latex_table(table[keys], table, figures, own), f"{stem}.tex")
    if draw:
        _save(draw(table), stem)


def _value(point: GridPoint, parameter: str, measure: str | None) -> object:
    if measure is None:
        return point.cells[parameter]
    return point.rows.groupby("replicate")[measure].first().mean()


def _write_errors_tex(
    grid: Grid, shared: pd.DataFrame, stem: str, own: list[str], more: list[str]
) -> None:
    names = [f"{m} − model" if role_of(m) == "people" else m for m in shared["method"]]
    keys = grid.with_cells(shared[[]].assign(method=names))
    figures = {SHARED["mae"]: SHARED["se"]} | dict.fromkeys(more)
    write_text(latex_table(keys, shared.rename(columns=SHARED), figures, own), f"{stem}.tex")


def _write_differences_tex(grid: Grid, stem: str, own: list[str]) -> None:
    table = grid.differences()
    if table.empty:
        text = latex_note(f"No other method answered where {grid.against} did.")
    else:
        keys = grid.with_cells(table[["method", "against"]])
        text = latex_table(keys, table, {"difference": "se"}, own)
    write_text(text, f"{stem}.differences.tex")


def _save(figure: Figure, stem: str) -> None:
    save_figure(figure, [f"{stem}.png", f"{stem}.pdf"])
