from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from selective_labels.cli.common import (
    FILE_FORMATS,
    Command,
    Commands,
    Decimal,
    Encoding,
    Figures,
    Flag,
    Names,
    assignments,
    column,
    option,
    pairs,
    plain_errors,
    progress_display,
)
from selective_labels.cli.flags import with_flags
from selective_labels.cli.terms import credible_columns, term_flags, term_options

app = Commands(help="Fit and use models with offsets and exposure.")
DataFile = Annotated[Path, typer.Argument(help=f"{FILE_FORMATS}.")]

FAMILY = "The target's distribution"
OFFSETS = "Offsets, exposure and weights"
FEATURES = "Features"
FITTING = "Fitting"
TESTING = "Testing and comparing"
PREMIUM = "Pure premium: frequency times severity"
STAGES = "Two stages"


class FitCommand(Command):
    place = -2  # before the flags for reading

    def declared(self) -> Iterator[Flag]:
        return term_flags()


@app.command(cls=FitCommand)
def fit(
    context: typer.Context,
    data: DataFile,
    target: Annotated[str, column("What to predict.")],
    out: Annotated[Path, option("For model.json, the tables and report.html.", metavar="FOLDER")],
    family: Annotated[
        str | None,
        option(
            "gaussian, poisson, gamma, tweedie, binary or binomial. Default: by the target.",
            group=FAMILY,
        ),
    ] = None,
    metric: Annotated[
        str | None, option("Implies a family: rmse, poisson_deviance, log_loss, ...", group=FAMILY)
    ] = None,
    power: Annotated[float | None, option("Tweedie's power. Default: 1.5.", group=FAMILY)] = None,
    link: Annotated[str | None, option("For binary: logit or cloglog.", group=FAMILY)] = None,
    event: Annotated[
        str | None, option("A binary target's event. Default: true, 1 or yes.", group=FAMILY)
    ] = None,
    exposure: Annotated[
        str | None, column("Multiplies the prediction. For binomial, the trials.", OFFSETS)
    ] = None,
    offset: Annotated[
        Names, column("Added on the link's scale. Repeat for several.", OFFSETS)
    ] = None,
    drop_zero_exposure: Annotated[
        bool, option("Leave out rows with no exposure.", "--drop-zero-exposure", group=OFFSETS)
    ] = False,
    weight_by_exposure: Annotated[
        bool | None,
        option(
            "Fit the amount per exposure, weighted by exposure. Default: for tweedie and gamma.",
            "--weight-by-exposure/--no-weight-by-exposure",
            group=OFFSETS,
        ),
    ] = None,
    weight: Annotated[str | None, column("Sample weights.", OFFSETS)] = None,
    frequency_weights: Annotated[
        bool | None,
        option(
            "Whole weights are repeats of a row. Default: only in a table of counts.",
            "--frequency-weights/--no-frequency-weights",
            group=OFFSETS,
        ),
    ] = None,
    features: Annotated[
        Names, column("Learn from this. Repeat. Default: all others.", FEATURES)
    ] = None,
    ignore: Annotated[
        Names, column("Don't learn from this, such as an id. Repeat.", FEATURES)
    ] = None,
    credibility: Annotated[
        Names,
        column(
            "Shrink this category's levels toward their mean. Repeat. Default: text with over 30 "
            "levels, and any level with no event. --credibility= gives the plain GLM.",
            FEATURES,
        ),
    ] = None,
    learner: Annotated[
        str, option("glm, lightgbm, xgboost, kernel or neural.", group=FITTING)
    ] = "glm",
    learner_params: Annotated[
        Names, pairs("KEY=VALUE", "A setting of the learner.", FITTING)
    ] = None,
    seed: Annotated[int, option("Seeds the learner and the hold-out.", group=FITTING)] = 0,
    holdout: Annotated[
        str | None, column("Marks test rows with 1. Default: random rows.", TESTING)
    ] = None,
    holdout_group: Annotated[
        str | None, column("Hold out whole groups, such as customers.", TESTING)
    ] = None,
    holdout_time: Annotated[
        str | None, column("Dates or years. Hold out the latest fifth of the rows.", TESTING)
    ] = None,
    date_order: Annotated[
        str | None, option("dmy, mdy or ymd, where the dates can't show which.", group=TESTING)
    ] = None,
    versus: Annotated[
        Names,
        pairs(
            "RIVAL",
            "Compare on the same rows with another learner, or with other options, as in "
            "'small={ignore: [area]}'.",
            TESTING,
        ),
    ] = None,
    claims: Annotated[
        str | None, column("The number of claims. The target is their total amount.", PREMIUM)
    ] = None,
    severity: Annotated[
        Names,
        pairs("KEY=VALUE", "Where severity's options differ, as in 'features=[area]'.", PREMIUM),
    ] = None,
    claims_file: Annotated[
        str | None,
        option("Has a row for each claim, and holds the target.", group=PREMIUM, metavar="FILE"),
    ] = None,
    policy_id: Annotated[str | None, column("Links the two files.", PREMIUM)] = None,
    claim_cap: Annotated[
        float | None,
        option("Cap each claim, and load every price for the excess.", group=PREMIUM, metavar="N"),
    ] = None,
    missing_amounts: Annotated[
        str | None,
        option(
            "zero or unknown: what a claim with no amount cost. Default: an empty cell is "
            "unknown, and 0 or no row in the claims file is zero.",
            group=PREMIUM,
        ),
    ] = None,
    stage_one_features: Annotated[
        Names, column("Fit these first, as an offset. Repeat.", STAGES)
    ] = None,
    stage_one_learner: Annotated[str, option("What fits them.", group=STAGES)] = "glm",
    stage_one_params: Annotated[
        Names, pairs("KEY=VALUE", "A setting of that learner.", STAGES)
    ] = None,
    stage_one_score: Annotated[
        str | None, column("Existing predictions to start from.", STAGES)
    ] = None,
    figures: Figures = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Fit and save a model. Its report measures it on held-out rows."""
    given: dict[str, Any] = {
        name: value
        for name, value in locals().items()
        if name not in ("context", "data", "out", "figures") and value is not None
    }
    from selective_labels.offsets.jobs.file_options import FileOptions
    from selective_labels.offsets.jobs.fit import fit_file

    with plain_errors(), progress_display() as progress:
        given |= term_options(context.obj)
        if credibility:
            given["credibility"] = credible_columns(credibility)
        given["learner_params"] = assignments(learner_params, typed=True)
        given["stage_one_params"] = assignments(stage_one_params, typed=True)
        given["severity"] = assignments(severity, typed=True)
        rivals = [text if "=" in text else f"{text}={text}" for text in versus or []]
        given["versus"] = assignments(rivals, typed=True)
        summary = fit_file(data, FileOptions.checked(given), out, progress, figures)
    typer.echo(f"{with_flags(summary)}\n\nFull report: {out / 'report.html'}")


@app.command()
def predict(
    model: Annotated[
        Path,
        typer.Argument(help="The folder that `fit` wrote, a model.json, a tariff or a scorecard."),
    ],
    data: DataFile,
    out: Annotated[Path, option("To write: .csv, .tsv, .parquet or .xlsx.", metavar="FILE")],
    column: Annotated[str, option("The new column's name.", metavar="NAME")] = "prediction",
    with_offset: Annotated[
        bool,
        typer.Option(
            "--with-offset/--without-offset",
            help="Without: offset 0, no fixed factors, exposure 1.",
        ),
    ] = True,
    per_exposure: Annotated[
        bool, option("Exposure 1, but keep offsets and fixed factors.", "--per-exposure")
    ] = False,
    flags: Annotated[
        bool,
        option("Add a column that marks prices that training gives no ground for.", "--flags"),
    ] = False,
    strict: Annotated[bool, option("Refuse a file with any such row.", "--strict")] = False,
    points: Annotated[
        bool, option("Add each case's points on the scorecard. Higher is safer.", "--points")
    ] = False,
    reasons: Annotated[
        int, option("Add points, and this many features furthest below average.", metavar="N")
    ] = 0,
    changes: Annotated[
        bool, option("Add each price as it was before a tariff's column 'selected'.", "--changes")
    ] = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Predict with a saved model or a tariff. The file is copied, with the new columns."""
    from selective_labels.offsets.jobs.predict import predict_file

    with plain_errors(), progress_display() as progress:
        progress(f"Pricing {data.name}")
        notes = predict_file(
            model,
            data,
            out,
            column=column,
            with_offset=with_offset,
            per_exposure=per_exposure,
            flags=flags,
            strict=strict,
            points=points,
            reasons=reasons,
            changes=changes,
            encoding=encoding,
            decimal=decimal,
        )
    typer.echo("".join(f"Note. {with_flags(note)}\n" for note in notes) + f"Wrote {out}")
