"""Which library files a script uses, so that Snakemake re-runs it when one of them changes."""

import ast
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


@cache
def library_files(script: Path) -> list[str]:
    """The modules that `script` imports, directly or not, and the templates beside them."""
    found: set[Path] = set()
    pending = [script]
    while pending:
        new = _imported_by(pending.pop()) - found
        found |= new
        pending += new
    templates = {
        template
        for module in found
        if module.stem == "page"
        for template in module.parent.glob("templates/**/*.html")
    }
    return sorted(map(str, found | templates))


@cache
def _imported_by(source: Path) -> frozenset[Path]:
    modules = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    paths = [PACKAGE.parent.joinpath(*m.split(".")) for m in modules if m.startswith(PACKAGE.name)]
    files = [file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py")]
    return frozenset(file for file in files if file.is_file())
