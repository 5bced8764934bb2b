"""Write each kind of study's tables and figure. `stem` is their path, without an ending."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from selective_labels.core.style import save_figure
from selective_labels.files.staging import write_text
from selective_labels.files.writing import write_table
from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import role_of
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.studies.appearance import Appearance
from selective_labels.studies.experiments import paper_tables, study_tables
from selective_labels.studies.experiments.grids import INTERVALS, OWN_RATES, SHARED, Grid, GridPoint
from selective_labels.studies.experiments.summaries import is_one_sided, mean_curves, read_batches
from selective_labels.studies.figures.measures import (
    decisions_figure,
    experiment_figure,
    training_study_figure,
)
from selective_labels.studies.figures.methods import grid_curves_figure, grid_figure, worlds_figure

PAIRED = ["difference", "difference_se"]
HELD = ["gain_held", "auc_held"]


def summarise(
    stem: str,
    paths: Mapping[str, str],
    kind: str,
    points: list[dict[str, Any]],
    settings: dict[str, Any],
    appearance: dict[str, Any],
) -> None:
    """`paths` says where the points' files are. A point that had no log to read is left out."""
    read = [
        GridPoint(
            p["cells"],
            read_batches(paths[file] for file in p["files"]),
            p["methods"],
            p["as_reported"],
        )
        for p in points
    ]
    write = CURVE_WRITERS[kind] if kind in CURVE_WRITERS else MEASURES[kind].write
    filled = [point for point in read if len(point.rows.columns) > 1]
    write(filled, stem, Appearance(**appearance), **settings)


def write_curves(rows: pd.DataFrame, methods: list[str], stem: str, appearance: Appearance) -> None:
    """The main experiment's tables."""
    Grid([GridPoint({}, rows, methods)]).warn_of_silence()
    write_table(curves := mean_curves(rows), f"{stem}.csv")
    write_text(paper_tables.curves_tex(curves, appearance), f"{stem}.tex")


