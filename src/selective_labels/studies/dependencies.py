"""What a job rests on, as one digest: Snakemake re-runs the job when that changes.

Files' times would not do. A file that is moved or unpacked into place keeps its older one.
"""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from selective_labels.core.own_code import Reference, blamed
from selective_labels.files.folders import digest
from selective_labels.studies.experiments.sources import BY_PATH
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.fields import holds_results

PACKAGE = Path(__file__).parents[1]
# Modules that a job imports, but whose code it never runs. A test traces the jobs to check these.
NOTHING = "(?!)"
OFFSETS = "offsets/"
ALL_BUT_THE_GLM = (
    r"offsets/(tariffs/(?!terms)|assessment/(?!misfit)|premium|learners/(boosters|smooth|own))"
)


def job_digest(sources: Iterable[Path], own: Iterable[str] = (), unused: str = NOTHING) -> str:
    """Of the library's code behind `sources`, and of the user's `own` files."""
    own = sorted(own)
    code = [file for source in sources for file in library_files(source, unused)]
    if any(_imports_the_library(Path(file)) for file in own if file.endswith(".py")):
        code += whole_library()
    return digest_of([*map(content_digest, code), file_digests(own)])


def digest_of(plain_data: Any) -> str:
    return hashlib.sha256(repr(plain_data).encode()).hexdigest()


def file_digests(files: Iterable[str]) -> dict[str, str]:
    return {file: content_digest(file) for file in sorted(files)}


@cache
def content_digest(file: str) -> str:
    """A published file counts the same before it is downloaded."""
    if file in BY_PATH and not Path(file).exists():
        return BY_PATH[file].sha256
    return digest(Path(file))


def whole_library() -> list[str]:
    return sorted(map(str, [*PACKAGE.rglob("*.py"), *_templates()]))


@cache
def library_files(script: Path, unused: str = NOTHING) -> list[str]:
    """`script`, the modules that it imports, directly or not, and any templates."""
    skipped = f"{re.escape(PACKAGE.as_posix())}/(?:{unused})"
    found = _imported(script, PACKAGE.parent, PACKAGE.name, skipped)
    templates = _templates() if PACKAGE / "core/page.py" in found else []
    return [str(script), *sorted(map(str, [*found, *templates]))]


def _templates() -> list[Path]:
    return list(PACKAGE.glob("**/templates/**/*.html"))


def own_files(given: Iterable[Any]) -> list[str]:
    """Behind the models and methods that are a user's: each file, and the modules beside it."""
    references = filter(None, map(Reference.parse, given))
    return files_at(str(reference.file) for reference in references)


def files_at(paths: Iterable[str]) -> list[str]:
    """A folder stands for all the files in it, and a module for those beside it that it imports."""
    files: set[Path] = set()
    for path in map(Path, paths):
        if path.is_dir():
            walk = os.walk(path, followlinks=True)
            inside = (Path(folder, name) for folder, _, names in walk for name in names)
            files |= {file for file in inside if file.is_file() and file.suffix != ".pyc"}
        elif path.suffix == ".py":
            with blamed(f"A module that {str(path)!r} imports"):  # it may not parse
                files |= {path, *_imported(path, path.parent)}
        else:
            files.add(path)
    return sorted({os.path.normpath(file) for file in files})


def world_files(study: Study) -> list[str]:
    return files_at(_named_paths([study.world, study.parameters]))


def method_files(study: Study) -> list[str]:
    return [*own_files(study.methods), *files_at(_named_paths(study.method_parameters))]


def study_files(study: Study) -> list[str]:
    return sorted({*world_files(study), *own_files([study.model]), *method_files(study)})


def _named_paths(setting: Any) -> Iterator[str]:
    """Any text among a user's parameters may name a file that their code opens."""
    if isinstance(setting, dict | list):
        for part in setting.values() if isinstance(setting, dict) else setting:
            yield from _named_paths(part)
    elif isinstance(setting, str):
        path = re.sub(r"(?<=\.py):\w+$", "", setting)
        if os.path.exists(path) and not holds_results(path):  # noqa: PTH110 (text of any length)
            yield path


@cache
def _imports_the_library(source: Path) -> bool:
    return any(name.split(".")[0] == PACKAGE.name for _, name in _imports(source))


def _imported(source: Path, root: Path, prefix: str = "", skipped: str = NOTHING) -> set[Path]:
    found: set[Path] = set()
    pending = [source]
    while pending:
        new = _imported_by(pending.pop(), root, prefix) - found
        pending += (used := [file for file in new if not re.match(skipped, file.as_posix())])
        found.update(used)
    return found


@cache
def _imported_by(source: Path, root: Path, prefix: str) -> frozenset[Path]:
    """Importing a module also runs its packages' `__init__`. The library's own are not followed."""
    paths = []
    for level, module in _imports(source):
        start, parts = source.parents[level - 1] if level else root, module.split(".")
        if module.startswith(prefix) or (level and source.parent != PACKAGE):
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
