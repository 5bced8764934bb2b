"""The quick config on a real one-node Slurm, against a local run. Run it with `make test-slurm`.

It needs Debian's slurmctld, slurmd, slurm-client and munge. Its daemons listen on loopback only,
and keep all their files in a temporary folder.
"""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import ROOT

from selective_labels.studies.layout import lay_out

pytestmark = pytest.mark.slurm
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MinJobAge=3600
MailProg=/bin/true
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=node Default=YES State=UP
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def wait_until(ready):
    deadline = time.monotonic() + 60
    while not ready():
        assert time.monotonic() < deadline, f"Gave up waiting for {ready.__name__}"
        time.sleep(0.2)


def interrupt(number, _frame):
    """Tidy up as after Ctrl-C. Jobs outlive the daemons, so they must be cancelled first."""
    signal.signal(number, signal.SIG_IGN)  # `timeout` sends it twice
    raise KeyboardInterrupt


def wrap_srun(folder):
    """Snakemake's job step drops SLURM_CONF, and srun would then search DNS for a controller."""
    srun, wrapper = shutil.which("srun", path=SEARCH_PATH), folder / "bin/srun"
    wrapper.parent.mkdir()
    config = shlex.quote(str(folder / "slurm.conf"))
    wrapper.write_text(f'#!/bin/sh\nSLURM_CONF={config} exec {shlex.quote(srun)} "$@"\n')
    wrapper.chmod(0o755)


@pytest.fixture
def slurm():
    """The environment in which Slurm's commands reach this test's cluster."""
    needed = ("munged", "slurmctld", "slurmd", "srun")
    assert all(shutil.which(name, path=SEARCH_PATH) for name in needed), __doc__
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, interrupt))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for sockets
        folder.chmod(0o755)  # munged wants its socket to be reachable
        host, user = socket.gethostname().split(".")[0], getpass.getuser()
        config = CONFIG.format(host=host, user=user, folder=folder, ports=free_ports())
        (folder / "slurm.conf").write_text(config)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        wrap_srun(folder)
        path = f"{folder}/bin:{Path(sys.executable).parent}:{SEARCH_PATH}"
        env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

        def start(*command):
            # In a group of its own, it is still there to cancel the jobs after Ctrl-C.
            daemon = subprocess.Popen(command, env=env, cwd=folder, process_group=0)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        def node_is_idle():
            state = subprocess.run(["sinfo", "-ho", "%T"], env=env, capture_output=True, text=True)
            return state.stdout.strip() == "idle"

        def queue_is_empty():
            return not subprocess.check_output(["squeue", "-h"], env=env)

        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        start("munged", "--foreground", *(f"--{k}={folder / name}" for k, name in files.items()))
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_until(node_is_idle)
        stack.callback(wait_until, queue_is_empty)
        stack.callback(subprocess.run, ["scancel", "--partition=main"], env=env)
        yield env


def tables(folder, env, *arguments):
    shutil.copytree(ROOT / "examples/clinic", folder)
    lay_out(folder)
    command = [sys.executable, "-m", "snakemake", *arguments]
    subprocess.run(command, cwd=folder, env=env, check=True, timeout=1500)
    files = [path.relative_to(folder) for path in folder.glob("results/**/*.csv")]
    return {name: (folder / name).read_bytes() for name in files if "work" not in name.parts}


@pytest.mark.parametrize(
    ("study", "batch"),
    [
        (["--configfile", "workflow/configs/quick.yaml"], 3),
        (["results/paper/clinic.png", "--configfile", "clinic.yaml"], 15),
    ],
    ids=["quick", "own_study"],
)
def test_slurm_gives_the_same_tables_as_a_local_run(slurm, tmp_path, study, batch):
    on_slurm = tables(
        tmp_path / "slurm",
        slurm,
        *study,
        *("--profile", "workflow/profiles/slurm", "--config", f"replicates_per_job={batch}"),
        *("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"),
        *("--seconds-between-status-checks", "2"),
    )
    done = subprocess.check_output(["squeue", "-h", "--states=COMPLETED"], env=slurm, text=True)
    assert len(done.splitlines()) > len(on_slurm) >= 3
    assert on_slurm == tables(tmp_path / "local", None, *study, "--cores", "2")
