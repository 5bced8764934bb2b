"""Run Snakemake in a study's folder, with a user's own arguments."""

import argparse
import io
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from selective_labels.errors import InputError

QUICK = "workflow/configs/quick.yaml"


@dataclass(frozen=True)
class Launch:
    folder: Path
    arguments: list[str]
    only_touches: bool

    @classmethod
    def of(cls, folder: Path, given: list[str], cores: str | None, quick: bool) -> Self:
        """Snakemake keeps only the last `--configfile` or `--config`, so a last one holds all."""
        end = given.index("--") if "--" in given else len(given)
        options, targets = given[:end], given[end:]
        found = _read(options)
        if len(found.cores) + (cores is not None) > 1:
            raise InputError("--cores was given more than once. Give it once.")
        files = [QUICK] if quick else []
        files += [_config_file(name, folder) for name in found.configfile]
        arguments = [*_cores(cores, options, folder), *options]
        arguments += ["--configfile", *files] if files else []
        arguments += ["--config", *found.config] if found.config else []
        return cls(folder, arguments + targets, found.touch)

    def run(self) -> tuple[int, bool]:
        """Snakemake's exit status, and whether it wrote any result."""
        before = self._results()
        command = [sys.executable, "-m", "snakemake", *self.arguments]
        status = subprocess.call(command, cwd=self.folder)
        return status, bool(self._results() - before) and not self.only_touches

    def _results(self) -> set[tuple[Path, int]]:
        files = filter(Path.is_file, (self.folder / "results").rglob("*"))
        return {(file, file.stat().st_mtime_ns) for file in files}


def _read(options: list[str]) -> argparse.Namespace:
    """The few of Snakemake's options that matter here. It checks the rest itself."""
    parser = argparse.ArgumentParser("snakemake", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    parser.add_argument("--cores", "-c", nargs="?", action="append", default=[])
    parser.add_argument("--touch", "-t", action="store_true")
    found = parser.parse_known_args(options)[0]
    keys = [pair.partition("=")[0] for pair in found.config]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"--config sets {repeated[0]!r} more than once. Set it once.")
    return found


def _cores(cores: str | None, options: list[str], folder: Path) -> list[str]:
    """All of them, unless the user sets a limit. On one machine, `--cores` overrides `--jobs`."""
    given = ["--cores", cores] if cores else []
    own = _as_snakemake_reads([*given, *options], folder)
    if own is None or (own.cores is None and own.jobs is None):
        return given or ["--cores", "all"]
    is_local = own.executor in (None, "local") and not own.profile
    if cores and is_local and own.jobs is not None and own.jobs < own.cores:
        raise InputError(f"--cores {cores} would override --jobs {own.jobs}. Give one of them.")
    return given


def _as_snakemake_reads(options: list[str], folder: Path) -> argparse.Namespace | None:
    """Its own parser knows every spelling, and the profiles. The run itself reports any fault."""
    from snakemake.cli import parse_args  # slow to load

    with (
        chdir(folder),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        suppress(Exception, SystemExit),
    ):
        return parse_args(options)[1]
    return None


def _config_file(name: str, folder: Path) -> str:
    """A relative path may start from where the command was typed, or from the study's folder."""
    places = dict.fromkeys([(folder / name).resolve(), Path(name).resolve()])
    found = [path for path in places if path.is_file()]
    if not found:
        raise InputError(f"There is no config file at {' or '.join(map(repr, map(str, places)))}.")
    if len({path.read_bytes() for path in found}) > 1:
        raise InputError(
            f"--configfile {name} could mean {str(found[0])!r} or {str(found[1])!r}, which differ. "
            "Give the full path."
        )
    return str(found[0])
