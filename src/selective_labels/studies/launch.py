"""Run Snakemake in a study's folder, with a user's own arguments."""

import argparse
import io
import json
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from selective_labels.core.errors import InputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOG = "results/work/snakemake.log"
LOCK = ".snakemake/selective-labels.lock"
# With any of these options Snakemake builds nothing, or needs the terminal.
_NOT_A_PLAIN_BUILD = """
    archive cleanup_metadata cleanup_shadow conda_cleanup_envs conda_create_envs_only containerize
    d3dag dag debug debug_dag delete_all_output delete_temp_output detailed_summary draft_notebook
    dryrun edit_notebook export_cwl filegraph generate_unit_tests lint list_changes list_conda_envs
    list_input_changes list_params_changes list_rules list_target_rules list_untracked
    print_compilation report reporter rulegraph summary touch unlock verbose
"""
_STEPS = re.compile(r"(\d+) of (\d+) steps \(.*\) done")
Results = dict[Path, int]  # when each was written


def lock(folder: Path) -> "BaseFileLock":
    """The operating system's lock, which ends with its process, however that ends.

    It lasts for as long as the caller keeps what is returned.
    """
    from filelock import FileLock, Timeout  # slow to load

    (file := folder / LOCK).parent.mkdir(exist_ok=True)
    try:
        return FileLock(file).acquire(blocking=False).lock
    except Timeout:
        raise InputError(
            f"Another run is building results in {str(folder.resolve())!r}, so this one started "
            "no job. Wait for it to end, or use another folder."
        ) from None


@dataclass(frozen=True)
class Launch:
    folder: Path
    arguments: list[str]
    only_touches: bool
    only_builds: bool

    @classmethod
    def of(
        cls,
        folder: Path,
        given: list[str],
        cores: str | None,
        overlays: Sequence[str] = (),
        only: Sequence[str] = (),
    ) -> Self:
        """Snakemake keeps only the last `--configfile` or `--config`, so a last one holds all."""
        end = given.index("--") if "--" in given else len(given)
        options, targets = given[:end], given[end:]
        found = _read(options)
        if len(found.cores) + (cores is not None) > 1:
            raise InputError("--cores was given more than once. Give it once.")
        own = _as_snakemake_reads([*(["--cores", cores] if cores else []), *given], folder)
        if only and own and own.targets:
            raise InputError(f"Give --only or the target {own.targets[0]!r}, but not both.")
        files = [*overlays, *(_config_file(name, folder) for name in found.configfile)]
        pairs = [*found.config, *([f"only={json.dumps(list(only))}"] if only else [])]
        arguments = [*_cores(cores, own), *options]
        arguments += ["--configfile", *files] if files else []
        arguments += ["--config", *pairs] if pairs else []
        return cls(folder, arguments + targets, found.touch, _only_builds(own))

    def run(self) -> int:
        """Snakemake's exit status."""
        return subprocess.call(self._command, cwd=self.folder)

    def run_quietly(self, on_step: Callable[[int, int], None]) -> int:
        """All that Snakemake prints goes to `LOG`. `on_step` gets the jobs done and in all."""
        (log := self.folder / LOG).parent.mkdir(parents=True, exist_ok=True)
        with (
            log.open("wb", buffering=0) as file,
            subprocess.Popen(
                self._command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            ) as process,
        ):
            try:
                for line in process.stdout or ():
                    file.write(line)
                    if steps := _STEPS.match(line.decode(errors="replace")):
                        on_step(int(steps[1]), int(steps[2]))
            except KeyboardInterrupt:  # Ctrl-C reaches Snakemake too, which then tidies up
                file.writelines(process.stdout or ())
                process.wait()
                raise
        return process.returncode

    def results(self) -> Results:
        files = filter(Path.is_file, (self.folder / "results").rglob("*"))
        return {file: file.stat().st_mtime_ns for file in files if file != self.folder / LOG}

    def built_since(self, before: Results) -> list[Path]:
        changed = sorted(file for file, _ in self.results().items() - before.items())
        return [] if self.only_touches else changed

    @property
    def _command(self) -> list[str]:
        return [sys.executable, "-m", "snakemake", *self.arguments]


def _only_builds(own: argparse.Namespace | None) -> bool:
    if own is None or own.executor in ("dryrun", "touch"):
        return False
    return not any(getattr(own, name, None) for name in _NOT_A_PLAIN_BUILD.split())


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


def _cores(cores: str | None, own: argparse.Namespace | None) -> list[str]:
    """All of them, unless the user sets a limit. On one machine, `--cores` overrides `--jobs`."""
    given = ["--cores", cores] if cores else []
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
