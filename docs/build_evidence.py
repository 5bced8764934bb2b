"""Fill the tables of docs/evidence/ from results/: python docs/build_evidence.py

A page marks a table's place with `<!-- table: NAME -->`, and `TABLES` says how each is made. One
whose results have not been built is left as it stands, and named.
"""

import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parent
MARK = re.compile(r"(<!-- table: (\S+) -->\n)(?:\n(?:\|.*\n)+)?")
FIGURES = ["paper/ar_fr_curves.png", "beyond/worlds.png", "beyond/real_logs.png"]
Shape = Callable[[pd.DataFrame], pd.DataFrame]


def columns(key: str, titles: dict[str, str], where: str | None = None) -> Shape:
    """Each of the `titles` has a format, such as "{mae:.4f}", that is filled from a row."""

    def shape(table: pd.DataFrame) -> pd.DataFrame:
        rows = (table.query(where) if where else table).to_dict("records")
        cells = [{title: text(form, row) for title, form in titles.items()} for row in rows]
        return pd.DataFrame(cells, pd.Index([row[key] for row in rows], name=key))

    return shape


def crossed(down: str, across: str, form: str, where: str | None = None) -> Shape:
    def shape(table: pd.DataFrame) -> pd.DataFrame:
        table = table.query(where) if where else table
        labels = table[across].map(lambda value: f"{value:g}" if is_number(value) else value)
        cells = table.assign(cell=[text(form, row) for row in table.to_dict("records")])
        wide = cells.assign(label=labels).pivot(index=down, columns="label", values="cell")
        return wide.loc[table[down].unique(), labels.unique()].fillna("–")

    return shape


def measures(titles: dict[str, str], where: str | None = None) -> Shape:
    """For a study with a row for each world and measure."""

    def shape(table: pd.DataFrame) -> pd.DataFrame:
        wide = table.pivot(index="world", columns="measure", values="mean")
        return columns("world", titles, where)(wide.loc[table["world"].unique()].reset_index())

    return shape


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def text(form: str, row: dict[str, object]) -> str:
    if any(pd.isna(row[name]) for name in re.findall(r"\{(\w+)", form)):
        return "–"
    return re.sub(r"(?<![\w.])-(?=\d)", "−", form.format(**row))


