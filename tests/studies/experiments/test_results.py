"""The tables and figures of a sweep compare its methods fairly."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT
from scipy.stats import ttest_rel

from selective_labels.core.notes import Notice
from selective_labels.files.writing import write_table
from selective_labels.methods.looks import looks
from selective_labels.studies.appearance import Appearance
from selective_labels.studies.config import Config
from selective_labels.studies.experiments.replicate import run_batch
from selective_labels.studies.experiments.results import summarise
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.summaries import as_reported, mean_curves
from selective_labels.studies.figures.methods import curves_figure, grid_curves_figure, grid_figure
from selective_labels.studies.latex import Panel, latex_table
from selective_labels.studies.plans import notes, plans
from selective_labels.studies.targets import Targets

BASE = yaml.safe_load((ROOT / "config.yaml").read_text())
BASE |= dict.fromkeys(["beyond", "decisions", "coverage"]) | {"replicates": 3}
BASE["simulation"] |= {"judges": 10, "cases_per_judge": 200, "max_rate": 0.6}
MINE = """
import numpy as np
import selective_labels as sl

def world(seed):
    return sl.simulate(seed, judges=5, cases_per_judge=100)

def guess(cases, rates):
    return cases.failure_rate(np.where(cases.observed, cases.failed, 0.5), rates)

def timid(cases, rates):
    return np.where(rates < 0.25, guess(cases, rates), np.nan)

def silent(cases, rates):
    return rates * np.nan

def between(cases, rates):
    return sl.Curve(np.array([0.15]), guess(cases, np.array([0.15])))

def scaled(cases, rates, width):
    return sl.Curve(rates, rates * width, lambda confidence: (0 * rates, rates))

class Scaled:
    def __init__(self, width):
        self.width = width

    def fit(self, cases):
        pass

    def curve(self, rates):
        return rates * self.width
"""


@pytest.fixture(autouse=True)
def study_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)


def built(**sweep):
    """Run the sweep's jobs as the pipeline does, and return its plan and its table."""
    entry = sweep if "grid" in sweep else {"parameter": "beta_z", "values": [1]} | sweep
    plan = plans(Config.checked(BASE | {"sweeps": {"s": entry}}))[0]
    for point in plan.points:
        for job, file in zip(point.jobs, point.files, strict=True):
            write_table(run_batch(Study(**job.arguments["study"]), range(3)), file)
    summarise(plan.stem, {file: file for file in plan.batches}, **plan.summary)
    return plan, pd.read_csv("results/paper/s.csv")


def result(ending):
    return Path(f"results/paper/s{ending}").read_text()


def test_abstaining_wins_nothing():
    with pytest.warns(Notice, match="'silent' gave no answer anywhere"):
        plan, table = built(
            methods=["contraction", *(f"mine.py:{m}" for m in ("guess", "timid", "silent"))]
        )
    curves = pd.concat(map(pd.read_csv, plan.points[0].files[:3]))
    miss = curves.eval("miss = abs(failure_rate - truth)").pivot_table(
        "miss", ["replicate", "point"], "method"
    )
    shared, table = miss[miss["contraction"].notna()], table.set_index("method")
    assert len(shared) < len(miss)
    for name in miss:
        assert table.loc[name, "mae"] == pytest.approx(
            miss[name].groupby("replicate").mean().mean()
        )
        expected = shared[name].groupby("replicate").mean().mean(), shared[name].notna().mean()
        assert list(table.loc[name, ["shared_mae", "answered"]]) == pytest.approx(expected)
    assert list(table.loc["silent", ["answered", "replicates"]]) == [0, 0]
    assert f"\\dag{{}}{int(100 * table.loc['timid', 'answered'])}\\%" in result(".tex")

    pairs = shared.groupby("replicate").mean()
    paired = ttest_rel(pairs["guess"], pairs["contraction"]).confidence_interval()
    row = pd.read_csv("results/paper/s.differences.csv").set_index("method").loc["guess"]
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(paired))


def test_bounds_are_paired_and_the_people_keep_their_sign():
    _, table = built(methods=["human", "contraction", "lower_bound", "upper_bound"])
    assert "Upper bound" in result(".differences.tex")
    assert (lead := -table["bias"][0]) > 0
    errors, signed = result(".tex").split("Failure rate less the model's")
    assert "Decision-makers" not in errors
    shown = re.search(r"makers & \$-\$0\.(\d+)", signed)[1]
    assert f"0.{shown}" == f"{lead:.{len(shown)}f}"


