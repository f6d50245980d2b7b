"""A launch through a real Slurm of two nodes, which runs in namespaces of its own."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.python_support import built_program
from tests.python_support.cluster_models import layers_command, write_layers
from tests.python_support.needs import lacks
from tests.python_support.processes import children_of, wait_until
from tests.python_support.program import PATIENCE_SECONDS

pytestmark = pytest.mark.full

SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.2 Port=7001 CPUs=2
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.3 Port=7002 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""

# The resolver finds nothing while 127.0.0.1 is the only address.
DAEMONS = """
ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost
mungekey --keyfile="$PWD/munge.key"
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \\
  --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" --log-file="$PWD/munge.log"
mkdir node1 node2
slurmctld -D &
slurmd -D -N node1 &
slurmd -D -N node2 &
touch started
wait
"""


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    """Runs a command where Slurm does."""
    if os.geteuid() != 0 or not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "ip"])):
        lacks("slurm", "Slurm cannot run: it takes root, slurm-wlm, munge and iproute2")
    apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    if reason := subprocess.run([*apart, "true"], capture_output=True, text=True).stderr:
        lacks("slurm", f"Slurm cannot run: {reason}")
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

    def inside(*command):
        (first,) = children_of(daemons.pid)
        words = map(str, ["nsenter", "--target", first, "-n", "-u", "-p", "-m", *command])
        return subprocess.run(list(words), capture_output=True, text=True, timeout=PATIENCE_SECONDS)

    with subprocess.Popen([*apart, "sh", "-ec", DAEMONS], cwd=folder) as daemons:
        try:
            wait_until((folder / "started").exists, "Slurm starts")
            wait_until(lambda: inside("sinfo", "-ho%D %t").stdout == "2 idle\n", "nodes are idle")
            yield inside
        finally:
            daemons.kill()


def test_inside_an_allocation_workers_start_on_its_nodes(slurm, tmp_path):
    write_layers(tmp_path, layers=6, width=64, rows=4)
    report = tmp_path / "report.json"
    command = [*layers_command(tmp_path, 10), "--report", report]
    done = slurm("salloc", "--nodes=2", built_program(), "launch", "--", *command)
    assert done.returncode == 0, done.stderr
    workers = json.loads(report.read_text())["workers"]
    assert [each["address"] for each in workers] == ["127.0.0.2:7070", "127.0.0.3:7070"]
    assert [each["kernels_run"] > 0 for each in workers] == [True, True]


def test_steps_need_no_environment_and_the_loss_of_a_node_ends_only_its_worker(slurm, tmp_path):
    file = tmp_path / "cluster.toml"
    file.write_text(f'threads = 1\ncache = "{tmp_path}/cache"\n')
    granted = slurm("salloc", "--nodes=2", "--no-kill", "--no-shell").stderr
    job = re.search(r"allocation (\d+)", granted)[1]
    allocation = [f"SLURM_JOB_ID={job}", "SLURM_JOB_NODELIST=node[1-2]", "SLURM_EXPORT_ENV=NONE"]
    launch = ["env", *allocation, built_program(), "launch", file]
    log = tmp_path / "launch.log"
    log.touch()
    slurm("sh", "-c", '"$@" >"$0" 2>&1 &', log, *launch)
    # Workers answer before the launch has seen them all, and until then a loss ends it.
    wait_until(lambda: "2 workers are up" in log.read_text(), "the launch is complete")
    assert slurm(*launch, "--status").returncode == 0

    down = slurm("scontrol", "update", "NodeName=node2", "State=DOWN", "Reason=test")
    assert down.returncode == 0, down.stderr
    wait_until(lambda: slurm(*launch, "--status").returncode == 1, "a worker has gone")
    assert [line.split()[2] for line in slurm(*launch, "--status").stdout.splitlines()] == [
        "up",
        "down:",
    ]
    assert slurm("squeue", "-ho%T").stdout == "RUNNING\n"


def test_a_killed_launcher_leaves_no_step_in_its_allocation(slurm, tmp_path):
    file = tmp_path / "cluster.toml"
    file.write_text("threads = 1\n")
    job = re.search(r"allocation (\d+)", slurm("salloc", "--nodes=2", "--no-shell").stderr)[1]
    allocation = ["env", f"SLURM_JOB_ID={job}", "SLURM_JOB_NODELIST=node[1-2]"]
    launch = [*allocation, built_program(), "launch", file]
    started = slurm("sh", "-c", '"$@" >/dev/null 2>&1 & echo $!', "sh", *launch)

    def steps():
        return len(slurm("squeue", "--steps", "--noheader").stdout.splitlines())

    wait_until(lambda: slurm(*launch, "--status").returncode == 0, "the workers answer")
    assert steps() == 2
    assert slurm("sh", "-c", 'kill -KILL "$0"', started.stdout.strip()).returncode == 0
    wait_until(lambda: steps() == 0, "the steps have ended")
    assert slurm(*launch, "--status").stdout.count("no worker listens there") == 2
