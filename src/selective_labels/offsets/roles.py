"""Which of a table's columns are features, and whether the options fit them."""

from selective_labels.core.errors import InputError, listing, suggestion
from selective_labels.core.settings import Column, as_list
from selective_labels.core.text import folded
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.options import ModelOptions
from selective_labels.terms.caps import NO_CAP, Cap
from selective_labels.terms.lookup import refuse_repeated_numbers


def name_in(table: Table, column: Column) -> str:
    return str(table.column(column).name)


def feature_names(table: Table, options: ModelOptions) -> tuple[list[str], list[list[str]]]:
    """Stage one's score, if there is one, and each stage's features."""

    def names(columns: list[Column]) -> list[str]:
        return [name_in(table, column) for column in columns]

    score = names([] if options.stage_one_score is None else [options.stage_one_score])
    first = names(options.stage_one_features)
    unused = options.fixed_columns + options.ignore + as_list(options.validation_group)
    taken = {*names(unused), *score, *first}
    second = [str(name) for name in table.frame.columns if str(name) not in taken]
    second = second if options.features is None else names(options.features)
    return score, [first, second] if first else [second]


def check_roles(
    table: Table,
    options: ModelOptions,
    features: list[str],
    stages: list[list[str]],
    target: object,
) -> None:
    for column in (*options.categorical, *options.base_levels, *options.credible_columns):
        if (name := name_in(table, column)) not in features:
            raise InputError(f"Column {name!r} is named as a category, but is not a feature.")
    for column in options.shaped_columns:
        if (name := name_in(table, column)) not in features:
            raise InputError(f"Column {name!r} is named in a term, but is not among `features`.")
    for pair in options.interactions:
        names = [name_in(table, column) for column in pair]
        if not any(set(names) <= set(stage) for stage in stages):
            raise InputError(f"For {listing(names)} to interact, one stage must have them both.")
    for option, tables in (("fixed", options.fixed), ("ranks", options.ranks)):
        for column, levels in tables.items():
            refuse_repeated_numbers(table, column, levels, option, options.cap_of(column))
    usable = [*features, *options.fixed_columns, *([] if target is None else [target])]
    for column in options.caps:
        if folded(column) not in map(folded, usable):
            raise InputError(
                f"`caps` names {column!r}, which is not a feature, an offset, the exposure or the "
                f"target's name. {suggestion(column, usable)}"
            )


def cap_of_target(
    options: ModelOptions, features: list[str], target: object, family: Family
) -> Cap:
    """A target worked out from a column inherits its name in pandas, but not its cap."""
    if target is None or folded(target) in map(folded, [*features, *options.fixed_columns]):
        return NO_CAP
    if (cap := options.cap_of(target)) != NO_CAP and family.is_chance:
        raise InputError(f"A {family.name} target can't be capped. Take it out of `caps`.")
    if family.link == "log" and cap[1] is not None and cap[1] <= 0:
        raise InputError(f"The target's upper end in `caps` must be positive under {family}.")
    return cap