def test_coverage_has_its_error_and_a_bound_is_one_sided():
    plan, table = built(methods=["contraction", "lower_bound"], confidence=0.2)
    rows = pd.read_csv(plan.batches[0]).query("method == 'contraction'")
    by_log = (
        rows["truth"].between(rows["ci_low"], rows["ci_high"]).groupby(rows["replicate"]).mean()
    )
    assert table["coverage_se"][0] == pytest.approx(np.std(by_log, ddof=1) / np.sqrt(3))
    assert table["coverage_se"][0] > 0
    assert list(table["one_sided"]) == [False, True]
    assert "Lower bound (one-sided)" in result(".tex")


def test_the_people_have_no_coverage_of_the_models_rate():
    _, table = built(methods=["human", "contraction"], confidence=0.9)
    assert list(table[["coverage", "width"]].count(axis="columns")) == [0, 2]


@pytest.mark.parametrize(
    ("sweep", "note"),
    [
        ({"methods": ["contraction", "mine.py:between"]}, "'between' answered at no rate that"),
        ({"methods": ["contraction", "mine.py:guess"], "rates": [0.9]}, "none has a shared_mae"),
    ],
)
def test_a_method_that_cannot_be_scored_is_explained(sweep, note):
    with pytest.warns(Notice) as notices:
        _, table = built(**sweep)
    assert any(note in str(notice.message) for notice in notices)
    assert list(table.dropna(subset="mae")["shared_mae"].isna())[-1]


@pytest.mark.renders
@pytest.mark.filterwarnings("ignore::selective_labels.core.notes.Notice")
@pytest.mark.parametrize(
    "sweep",
    [
        {"grid": {}, "world": "mine.py:world", "features": "x"},
        {"methods": ["human"]},
        {"methods": ["truth"]},
        {"methods": ["mine.py:silent"], "confidence": 0.9},
        {"methods": ["mine.py:between", "human"], "rates": [0.1, 0.2]},
        {"grid": {"x_levels": [None, 4], "train_share": [0.5]}, "rates": [0.3]},
        {"grid": {"beta_z": [1, 2], "beta_w": [1]}, "log_scale": True, "methods": ["human"]},
        {"values": [1, 9], "log_scale": True, "methods": ["doubly_robust", "imputation_logistic"]},
    ],
    ids=str,
)
def test_a_sweep_of_any_shape_is_written(sweep):
    plan, _ = built(**{"methods": ["contraction", "labeled_only"]} | sweep)
    assert all(Path(path).stat().st_size for path in plan.results)
    assert not re.search(r"\bnan\b", result(".tex") + result(".differences.tex"))


def test_two_methods_of_one_label_keep_their_rows():
    panel = Panel("Error", pd.Series(["Ours"] * 2, [0, 0]), pd.Series([0.125, 0.5]))
    assert re.findall(r"Ours & (\S+)", latex_table(pd.DataFrame({"k": [1]}), [panel])) == [
        "0.125",
        "0.500",
    ]


def test_a_lone_method_has_nothing_to_compare():
    built(methods=["contraction"])
    assert "No other method answered" in result(".differences.tex")


def test_parameters_go_to_the_methods_that_take_them():
    grid = {"beta_z": [1], "width": [0.25, 0.5], "degree": [1, 2]}
    methods = ["contraction", "extrapolation", "mine.py:scaled", "mine.py:Scaled"]
    sweep = {
        "grid": grid,
        "method_parameters": ["width", "degree"],
        "methods": methods,
        "confidence": 0.9,
    }
    with pytest.warns(Notice, match="our column is 'width_'"):
        plan, table = built(**sweep)
    assert len({file for point in plan.points for file in point.files}) == 1 + 2 + 2 + 2
    assert list(table.groupby("method", sort=False)["mae"].nunique()) == [1, 2, 2, 2]
    curves = pd.read_csv("results/paper/s.curves.csv").query("method in ['scaled', 'Scaled']")
    assert list(curves["failure_rate"]) == pytest.approx(
        list(curves.eval("acceptance_rate * width"))
    )

    # The user's key keeps its name, and our column gives way.
    own = table[table["method"] == "scaled"]
    assert (set(own["width"]), set(own["coverage"])) == ({0.25, 0.5}, {1})
    assert own["width_"].between(0.2, 0.4).all()


def test_a_users_sweep_keeps_the_name_real_logs():
    sweeps = {"real_logs": {"parameter": "beta_z", "values": [1], "beyond": True}}
    config = Config.checked(BASE | {"sweeps": sweeps, "only": "real_logs"})
    targets = Targets.of(config, planned := plans(config))
    assert "results/beyond/real_logs.curves.csv" in targets.only
    assert not set(targets.only) & set(targets.by_rule["real_logs"])
    assert "real_logs_.csv" in notes(config, planned)[0]


