"""`offsets fit`: from a file to files."""

from collections.abc import Callable
from pathlib import Path

from selective_labels.folders import Results
from selective_labels.offsets.assessment import Assessment
from selective_labels.offsets.options import FileOptions
from selective_labels.reporting.offset_report import summary_text, write_report
from selective_labels.tables.reading import read_table
from selective_labels.tables.writing import write_table

TABLES = (
    *("metrics", "by_exposure", "by_feature", "lift", "lorenz", "offset_test"),
    *("feature_impact", "feature_effects"),
)
FULL_PRECISION = ("tariff", "relativities", "coefficients")  # prices are worked out from these
RESULTS = Results(
    "offsets fit",
    always=[
        *(f"{name}.csv" for name in TABLES),
        *("model.json", "report.html", "accuracy.png", "accuracy.pdf"),
    ],
    sometimes=[
        "coefficients.csv",
        "relativities.csv",
        "tariff.csv",
        "features.png",
        "features.pdf",
    ],
)


def fit_file(
    path: str | Path,
    options: FileOptions,
    out: Path,
    progress: Callable[[str], None] = lambda step: None,
) -> str:
    """Write the model, its tables and report.html. Returns a summary in words."""
    inputs = [path, *options.fixed_files]
    RESULTS.check(out, keep=inputs)
    options = options.with_fixed_files_read(options.encoding, options.decimal)
    progress(f"Reading {Path(path).name}")
    table = read_table(
        path,
        [str(name) for name in (options.target, *options.inputs, *options.ignore)],
        every_column=options.features is None,
        encoding=options.encoding,
        decimal=options.decimal,
    )
    assessment = Assessment.of(table, options, progress)
    progress("Writing the report")
    with RESULTS.replacing(out, keep=inputs) as scratch:
        assessment.saved.write(scratch / "model.json")
        for name, result in assessment.tables.items():
            digits = None if name in FULL_PRECISION else 10
            write_table(result, scratch / f"{name}.csv", digits)
        write_report(assessment, scratch)
    return summary_text(assessment)