MAIN = "method in ['truth', 'human', 'contraction', 'propensity_weighting', 'labeled_only']"
RIVALS = "method in ['contraction', 'selection_model', 'extrapolation', 'latent_logit']"
BOOSTED = "series.str.endswith('LightGBM')"
RULE_WORLDS = [
    "cut_off",
    "band",
    "band_no_incumbent",
    "nothing_hidden",
    "slope_halves",
    "unrelated",
    "unrelated_untold",
    "doomed_untold",
]
CURVES = crossed(
    "method", "acceptance_rate", "{failure_rate:.4f}", f"{MAIN} and acceptance_rate < 0.85"
)
TABLES: dict[str, tuple[str, Shape]] = {
    "curves": ("paper/ar_fr_curves", lambda table: CURVES(table.round({"acceptance_rate": 1}))),
    "claims": ("paper/claims", columns("claim", {"holds": "{holds}"})),
    "beta_z": ("paper/beta_z", crossed("method", "value", "{mae:.4f}", MAIN)),
    "worlds": (
        "beyond/worlds",
        crossed("world", "method", "{shared_mae:.4f} ({coverage:.0%})", RIVALS),
    ),
    "bounds": (
        "coverage",
        columns(
            "world",
            {
                "the bounds": "{coverage:.1%}",
                "estimated gain": "{gain_coverage:.1%}",
                "estimated AUC": "{auc_coverage:.1%}",
                "wrong verdicts": "{wrong_verdicts:.1%}",
                "`random_assignment` warns": "{assignment_p_below_01:.1%}",
            },
        ),
    ),
    "overlay": (
        "coverage",
        columns(
            "world",
            {
                "the challenger wins": "{overlay_challenger_wins:.1%}",
                "noise wins": "{overlay_noise_wins:.1%}",
                "a noisy copy wins": "{overlay_noisy_copy_wins:.1%}",
                "`rule_explains` warns": "{rule_explains_alarms:.1%}",
            },
            "overlay_noise_wins.notna() and not world.str.startswith('slope')",
        ),
    ),
    "useless_scores": (
        "coverage_advice",
        measures(
            {
                "the challenger": "{challenger_advised:.1%}",
                "noise": "{noise_advised:.1%}",
                "drifting noise": "{drifting_noise_advised:.1%}",
                "any of twenty noises": "{noises_advised:.1%}",
                "the incumbent": "{incumbent_advised:.1%}",
            },
            "refused < 0.5",
        ),
    ),
    "live_coverage": (
        "coverage_live",
        measures(
            {
                "failure rate": "{failure_rate_covers:.1%}",
                "the veto's gain": "{veto_gain_covers:.1%}",
                "the best estimate": "{best_estimate_covers:.1%}",
                "AUC": "{auc_covers:.1%}",
                "the overlay's profit": "{overlay_band_covers:.1%}",
            }
        ),
    ),
    "live_gains": (
        "coverage_live",
        measures(
            {
                "the veto's gain": "{veto_gain:.4f} ({settled_veto_gain:.4f})",
                "profit kept": "{profit_kept:.0%}",
                "by mature cases alone": "{kept_by_mature:.0%}",
                "noise is advised": "{noise_advised:.1%}",
            },
            "profit_kept.notna()",
        ),
    ),
    "live_extracts": (
        "benchmarks/live_extracts",
        columns(
            "name",
            {
                "error of the failure rate": "{rate:.4f}",
                "its interval holds": "{rate_held:.0%}",
                "and is this wide": "{rate_width:.3f}",
                "error of the profit": "{profit:.0f}",
                "its band holds": "{profit_held:.0%}",
            },
        ),
    ),
    "decisions": (
        "beyond/decisions",
        measures(
            {
                "the veto wins": "{veto_wins:.1%}",
                "false wins": "{false_win:.1%}",
                "coverage: veto": "{veto_covers:.1%}",
                "sensitivity": "{sensitivity_covers:.1%}",
                "trial": "{trial_covers:.1%}",
                "the trial decides": "{trial_decides:.1%}",
            }
        ),
    ),
    "money": (
        "money",
        measures(
            {
                "profit kept": "{profit_kept:.0%}",
                "the overlay's band covers": "{overlay_band_covers:.1%}",
                "the model alone's": "{replace_band_covers:.1%}",
                "noise is advised on a losing book": "{noise_advised_on_losing_book:.1%}",
            }
        ),
    ),
    "monitoring": (
        "money",
        measures(
            {
                "a steady log warns": "{steady_log_warns:.1%}",
                "a late doubling is caught": "{doubling_caught:.1%}",
            },
            "doubling_caught.notna()",
        ),
    ),
    "lender_columns": (
        "benchmarks/lender_columns",
        columns("name", {"mean": "{mean:.3f}", "standard error": "{sem:.3f}"}),
    ),
    "skill": (
        "benchmarks/skill",
        columns(
            "name",
            {
                "one of equal people stands out": "{singled_out:.0%}",
                "Spearman's ρ with true skill": "{spearman:.2f}",
            },
        ),
    ),
    "real_errors": (
        "beyond/real_logs",
        crossed("method", "log", "{mae:.4f} ({coverage:.0%})", RIVALS),
    ),
    "real_audits": (
        "benchmarks/real_audits",
        columns(
            "name",
            {
                "true gain": "{true_gain:.4f}",
                "its best estimate": "{fewer_failures:.4f} "
                "({estimate_low:.4f} to {estimate_high:.4f})",
                "true AUC": "{true_auc:.3f}",
                "its best estimate ": "{estimate:.3f} ({ci_low:.3f} to {ci_high:.3f})",
                "on accepted cases": "{accepted_only:.3f}",
            },
        ),
    ),
    "mammograms": (
        "beyond/mammograms",
        crossed("world", "method", "{mae:.4f}", "world.str.endswith('readers')"),
    ),
    "training": ("beyond/training", crossed("world", "method", "{log_loss:.3f} ({auc:.3f})")),
    "training_rules": (
        "benchmarks/training_rules",
        columns(
            "name",
            {
                "log loss saved": "{saved:.4f} ± {se:.4f}",
                "saved with true labels": "{true_labels:.4f}",
            },
            f"name in {RULE_WORLDS}",
        ),
    ),
    "real_training": (
        "benchmarks/real_training",
        columns(
            "name",
            {
                "accepted only": "{accepted_only:.3f}",
                "correction": "{correction:.3f}",
                "all outcomes": "{all_outcomes:.3f}",
            },
        ),
    ),
    "exposure": (
        "offsets/exposure",
        crossed("panel", "setting", "{value:.2f}", "panel.str.contains('effect')"),
    ),
    "recession": (
        "offsets/unseen_inputs",
        crossed("series", "setting", "{value:.1%}", "panel == 'A recession'"),
    ),
    "effects_add": (
        "offsets/two_stage",
        crossed("series", "setting", "{value:.2f}", f"panel == 'Effects add' and {BOOSTED}"),
    ),
    "effects_interact": (
        "offsets/two_stage",
        crossed("series", "setting", "{value:.2f}", f"panel == 'Effects interact' and {BOOSTED}"),
    ),
    "offset_intervals": (
        "benchmarks/offset_intervals",
        columns(
            "name",
            {
                "D²": "{d2:.1%}",
                "Gini": "{gini:.1%}",
                "difference in D²": "{d2_difference:.1%}",
                "in Gini": "{gini_difference:.1%}",
            },
        ),
    ),
    "offset_limits": (
        "benchmarks/offset_limits",
        columns(
            "name",
            {
                "default": "{auto:.1%}",
                "`model`": "{model:.1%}",
            },
        ),
    ),
    "offset_folds": (
        "benchmarks/offset_folds",
        columns(
            "name",
            {
                "Gini's coverage": "{gini_covers:.0%}",
                "D²'s coverage": "{d2_covers:.0%}",
            },
        ),
    ),
    "speed": (
        "benchmarks/speed",
        columns(
            "job",
            {
                "rows": "{rows:,}",
                "from Python": "{python:.2f} s, {python_mb:,.0f} MB",
                "as a command": "{command:.1f} s, {command_mb:,.0f} MB",
                "against a peer": "{ratio:.2f} × {peer}",
            },
        ),
    ),
    "pipeline_speed": ("benchmarks/pipeline", columns("name", {"seconds": "{seconds:,.0f}"})),
}


def markdown(table: pd.DataFrame) -> str:
    title = "" if table.index.name in ("name", "panel", "series") else table.index.name
    rows = [[title, *table.columns], *table.itertuples()]
    lines = [f"| {' | '.join(str(cell).strip() for cell in row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])


def filled(page: str, results: Path) -> str:
    def fill(mark: re.Match[str]) -> str:
        source, shape = TABLES[mark[2]]
        if not (file := results / f"{source}.csv").exists():
            print(f"Left {mark[2]} as it stands: there is no {file}.", file=sys.stderr)
            return mark[0]
        return f"{mark[1]}\n{markdown(shape(pd.read_csv(file)))}"

    return MARK.sub(fill, page)


def main(results: Path) -> None:
    for page in DOCS.glob("evidence/*.md"):
        page.write_text(filled(page.read_text("utf-8"), results), "utf-8")
    for figure in filter(Path.exists, (results / name for name in FIGURES)):
        shutil.copyfile(figure, DOCS / "images" / figure.name)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "results"))
