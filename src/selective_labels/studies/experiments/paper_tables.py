"""What each study's LaTeX table shows. Each figure is that of a column of its CSV file."""

from collections.abc import Sequence

import pandas as pd

from selective_labels.methods.registry import described, role_of
from selective_labels.studies.appearance import Appearance
from selective_labels.studies.experiments.study_tables import TRAINING_METHODS
from selective_labels.studies.experiments.summaries import is_about_the_model, is_one_sided
from selective_labels.studies.latex import Panel, latex_note, latex_table


def curves_tex(curves: pd.DataFrame, appearance: Appearance) -> str:
    if curves.empty:
        return latex_note("No method answered.")
    rounded = curves["method"].map(lambda name: described(name, appearance.own).own_rates)
    rates = curves["acceptance_rate"].mask(rounded, curves["acceptance_rate"].round(1)).round(6)
    place, points = pd.factorize(rates, sort=True)
    table = curves.set_axis(place).assign(row=lambda t: t["method"].map(appearance.label))
    others = table[table["method"].map(role_of) != "truth"]
    panels = [
        Panel("Failure rate", table["row"], table["failure_rate"], table["se"]),
        Panel("Less the truth, paired", others["row"], *_pair(others, "difference")),
    ]
    names = "; ".join(curves.loc[rounded, "method"].map(appearance.label).unique())
    notes = [f"At the people's own acceptance rates, rounded: {names}."] if names else []
    return latex_table(pd.DataFrame({"Acceptance rate": points}), panels, notes=notes)


def errors_tex(
    keys: pd.DataFrame,
    shared: pd.DataFrame,
    appearance: Appearance,
    intervals: bool = False,
    people: pd.DataFrame | None = None,
) -> str:
    """The people estimate nothing. Their distance from the model keeps its sign, and its panel."""
    table = shared[shared["method"].map(is_about_the_model)]
    rows = table["method"].map(appearance.label)
    panels = [Panel("Mean absolute error", rows, table["mae"], table["se"], table["answered"])]
    if people is not None:
        title = "Failure rate less the model's"
        panels.append(Panel(title, people["method"].map(appearance.label), *_pair(people, "bias")))
    if intervals:
        sides = table["method"].map(lambda name: " (one-sided)" if is_one_sided(name) else "")
        panels.append(Panel("Coverage of the intervals", rows + sides, *_pair(table, "coverage")))
        panels.append(Panel("Width of the intervals", rows, table["width"]))
    if all(panel.values.isna().all() for panel in panels):
        return latex_note("No method answered at the rates that are compared.")
    return latex_table(keys, panels)


def differences_tex(
    keys: pd.DataFrame, table: pd.DataFrame, against: str, appearance: Appearance
) -> str:
    against = appearance.label(against)
    if table.empty:
        return latex_note(f"No other method answered where {against} did.")
    rows = table["method"].map(appearance.label)
    title = f"Mean absolute error less that of {against}, paired"
    return latex_table(keys, [Panel(title, rows, table["difference"], table["se"])])


def means_tex(table: pd.DataFrame, _: Appearance) -> str:
    worlds, table = _by_world(table)
    rows = table["measure"].map(in_words)
    return latex_table(worlds, [Panel("Mean over logs", rows, table["mean"], table["se"])], "")


def coverage_tex(table: pd.DataFrame, appearance: Appearance) -> str:
    names = {
        "coverage": "Coverage of the bounds",
        "width": "Width of the bounds",
        "wrong_verdicts": "Wrong verdicts",
    }
    parts = [
        table[["world"]].assign(measure=words, mean=table[name], se=table[f"{name}_se"])
        for name, words in names.items()
    ]
    return means_tex(pd.concat(parts), appearance)


def training_tex(table: pd.DataFrame, appearance: Appearance) -> str:
    worlds, table = _by_world(table)
    rows = table["method"].map(TRAINING_METHODS | appearance.labels)
    titles = {"log_loss": "Log loss", "auc": "AUC", "gap_closed": "Share of the gap closed"}
    return latex_table(worlds, [Panel(t, rows, *_pair(table, n)) for n, t in titles.items()])


def offsets_tex(table: pd.DataFrame, _: Appearance) -> str:
    """Each panel of the figure has settings of its own, and so a tabular."""
    tabulars = []
    for (title, variable, measure), part in table.groupby(
        ["panel", "variable", "measure"], sort=False
    ):
        numbers = pd.to_numeric(part["setting"], errors="coerce")
        named = numbers.isna().any()
        place, settings = pd.factorize(part["setting"] if named else numbers, sort=not named)
        part = part.set_axis(place)
        panel = Panel(f"{title}: {measure}", part["series"], part["value"], part["se"])
        tabulars.append(latex_table(pd.DataFrame({variable: settings}), [panel], ""))
    return "\\par\\medskip\n".join(tabulars)


def named_keys(key: str, names: Sequence[str]) -> pd.DataFrame:
    """Worlds or logs, as a table's columns."""
    return pd.DataFrame({in_words(key): [name.replace("_", " ") for name in map(str, names)]})


def in_words(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def _by_world(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    place, worlds = pd.factorize(table["world"])
    return named_keys("world", worlds), table.set_axis(place)


def _pair(table: pd.DataFrame, name: str) -> tuple[pd.Series, pd.Series]:
    return table[name], table[f"{name}_se"]
