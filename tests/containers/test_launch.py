"""`troupe launch` onto containers that hold no Troupe."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.python_support import built_program
from tests.python_support.cluster_models import layers_command, write_layers
from tests.python_support.containers import PODMAN, built_image, gather, podman
from tests.python_support.processes import wait_until
from tests.python_support.program import PATIENCE_SECONDS

SERVER_SETTINGS = """
HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/user_key.pub
PasswordAuthentication no
PidFile none
"""
USERS = """
root:*:0:0::/:/bin/sh
sshd:*:100:100::/:/bin/false
guest:*:1000:1000::/tmp/a guest's home:/bin/sh
"""
CLIENT_SETTINGS = """
Host {alias}
  HostName {ip}
  User guest
  IdentityFile {keys}/user_key
  IdentitiesOnly yes
  IdentityAgent none
  HostKeyAlias test-host
  UserKnownHostsFile {keys}/known_hosts
"""


class Head:
    """Runs troupe with this machine's files and tools, but inside the containers' network."""

    def __init__(self, container):
        self._program = ["nsenter", "--target", container.pid(), "--net", built_program()]

    @contextlib.contextmanager
    def start(self, *arguments):
        command = [str(word) for word in (*self._program, *arguments)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *arguments):
        command = [str(word) for word in (*self._program, *arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


@pytest.fixture
def head(bare_image, network):
    return Head(network.start(bare_image, ["sleep", "1000"]))


@pytest.fixture(scope="module")
def ssh_image(bare_image, tmp_path_factory):
    """The image, and the folder of its keys."""
    folder = tmp_path_factory.mktemp("sshd")
    root = folder / "root"
    # Newer versions split the server into several programs.
    helpers = list(Path("/usr/lib/openssh").glob("sshd-*"))
    gather(root, "sshd", *helpers)
    for name in ("etc/ssh", "run/sshd", "usr/lib/openssh"):
        (root / name).mkdir(parents=True)
    for helper in helpers:
        shutil.copy(helper, root / "usr/lib/openssh")
    keys = root / "etc/ssh"
    for name in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", keys / name], check=True)
    (keys / "known_hosts").write_text("test-host " + (keys / "host_key.pub").read_text())
    (keys / "sshd_config").write_text(SERVER_SETTINGS)
    (root / "etc/passwd").write_text(USERS.lstrip())
    (root / "tmp/a guest's home").mkdir()
    recipe = f"FROM {bare_image}\nCOPY root /\nCOPY --chown=1000 root/tmp /tmp\n"
    (folder / "Containerfile").write_text(recipe)
    with built_image(folder) as image:
        yield image, keys


@pytest.fixture
def ssh_hosts(ssh_image, network, tmp_path):
    """Two servers with the aliases "one" and "two", and the start command that knows them."""
    image, keys = ssh_image
    hosts = {alias: network.start(image, ["/bin/sshd", "-D", "-e"]) for alias in ("one", "two")}
    wait_until(lambda: all("listening" in host.log() for host in hosts.values()), "sshd listens")
    settings = (CLIENT_SETTINGS.format(alias=a, ip=host.ip, keys=keys) for a, host in hosts.items())
    (tmp_path / "ssh_config").write_text("".join(settings))
    return list(hosts.values()), f"ssh -F {tmp_path}/ssh_config"


def workers_in(containers):
    listings = (podman("exec", each.name, "ps", "-o", "args") for each in containers)
    return sum(listing.count("--until-input-ends") for listing in listings)


def test_launch_copies_the_program_through_ssh_once_and_leaves_nothing_running(
    head, ssh_hosts, tmp_path
):
    hosts, start = ssh_hosts
    write_layers(tmp_path, layers=6, width=64, rows=4)
    command = ["launch", "--hosts=one,two,one", "--start", start]
    command += ["--", *layers_command(tmp_path, 3)]

    first, second = head.run(*command), head.run(*command)
    assert first.returncode == 0, first.stderr
    assert "[two] copying the program" in first.stderr
    assert second.returncode == 0, second.stderr
    assert "copying" not in second.stderr
    assert workers_in(hosts) == 0


def test_a_worker_on_the_launchers_loopback_works_with_one_on_another_machine(
    head, ssh_hosts, tmp_path
):
    _, start = ssh_hosts
    write_layers(tmp_path, layers=6, width=64, rows=4)
    file = tmp_path / "cluster.toml"
    here = f'{{name = "localhost", start = "local", program = "{built_program()}"}}'
    file.write_text(f'hosts = [{here}, {{name = "one", start = "{start}"}}]')
    done = head.run("launch", file, "--", *layers_command(tmp_path, 3))
    assert (done.returncode, "planning again" in done.stderr) == (0, False), done.stderr


def test_a_cluster_file_names_ssh_aliases_and_a_killed_launch_leaves_nothing(
    head, ssh_hosts, tmp_path
):
    hosts, start = ssh_hosts
    write_layers(tmp_path, layers=6, width=64, rows=4)
    file = tmp_path / "cluster.toml"
    file.write_text(f'start = "{start}"\nport = 7100\nhosts = ["one", "two"]\n')
    with head.start("launch", file) as launch:
        assert "2 workers are up" in launch.stdout.readline()
        done = head.run(*layers_command(tmp_path, 3), "--cluster", file)
        assert done.returncode == 0, done.stderr
        assert f"{hosts[1].ip}:7100" in head.run("launch", file, "--status").stdout
        assert workers_in(hosts) == 2
    wait_until(lambda: workers_in(hosts) == 0, "the workers have gone")


def test_podman_exec_starts_workers_where_there_is_no_c_library(
    head, bare_image, network, tmp_path
):
    hosts = [network.start(bare_image, ["sleep", "1000"]) for _ in range(2)]
    write_layers(tmp_path, layers=6, width=64, rows=4)
    file = tmp_path / "cluster.toml"
    entries = "".join(f'[[hosts]]\nname = "{each.name}"\naddress = "{each.ip}"\n' for each in hosts)
    file.write_text(f'start = "{" ".join(PODMAN)} exec"\ncache = "/cache"\n{entries}')
    done = head.run("launch", file, "--", *layers_command(tmp_path, 3))
    assert done.returncode == 0, done.stderr
    assert workers_in(hosts) == 0

    with head.start("launch", file) as launch:
        assert "2 workers are up" in launch.stdout.readline()
    wait_until(lambda: workers_in(hosts) == 0, "the workers have gone")


def test_a_full_disk_is_named_with_its_host(head, bare_image, network):
    host = network.start(bare_image, ["sleep", "1000"], "--tmpfs=/cache:size=1m")
    start = ["--start", f"{' '.join(PODMAN)} exec", "--cache=/cache"]
    done = head.run("launch", "--hosts", host.name, *start, "--", "--version")
    assert done.returncode == 1
    assert f"cannot start a worker on {host.name}" in done.stderr
    assert "cannot copy" in done.stderr