def test_contraction_stands_in_for_the_selection_model_alone():
    rows = [
        [0, "contraction", 0.1, 1],
        [0, "selection_model", 0.1, 2],
        [0, "selection_model", 0.9, 3],
        [1, "contraction", 0.1, 4],
        [1, "mine", 0.1, 5],
    ]
    curves = pd.DataFrame(rows, columns=["replicate", "method", "point", "failure_rate"])
    compared = as_reported(curves.assign(warned=False), list(curves["method"].unique()))
    answers = compared.groupby("method")["failure_rate"].agg(list).to_dict()
    assert answers == {"contraction": [1, 4], "selection_model": [2, 4], "mine": [5]}


@pytest.mark.parametrize("count", [3, 8, 20])
def test_each_of_a_users_methods_has_its_own_colour(count):
    names = [f"method_{number}" for number in range(count)]
    colours = [style["color"] for style in looks(["contraction", "labeled_only", *names]).values()]
    assert len(set(colours)) == count + 2


def test_latex_has_the_grid_across_and_keeps_names_as_text():
    grid = pd.DataFrame({"a_b": [1, 1, 2.5, 2.5], "n": ["<&>", "b", "<&>", "b"]})
    values, errors = (
        pd.Series([-0.01234, 0.5, 12.345, np.nan]),
        pd.Series([0.00123, 0.004, 0.31, 1]),
    )
    text = latex_table(grid, [Panel("Error", pd.Series(["[50%] x_y"] * 4), values, errors)])
    lines = [line for line in text.splitlines() if " & " in line]
    assert lines == [
        r" & \multicolumn{2}{c}{n = \textless{}\&\textgreater{}} & \multicolumn{2}{c}{n = b} \\",
        r" & \multicolumn{4}{c}{a\_b} \\",
        r"Method & 1 & 2.5 & 1 & 2.5 \\",
        r"{}[50\%] x\_y & $-$0.0123 & 12.35 & 0.500 & -- \\",
        r" & (0.0012) & (0.31) & (0.004) &  \\",
    ]


def test_a_wide_table_goes_on_below_and_loses_no_cell():
    values = pd.Series(np.arange(30) + 0.125)
    text = latex_table(pd.DataFrame({"k": range(30)}), [Panel("", pd.Series(["m"] * 30), values)])
    assert text.count(r"\begin{tabular}") > 1
    assert list(map(float, re.findall(r"\d+\.\d+", text))) == pytest.approx(values, abs=0.01)


@pytest.fixture(scope="module")
def rows():
    methods = ["truth", "contraction", "labeled_only", "imputation_logistic", "doubly_robust"]
    return run_batch(Study(methods=methods, simulation={"judges": 20}), range(4))


def test_the_main_figures_bars_are_those_of_the_paired_differences(rows):
    error = curves_figure(mean_curves(rows)).axes[1]
    bars = {line.get_label(): line.lines[2] for line in error.containers}
    assert bars["Truth"] == ()
    gaps = rows.query("method == 'labeled_only'").eval("gap = failure_rate - truth")
    lengths = [high - low for (_, low), (_, high) in bars["Labeled only"][0].get_segments()]
    assert lengths == pytest.approx(list(4 * gaps.groupby("point")["gap"].std() / np.sqrt(4)))


def test_lines_that_coincide_are_named_and_show_their_markers_apart(rows):
    figure = curves_figure(mean_curves(rows))
    assert " ".join(figure.get_supxlabel().split()).endswith(
        ": Imputation, logistic; Doubly robust."
    )
    (marks,) = (line for line in figure.axes[0].lines if line.get_marker() == "*")
    assert list(marks.get_xdata()) == pytest.approx(np.arange(0.15, 0.8, 0.1))


@pytest.mark.parametrize("width", [3.3, 6.5, 12])
def test_labels_colours_and_width_are_the_users(rows, width):
    chosen = Appearance(labels={"contraction": "Ours"}, colours={"contraction": "red"}, width=width)
    curves = mean_curves(rows.query("method != 'truth'"))
    twice = pd.concat({0: curves, 1: curves}).droplevel(1)
    sweep = grid_curves_figure(pd.DataFrame({"k": [1, 2]}), twice, chosen)
    assert sweep.axes[1].containers[0].get_label() == "Truth"
    for figure in (curves_figure(curves, chosen), sweep):
        assert figure.get_figwidth() == width
        colours = {line.get_label(): line.get_color() for line in figure.legends[0].legend_handles}
        assert colours["Ours"] == "red"


@pytest.mark.parametrize("keys", range(5))
def test_a_grid_has_a_panel_for_each_value_of_its_later_keys(keys):
    levels = {f"k{key}": ["$a", "b"] for key in range(keys)} | {"method": ["contraction", "own"]}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    errors = table[["method"]].assign(mae=0.1, se=0.01, replicates=2, answered=1, coverage=np.nan)
    figure = grid_figure(table.drop(columns="method"), errors)
    assert [len(axes.containers) for axes in figure.axes] == [2] * 2 ** max(keys - 1, 0)
