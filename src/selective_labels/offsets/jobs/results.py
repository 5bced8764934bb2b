"""The files of a model's folder."""

from pathlib import Path

from selective_labels.core.errors import InputError
from selective_labels.files.folders import Results, same_file, write_text
from selective_labels.files.folders.listing import LISTING, Listing
from selective_labels.files.writing import write_table
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.storage.saved_premium import SavedPremium
from selective_labels.offsets.tariffs.in_use import ModelInUse

TABLES = (
    *("metrics", "by_exposure", "by_feature", "lift", "lorenz", "offset_test"),
    *("feature_impact", "feature_effects"),
)
FURTHER_TABLES = (
    *("coefficients", "relativities", "tariff", "comparison", "differences", "double_lift"),
    *("part_metrics", "part_relativities", "unmatched_claims"),
)
RESULTS = Results(
    "offsets fit",
    always=[
        *(f"{name}.csv" for name in TABLES),
        *("model.json", "report.html", "accuracy.png", "accuracy.pdf"),
    ],
    sometimes=[
        *(f"{name}.csv" for name in FURTHER_TABLES),
        *("features.png", "features.pdf", "double_lift.png", "double_lift.pdf"),
        *("scorecard.csv", "tariff.sql"),
        *("actual_expected.csv", "factors.csv", "drop_tests.csv", "left_out.csv"),
    ],
)


def write_for_use(saved: SavedModel | SavedPremium, folder: Path) -> None:
    """A GLM's SQL, and a logit GLM's scorecard."""
    model = ModelInUse(saved)
    if not saved.why_no_tariff():
        write_text(model.sql() + "\n", folder / "tariff.sql")
    if not model.why_no_scorecard():
        write_table(model.scorecard(), folder / "scorecard.csv", digits=None)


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
    if not folder.is_dir() or (run := Listing.read(folder)).command != RESULTS.command:
        return []
    # A copy of the folder may have left the hidden listing behind.
    names = run.digests if (folder / LISTING).exists() else [*RESULTS.always, *RESULTS.sometimes]
    return [folder / name for name in names if (folder / name).exists()]
