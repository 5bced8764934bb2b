"""The files of a model's folder."""

from pathlib import Path

from selective_labels.core.errors import InputError
from selective_labels.files.folders import Listing, Results, same_file
from selective_labels.files.staging import write_text
from selective_labels.files.writing import write_table
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium

TABLES = (
    *("metrics", "actual_expected", "lift", "lorenz", "offset_test"),
    *("feature_impact", "feature_effects"),
)
FURTHER_TABLES = (
    *("coefficients", "relativities", "factors", "drop_tests", "tariff", "scorecard"),
    *("comparison", "differences", "double_lift", "left_out"),
    *("part_metrics", "part_relativities", "unmatched_claims"),
)
RESULTS = Results(
    "offsets fit",
    always=[*(f"{name}.csv" for name in TABLES), "model.json", "report.html"],
    sometimes=[
        *(f"{name}.csv" for name in FURTHER_TABLES),
        *("accuracy.png", "accuracy.pdf", "double_lift.png", "double_lift.pdf"),
        *("tariff.sql", "scorecard.sql"),
    ],
)


def write_for_use(saved: SavedModel | SavedPremium, folder: Path) -> None:
    """A GLM's SQL, and a logit GLM's scorecard with its own."""
    if not saved.why_no_tariff():
        write_text(saved.sql() + "\n", folder / "tariff.sql")
    if not saved.why_no_scorecard():
        write_table(saved.scorecard(), folder / "scorecard.csv", digits=None)
        write_text(saved.sql(output="points") + "\n", folder / "scorecard.sql")


def refuse_overwriting(model: Path, out: Path) -> None:
    """`out` must be none of the files that `offsets fit` wrote, for `model` or for another."""
    saved = model if model.is_file() else model / "model.json"
    files = [saved, *_written(saved.resolve().parent), *_written(out.resolve().parent)]
    for file in files:
        if same_file(out, file):
            raise InputError(
                f"Can't write {str(out)!r}: it would overwrite {file.name!r}, one of a model's own "
                "files. Name another file with `out`."
            )


def _written(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    run = Listing.read(folder)
    names = list(run.digests) if run.command == RESULTS.command else []
    # A copy of the folder may have left the hidden listing behind.
    if not run.command and all((folder / name).exists() for name in ("model.json", "report.html")):
        names = [*RESULTS.always, *RESULTS.sometimes]
    return [folder / name for name in names if (folder / name).exists()]
