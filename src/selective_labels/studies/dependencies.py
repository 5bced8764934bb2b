"""Which files a job's code comes from, so that Snakemake re-runs it when one of them changes."""

import ast
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from selective_labels.core.own_code import Reference, blamed
from selective_labels.studies.experiments.study import Study

PACKAGE = Path(__file__).parents[1]


@cache
def library_files(script: Path) -> list[str]:
    """`script`, the modules that it imports, directly or not, and any templates."""
    found = {script, *_imported(script, PACKAGE.parent, PACKAGE.name)}
    has_page = PACKAGE / "core/page.py" in found
    templates = set(PACKAGE.glob("**/templates/**/*.html") if has_page else ())
    return sorted(map(str, found | templates))


def own_files(given: Iterable[Any]) -> list[str]:
    """Behind some worlds, models and methods: a table, or a file and the modules beside it."""
    files: set[Path] = set()
    for entry in given:
        if reference := Reference.parse(entry):
            with blamed(f"A module that {str(reference.file)!r} imports"):  # it may not parse
                files |= {reference.file, *_imported(reference.file, reference.file.parent)}
        elif isinstance(entry, str) and Path(entry).is_file():
            files.add(Path(entry))
    return sorted({os.path.normpath(file) for file in files})


def study_files(study: Study) -> list[str]:
    return own_files([study.world, study.model, *study.methods])


def _imported(source: Path, root: Path, prefix: str = "") -> set[Path]:
    found: set[Path] = set()
    pending = [source]
    while pending:
        new = _imported_by(pending.pop(), root, prefix) - found
        found |= new
        pending += new
    return found


@cache
def _imported_by(source: Path, root: Path, prefix: str) -> frozenset[Path]:
    """Importing a module also runs its packages' `__init__`. The library's own are not followed."""
    paths = []
    for level, module in _imports(source):
        start, parts = source.parents[level - 1] if level else root, module.split(".")
        if module.startswith(prefix):
            depths = [len(parts)] if prefix else range(1, len(parts) + 1)
            paths += [start.joinpath(*parts[:depth]) for depth in depths]
    endings = ".py", "/__init__.py", "/__init__.pyi"  # the last lists what loads on first use
    files = [Path(f"{path}{ending}") for path in paths for ending in endings]
    return frozenset(file for file in files if file.is_file())


def _imports(source: Path) -> Iterator[tuple[int, str]]:
    """Each name that may be a module, with its number of leading dots."""
    for node in _statements(ast.parse(source.read_bytes(), source)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""
            yield from ((node.level, f"{node.module or ''}.{a.name}") for a in node.names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` would visit every expression too, which slows each start of the pipeline."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)
