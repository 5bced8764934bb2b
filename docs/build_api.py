"""Write the Python reference from the exports' docstrings: python docs/build_api.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import selective_labels
from selective_labels import offsets

PAGE = Path(__file__).parent / "reference/api.md"
INTERNAL = ("ignoring",)  # for the commands and `compare`
ONLY = {"Cases": ["failure_rate"], "Curve": ["at"]}  # the rest of these may change


def page() -> str:
    parts = ["# Python reference", "Generated from the docstrings by `python docs/build_api.py`."]
    described: dict[str, str] = {}
    for module in (selective_labels, offsets):
        parts.append(f"## `{module.__name__}`")
        for name in sorted(module.__all__, key=place):
            parts += entry(name, getattr(module, name), described)
    return "\n\n".join(parts) + "\n"


def place(name: str) -> tuple[bool, bool, str]:
    """Functions come first, and then the class whose options and methods others share."""
    return name[0].isupper(), name != "OffsetRegressor", name


def entry(name: str, thing: Any, described: dict[str, str]) -> Iterator[str]:
    """`described` maps each method's row to the class under which it already stands."""
    yield f"### {name}"
    if name not in ("Cases", "Evaluation", "InputError", "Notice"):  # users don't make these
        lines = textwrap.wrap(call(name, thing), 100, subsequent_indent="    ")
        yield "\n".join(["```text", *lines, "```"])
    yield from map(as_markdown, (inspect.getdoc(thing) or "").split("\n\n"))
    methods = dict(own_methods(name, thing))
    owners = {method: described.setdefault(row, name) for method, row in methods.items()}
    if rows := [row for method, row in methods.items() if owners[method] == name]:
        yield "\n".join(["| method | what it does |", "|---|---|", *rows])
    for other in sorted(set(owners.values()) - {name}):
        shared = ", ".join(f"`{method}`" for method, owner in owners.items() if owner == other)
        yield f"These methods are as in [{other}](#{other.lower()}): {shared}."


def own_methods(name: str, thing: Any) -> Iterator[tuple[str, str]]:
    for method, function in inspect.getmembers(thing, inspect.isfunction):
        ours = function.__module__.startswith("selective_labels") and not method.startswith("_")
        if (
            ours
            and inspect.getdoc(function)
            and method not in INTERNAL
            and method in ONLY.get(name, [method])
        ):
            summary = " ".join((inspect.getdoc(function) or "").split())
            yield method, f"| `{call(method, function)}` | {summary} |"


def call(name: str, thing: Any) -> str:
    parameters = inspect.signature(thing).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def as_markdown(paragraph: str) -> str:
    """A section such as "Args:" becomes a table. Other paragraphs stay as they are."""
    title, _, body = paragraph.partition(":\n")
    if title not in ("Args", "Attributes", "Raises"):
        return paragraph
    rows = [f"| {title.lower()} | meaning |", "|---|---|"]
    for item in re.split(r"\n(?=\S)", textwrap.dedent(body)):
        names, _, meaning = " ".join(item.split()).partition(": ")
        rows.append(f"| `{names.replace(', ', '`, `')}` | {meaning} |")
    return "\n".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
