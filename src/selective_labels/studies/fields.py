"""Types that several parts of the config share."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from selective_labels.core.settings import as_list

T = TypeVar("T")
Replicates = Annotated[int, Field(ge=2, le=1_000_000)]


def switched_on(entries: Any) -> Any:
    """An overlay config can't delete an entry, so it sets the entry to null."""
    if isinstance(entries, dict):
        return {name: entry for name, entry in entries.items() if entry is not None}
    return {} if entries is None else entries


def _usable_in_paths(entries: dict[str, T]) -> dict[str, T]:
    for name in entries:
        if not name.replace("_", "a").replace("-", "a").isalnum():
            raise ValueError(f"The name {name!r} may hold only letters, digits, '_' and '-'.")
    return entries


def holds_results(path: str) -> bool:
    return Path("results").resolve().is_relative_to(Path(path).resolve())


def existing(path: str) -> str:
    """A file, or a folder of Parquet files."""
    if "{" in path:
        raise ValueError(f"Snakemake reads braces in a path as a wildcard. Rename {path!r}.")
    if not Path(path).exists():
        raise ValueError(f"There is no file {path!r}.")
    if holds_results(path):
        raise ValueError(f"{path!r} is a folder that holds the results too. Name the data alone.")
    return path


Names = Annotated[list[str], BeforeValidator(as_list)]
File = Annotated[str, AfterValidator(existing)]
Named = Annotated[dict[str, T], BeforeValidator(switched_on), AfterValidator(_usable_in_paths)]
# Changes to `simulation`; or a user's own `world`, with its `features` and parameters.
Changes = dict[str, Any]
