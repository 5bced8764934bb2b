"""`evaluate`, and the result that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from selective_labels.audit.options import AuditOptions
from selective_labels.audit.report.answer import summary_text
from selective_labels.audit.results import Audit
from selective_labels.audit.run import Progress, run_audit
from selective_labels.core.errors import InputError
from selective_labels.files.copies import Original, named_apart
from selective_labels.files.folders import Results, same_file
from selective_labels.files.origins import file_origin, frame_origin
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.files.writing import kind_of, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Names = str | Sequence[str] | None
TABLES = (
    *("policies", "swaps", "sensitivity", "trial", "gains", "verdicts", "curves"),
    *("checks", "metrics", "calibration", "differences", "groups", "decision_makers", "rows"),
    *("recommendation", "overlay", "profit", "periods", "vintages"),
)
FIGURES = (
    *("curves", "gains", "decision_makers", "excess_failures", "calibration"),
    *("decision", "profit", "periods", "vintages"),
)
RESULTS = Results(
    "evaluate",
    always=[*(f"{name}.csv" for name in TABLES), "report.html"],
    sometimes=[f"{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")],
)


@dataclass(frozen=True)
class _LogFile:
    """An audit reads only the columns that it needs. This reads the rest, on request."""

    path: Path
    modified: int
    options: AuditOptions
    rows: pd.Index

    def read(self) -> Original:
        if self.path.stat().st_mtime_ns != self.modified:
            raise InputError(f"{self.path.name} has changed since it was audited. Audit it again.")
        options = self.options
        numbers = [name for name in (*options.scores, options.amount) if name is not None]
        levels = named_columns(options)
        return Original.read(
            self.path, levels, [*map(str, numbers)], options.encoding, options.decimal
        )


@dataclass(frozen=True, repr=False)
class Evaluation(Audit):
    """An audit's tables, as attributes. Printing it gives the answer in words.

    `recommendation` says what to do, on the strength of `policies`, `overlay`, `profit`, `swaps`,
    `sensitivity`, `trial` and `gains`. `verdicts`, `curves`, `differences`, `groups` and
    `decision_makers` say how the model and the people compare.
    `metrics` and `calibration` say how good the score is on all cases, and `periods` over time.
    `vintages` says how the cases of a live log have failed so far, and are projected to.
    `checks`, `rows` and `notes` say what can be trusted, and what was done to the data.
    """

    source: pd.DataFrame | _LogFile

    def cases(self) -> pd.DataFrame:
        """The log's rows, with each model's score, swap set and estimated failure probability."""
        if isinstance(log := self.source, _LogFile):
            log = log.read().typed()
        return pd.concat([log, self.added_to(log)], axis="columns")

    def added_to(self, log: pd.DataFrame) -> pd.DataFrame:
        added = named_apart(self.context.case_columns(), log.columns)
        if isinstance(self.source, _LogFile):
            return added.set_axis(self.source.rows).reindex(log.index)
        return added.set_axis(log.index)

    def plot(self) -> "Figure":
        """Each model's curves and bounds, beside the people's results."""
        from selective_labels.audit.report.figures import curves_figure

        return curves_figure(self, list(self.verdicts["model"].unique()))

    def save(self, folder: str | Path, figures: bool = False) -> None:
        """Write the tables and report.html, in place of any earlier run's.

        The report holds the figures. With `figures`, each is also written as PNG and PDF.
        """
        from selective_labels.audit.report.page import write_report

        inputs = [self.source.path] if isinstance(self.source, _LogFile) else []
        with RESULTS.replacing(folder, keep=inputs) as scratch:
            write_tables(self, scratch)
            write_report(self, scratch, figures)

    def __repr__(self) -> str:
        return summary_text(self)


def evaluate(
    log: pd.DataFrame | str | Path,
    *,
    decision_maker: str | None = None,
    decision: str,
    outcome: str,
    score: Names = None,
    safety_score: Names = None,
    missing_score: str = "refuse",
    features: Names = None,
    model: Any = None,
    train_on: str = "accepted",
    higher_is_safer: bool = False,
    accepted: Any = None,
    rejected: Any = None,
    ignore_decisions: Any = None,
    failure: Any = None,
    truth: str | None = None,
    missing_outcome: str = "refuse",
    rates: Sequence[float] | None = None,
    methods: Any = None,
    lenient: Any = None,
    strata: Names = None,
    cluster: str | None = None,
    group: Names = None,
    amount: str | None = None,
    weight: str | None = None,
    date: str | None = None,
    date_order: str | None = None,
    period: str | None = None,
    matures_after: int | None = None,
    failed_on: str | None = None,
    as_of: Any = None,
    cutoffs: Sequence[float | str] | Mapping[str, Any] | None = None,
    odds_ratios: Sequence[float] | None = None,
    trial_chance: str | None = None,
    trial_drawn: str | None = None,
    automatic: Any = None,
    incumbent: str | None = None,
    rule_since: Any = None,
    assume: Names = None,
    trained_until: Any = None,
    earns: str | float | None = None,
    costs: str | float | None = None,
    rank_by: str = "risk",
    confidence: float | None = 0.95,
    seed: int = 0,
    encoding: str = "utf-8",
    decimal: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Would a risk model beat the people who made these decisions, and can the log tell?

    An option that names columns or values takes one, or a list where several make sense.

    Args:
        log: A row per case: a DataFrame, or a file of a kind in docs/reference/files.md.
        {options}
        progress: Called with a few words as each step starts.

    Raises:
        InputError: A `ValueError` that names the column, row or option at fault.
    """
    arguments = dict(locals())
    given = {name: arguments[name] for name in AuditOptions.model_fields}
    options = AuditOptions.checked(
        {name: value for name, value in given.items() if value is not None or name == "confidence"}
    )
    progress = progress or (lambda step: None)
    if isinstance(log, pd.DataFrame):
        copy = log.copy(deep=False)
        origin = partial(frame_origin, copy, options.columns)
        audit = run_audit(Table(log, decimal), options, progress, origin)
        return Evaluation(**vars(audit), source=copy)
    if not isinstance(log, str | Path):
        raise InputError(f"log must be a pandas DataFrame or a path, not {type(log).__name__}.")
    progress(f"Reading {Path(log).name}")
    table = read_table(log, options.columns, encoding=encoding, decimal=decimal)
    path = Path(log).resolve()
    source = _LogFile(path, path.stat().st_mtime_ns, options, table.frame.index)
    origin = partial(str, file_origin(path))  # hashed now, since the file may change
    return Evaluation(**vars(run_audit(table, options, progress, origin)), source=source)


evaluate.__doc__ = (evaluate.__doc__ or "").replace(
    "{options}",
    "\n        ".join(
        f"{name}: {about.meaning}" for name, about in AuditOptions.declared().items()
    ),
)


def named_columns(options: AuditOptions) -> list[str]:
    """Those that hold names, however much they look like numbers."""
    names = [options.decision, options.decision_maker, options.cluster, *options.group]
    return [str(name) for name in names if name is not None]


def write_tables(audit: Audit, folder: Path) -> None:
    for name in TABLES:
        write_table(getattr(audit, name), folder / f"{name}.csv")


def check_cases_file(file: Path, log: Path, folder: Path) -> None:
    """Refuse, before any work, a name for `cases` that can't be written or would cost a file."""
    kind_of(file)
    if same_file(file, log) or log.resolve() in file.resolve().parents:
        raise InputError(f"`cases` would overwrite the log, {str(log)!r}. Name another file.")
    RESULTS.check(folder, keep=[file])


def write_cases(result: Evaluation, file: Path) -> None:
    """`result.cases()` of an audited file, in that file's own separator and decimal mark."""
    assert isinstance(result.source, _LogFile)
    original = result.source.read()
    original.write(result.added_to(original.table.frame), file)
