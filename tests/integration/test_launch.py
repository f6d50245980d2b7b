"""`troupe launch` on loopback, through a stand-in for ssh."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.python_support import TEST_DATA, built_program, start_troupe, troupe
from tests.python_support.processes import (
    children_of,
    is_running,
    wait_until,
    wait_until_busy,
    wait_until_idle,
)

FIBONACCI = ["run", TEST_DATA / "programs/fibonacci.onnxtxt", "--placement=random:1", "-i"]

# Every host is this machine. Some names stand for what can go wrong.
SSH = """#!/bin/sh
while [ "$1" != -- ]; do
  [ "$1" = -G ] && echo "hostname 127.0.0.1" && exit
  shift
done
host=$2
shift 2
echo $$ >>"$HOME/pids"
case $host in
  down) echo "ssh: connect to host down port 22: No route to host" >&2; exit 255 ;;
  silent) exec sleep 1000 ;;
  chatty) echo "Welcome" >&2; printf "half a line" ;;
  crowded) mkdir "$HOME/first" 2>/dev/null || mkdir "$HOME/second" 2>/dev/null &&
    echo "Connection closed by 127.0.0.1 port 22" >&2 && exit 255 ;;
  locked) echo "me@locked: Permission denied (publickey)." >&2; exit 255 ;;
  slow) echo $$ >>"$HOME/waiting"; until [ -e "$HOME/open" ]; do sleep 0.1; done ;;
  watched) tee "$HOME/input" | sh; exit ;;
  foreign) PATH=$HOME/foreign:$PATH ;;
esac
exec sh -c "exec $*"
"""


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    write_script(tmp_path / "bin/ssh", SSH)
    write_script(tmp_path / "foreign/uname", "#!/bin/sh\necho Plan9 mips\n")
    (tmp_path / "pids").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    monkeypatch.chdir(tmp_path)


def running():
    """What ssh started, or has become."""
    return [pid for pid in map(int, Path("pids").read_text().split()) if is_running(pid)]


def launch(hosts, *flags, command=(*FIBONACCI, "n=10")):
    done = troupe("launch", f"--hosts={hosts}", "--port=0", "--threads=1", *flags, "--", *command)
    assert running() == []
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_the_command_runs_on_the_hosts_and_their_lines_come_back_prefixed():
    done = launch("a,chatty,a")
    assert done.returncode == 0, done.stderr
    assert "55" in done.stdout
    assert "[chatty] Welcome\n" in done.stderr
    assert len(Path("pids").read_text().split()) == 3


@pytest.mark.parametrize(("host", "logins", "status"), [("crowded", 3, 0), ("locked", 1, 1)])
def test_a_login_is_tried_again_if_it_was_dropped_but_not_if_it_was_refused(host, logins, status):
    done = launch(host)
    assert done.returncode == status, done.stderr
    assert len(Path("pids").read_text().split()) == logins


def test_a_machine_is_given_fewer_logins_at_once_than_sshd_allows():
    Path("waiting").touch()
    flags = ["--hosts", ",".join(["slow"] * 12), "--port=0", "--program", built_program()]
    with start_troupe("launch", *flags, "--threads=1", "--", *FIBONACCI, "n=10") as launcher:
        wait_until(lambda: len(Path("waiting").read_text().split()) >= 8, "logins are under way")
        wait_until_idle([launcher.pid])
        assert len(running()) == 8
        Path("open").touch()
        assert "55" in launcher.communicate()[0]


def test_the_key_cannot_be_read_on_its_way_to_a_host():
    Path("c.toml").write_text(f'program = "{built_program()}"\nhosts = ["watched:{free_port()}"]')
    with start_troupe("launch", "c.toml") as launch:
        assert "1 worker is up" in launch.stdout.readline()
        assert troupe("launch", "c.toml", "--stop").returncode == 0
    secret = Path("c.key").read_text().strip().partition(":")[2]
    assert "--listen" in Path("input").read_text()
    assert secret not in Path("input").read_text()


def test_slurm_may_warn_and_may_export_no_environment(monkeypatch):
    scontrol = """#!/bin/sh
echo "scontrol: error: a parameter is deprecated" >&2
[ "$2" = hostnames ] && printf "n1\\nn2\\n" || echo "   NodeAddr=127.0.0.1 NodeHostName=$3"
"""
    srun = """#!/bin/sh
for last; do true; done
exec env -i PATH=/nowhere "$last"
"""
    write_script(Path("bin/scontrol"), scontrol)
    write_script(Path("bin/srun"), srun)
    monkeypatch.setenv("SLURM_JOB_NODELIST", "n[1-2]")
    flags = ["--port=0", "--program", built_program(), "--cache", Path("cache").resolve()]
    done = troupe("launch", *flags, "--", *FIBONACCI, "n=10", "--report=report.json")
    assert done.returncode == 0, done.stderr
    assert len(json.loads(Path("report.json").read_text())["workers"]) == 2


def test_a_start_command_that_probes_its_standard_error_as_srun_does_takes_no_input():
    probe = f"""#!{sys.executable}