def write_sweep(
    points: list[GridPoint],
    stem: str,
    appearance: Appearance,
    against: str,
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

    errors, shared, curves = grid.errors(), grid.shared_errors(), grid.curves()
    later = shared[list(SHARED)].rename(columns=SHARED)
    if intervals:
        later = later.assign(**shared[INTERVALS], **_about_coverage(shared))
    write(errors[["method", *OWN_RATES]], ".csv", later)
    write(grid.replicates(), ".replicates.csv")
    write(differences := grid.differences(), ".differences.csv")
    write(curves.drop(columns=PAIRED), ".curves.csv", curves[PAIRED])

    keys = named.settings
    if measure:
        keys = keys.map(lambda mean: float(f"{mean:.3g}") if mean < 100 else round(mean))
    in_words = keys.rename(columns={key: label or key for key in list(keys)[:1]})
    is_people = (errors["method"].map(role_of) == "people").to_numpy()
    text = paper_tables.errors_tex(in_words, shared, appearance, intervals, errors[is_people])
    write_text(text, f"{stem}.tex")
    text = paper_tables.differences_tex(in_words, differences, against, appearance)
    write_text(text, f"{stem}.differences.tex")

    # The people estimate nothing. Their distance from the model keeps its sign.
    shown = shared.assign(
        mae=shared["mae"].mask(is_people, errors["bias"].to_numpy()),
        se=shared["se"].mask(is_people, errors["bias_se"].to_numpy()),
        answered=shared["answered"].mask(is_people, 1),
    )
    _save(grid_figure(named.cells(shown), shown, appearance, label, log_scale), stem)
    _save(grid_curves_figure(keys, curves, appearance), f"{stem}.curves")


def write_worlds(
    points: list[GridPoint], stem: str, appearance: Appearance, paired: bool = True
) -> None:
    """`times_lower` is contraction's error over the method's."""
    grid = Grid(points)
    grid.warn_of_silence()
    grid.warn_of_unscored()
    errors, shared = grid.errors(), grid.shared_errors()
    contraction = errors["mae"].where(errors["method"] == CONTRACTION.name).groupby(level=0)
    abstains = errors["method"].isin(appearance.own) & (shared["answered"] < 1)
    table = errors.drop(columns=["width", "coverage_se"]).assign(
        times_lower=(contraction.transform("max") / errors["mae"]).mask(abstains),
        absolute_bias=errors["bias"].abs(),
        **shared[list(SHARED)].rename(columns=SHARED),
        width=errors["width"],
        **_about_coverage(errors),
    )
    keys = paper_tables.named_keys("world", grid.settings["world"])
    write_table(grid.with_cells(table), f"{stem}.csv")
    if paired:
        write_table(grid.with_cells(grid.replicates()), f"{stem}.replicates.csv")
        write_table(grid.with_cells(differences := grid.differences()), f"{stem}.differences.csv")
        text = paper_tables.differences_tex(keys, differences, grid.against, appearance)
        write_text(text, f"{stem}.differences.tex")
    write_text(paper_tables.errors_tex(keys, shared, appearance), f"{stem}.tex")
    _save(worlds_figure(grid.cells(shared)["world"], shared, appearance), stem)


def write_real_logs(points: list[GridPoint], stem: str, appearance: Appearance) -> None:
    """At the rates that contraction reaches or, in a log with no people, at all.

    A row with no method says whether the audit's own intervals held. It goes beside the selection
    model, which is the best estimate that a report gives.
    """
    held = pd.DataFrame([point.rows.reindex(columns=HELD).mean() for point in points])
    points = [replace(point, rows=point.rows.dropna(subset="method")) for point in points]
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
    keys = paper_tables.named_keys("log", grid.settings["log"])
    write_text(paper_tables.errors_tex(keys, shared, appearance, intervals=True), f"{stem}.tex")
    _save(worlds_figure(grid.cells(shared)["log"], shared, appearance), stem)


CURVE_WRITERS: dict[str, Callable[..., None]] = {
    "sweep": write_sweep,
    "worlds": write_worlds,
    "real_logs": write_real_logs,
}


class Measures(NamedTuple):
    """How a study that compares no curves is written."""

    table_of: Callable[[dict[str, pd.DataFrame]], pd.DataFrame]  # from each world's replicates
    tex: Callable[[pd.DataFrame, Appearance], str]
    digits: int
    draw: Callable[[pd.DataFrame, Appearance], Figure] | None = None

    def write(self, points: list[GridPoint], stem: str, appearance: Appearance) -> None:
        table = self.table_of({point.cells.get("world", ""): point.rows for point in points})
        write_table(table, f"{stem}.csv", self.digits)
        write_text(self.tex(table, appearance), f"{stem}.tex")
        if self.draw:
            _save(self.draw(table, appearance), stem)


MEANS = Measures(study_tables.decisions_table, paper_tables.means_tex, 4)
MEASURES = {
    "means": MEANS,
    "decisions": MEANS._replace(digits=6, draw=decisions_figure),
    "coverage": Measures(study_tables.coverage_table, paper_tables.coverage_tex, 3),
    "training": Measures(
        study_tables.training_table, paper_tables.training_tex, 6, training_study_figure
    ),
    "offsets": Measures(
        study_tables.offsets_table, paper_tables.offsets_tex, 10, experiment_figure
    ),
}


def _value(point: GridPoint, parameter: str, measure: str | None) -> object:
    if measure is None:
        return point.cells[parameter]
    return point.rows.groupby("replicate")[measure].first().mean()


def _about_coverage(errors: pd.DataFrame) -> pd.DataFrame:
    """A bound's interval counts as holding the truth unless that lies on its wrong side."""
    return errors[["coverage_se"]].assign(one_sided=errors["method"].map(is_one_sided))


def _save(figure: Figure, stem: str) -> None:
    save_figure(figure, [f"{stem}.png", f"{stem}.pdf"])