import os, select
select.select([0], [], [])
assert select.select([2], [], [], 0)[0] == [], "its input can be read from standard error"
os.execvp("sh", ["sh"])
"""
    write_script(Path("bin/probe"), probe)
    done = launch("localhost", "--start=probe")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("command", "status"), [(["run", "missing.onnx"], 1), (["run"], 2)])
def test_the_commands_exit_status_is_passed_on(command, status):
    assert launch("a", command=command).returncode == status


@pytest.mark.parametrize("cache", ['it\'s a "$HOME" `touch ran` * \\', "-rf", "two\nlines"])
def test_a_path_is_taken_as_it_is(cache):
    done = launch("a", f"--cache={cache}")
    assert done.returncode == 0, done.stderr
    assert len(list(Path(cache).glob("troupe-programs/*/troupe"))) == 1
    assert sorted(os.listdir()) == sorted(["bin", "foreign", "pids", cache])


def test_an_installed_program_is_not_copied():
    Path("my troupe").symlink_to(built_program())
    done = launch("foreign", "--program=~/my troupe", "--cache=cache")
    assert done.returncode == 0, done.stderr
    assert not Path("cache/troupe-programs").exists()


@pytest.mark.parametrize("name", ["-v", "me@-v", "a;b", "$(a)", "a b", "a:port"])
def test_a_name_that_is_no_host_starts_nothing(name):
    done = launch(f"a,{name}")
    assert done.returncode == 1
    assert f'"{name}"' in done.stderr
    assert Path("pids").read_text() == ""


@pytest.mark.parametrize(
    ("hosts", "flags", "message"),
    [
        ("a,down,b", [], "on down: ssh ended with status 255, after: ssh: connect to host down"),
        ("silent", ["--start-timeout=1"], "on silent: it said nothing for 1 s"),
        ("silent,down", [], "on down:"),
        ("a,foreign", [], "this host is Plan9 mips"),
        ("a", ["--start=no-such-program"], "cannot run no-such-program"),
        ("a", ["--program=/no/troupe"], "/no/troupe"),
        ("a", ["--cache=pids/below a file"], "cannot copy"),
    ],
)
def test_a_host_that_fails_is_named_and_nothing_is_left_running(hosts, flags, message):
    done = launch(hosts, *flags)
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        done = launch(f"a,b:{port}")
    assert done.returncode == 1
    assert "cannot start a worker on b" in done.stderr
    assert f"{port}: Address already in use" in done.stderr


@pytest.mark.parametrize(
    "words",
    [[], ["--", "run"], ["--hosts=a"], ["c.toml", "--hosts=a"], ["c.toml", "--stop", "--", "run"]],
)
def test_wrong_usage(words):
    assert troupe("launch", *words).returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_launcher_and_no_process_shows_the_key(number):
    with start_troupe("launch", "--hosts=a,b", "--port=0", "--", *FIBONACCI, "n=80") as launcher:
        wait_until(lambda: len(running()) == 2, "both hosts are reached")
        wait_until_busy(running())
        wait_until(lambda: len(children_of(launcher.pid)) == 3, "the command runs")
        children = children_of(launcher.pid)
        for pid in children:
            for name in ("cmdline", "environ"):
                assert b"troupe-key" not in Path(f"/proc/{pid}/{name}").read_bytes()
        launcher.send_signal(number)
        assert launcher.wait() == (-number if number == signal.SIGKILL else 1)
    wait_until(lambda: not any(map(is_running, children)), "all have ended")


def test_a_host_that_hangs_does_not_outlive_a_killed_launcher():
    with start_troupe("launch", "--hosts=silent", "--", "run"):
        wait_until(running, "ssh runs")
    wait_until(lambda: not running(), "ssh has ended")


def test_a_cluster_is_kept_up_until_it_is_stopped():
    Path("c.toml").write_text(f'threads = 1\nhosts = ["a:{free_port()}", "b:{free_port()}"]')
    with start_troupe("launch", "c.toml") as launch:
        assert "2 workers are up" in launch.stdout.readline()
        assert Path("c.key").stat().st_mode & 0o777 == 0o600
        assert "is up already" in troupe("launch", "./c.toml").stderr

        os.kill(running()[0], signal.SIGKILL)
        assert any("the worker is back" in line for line in launch.stderr)
        status = troupe("launch", "c.toml", "--status")
        assert (status.returncode, status.stdout.split()[2::3]) == (0, ["up", "up"])
        assert "55" in troupe(*FIBONACCI, "n=10", "--cluster=c.toml").stdout

        assert troupe("launch", "c.toml", "--stop").returncode == 0
        assert launch.wait() == 0
    assert running() == []
    status = troupe("launch", "c.toml", "--status")
    assert (status.returncode, status.stdout.count("down: ")) == (1, 2)
    assert troupe("launch", "c.toml", "--stop").returncode == 1
