"""What a command writes is of one run, and costs the user nothing that was there."""

import json
import resource
import subprocess

import numpy as np
import pytest

from tests.python_support import built_program, troupe
from tests.python_support.program import succeed

SPLIT = "(float[N] x) => (seq(float[]) y) { y = SplitToSequence (x) }"
TWO = "(float[N] x) => (int64 a, float[N] b) { a = Size (x)  b = Neg (x) }"
EXTERNAL = '(float[2] x) => (float[2] y) <float[2] w = ["location": "w.bin"]> { y = Add (x, w) }'


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(graph):
    with open("m.onnxtxt", "w") as file:
        file.write(f'<ir_version: 9, opset_import: ["" : 18]> g {graph}')
    return file.name


def run(graph, x, *flags):
    succeed("run", saved(graph), "-i", f"x={x}", "--outputs", "out", *flags)


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


def test_a_shorter_sequence_leaves_no_items_of_the_longer_one(tmp_path):
    run(SPLIT, "[1,2,3]")
    others = ["notes.txt", "y.01.npy", "y.7.npy", "y.best.npy", "z.0.npy"]
    for name in others:
        (tmp_path / "out" / name).write_text("mine")
    run(SPLIT, "[9]")
    assert names_in(tmp_path / "out") == sorted(["y.0.npy", *others])
    assert np.load("out/y.0.npy") == [9]
    run(SPLIT, "[]")
    assert names_in(tmp_path / "out") == others


@pytest.mark.parametrize(("held", "x"), [("float[1]", "[1]"), ("seq(float[1])", "[[1],[2]]")])
def test_an_empty_optional_leaves_no_file(held, x, tmp_path):
    graph = f"(optional({held}) x) => (optional({held}) y) {{ y = Identity (x) }}"
    run(graph, x)
    assert names_in(tmp_path / "out")
    run(graph, "null")
    assert names_in(tmp_path / "out") == []


def test_a_tensor_leaves_the_numbered_copies_that_were_made_of_it(tmp_path):
    run(TWO, "[1]")
    (tmp_path / "out/b.npy").rename(tmp_path / "out/b.0.npy")
    run(TWO, "[2]")
    assert (np.load("out/b.0.npy"), np.load("out/b.npy")) == (-1, -2)


def test_an_output_that_is_named_like_an_item_keeps_its_own_file(tmp_path):
    graph = '(float[N] x) => (int64 "y.1", seq(float[]) y) '
    graph += '{ y = SplitToSequence (x)  "y.1" = Size (x) }'
    run(graph, "[5,6]")
    run(graph, "[7]")
    assert names_in(tmp_path / "out") == ["y.0.npy", "y.1_2.npy"]
    assert np.load("out/y.1_2.npy") == 1


def test_fewer_outputs_leave_no_pb_file_of_more(tmp_path):
    run(TWO, "[1]", "--format", "pb")
    run(SPLIT, "[1]", "--format", "pb")
    assert names_in(tmp_path / "out") == ["output_0.pb"]


@pytest.mark.parametrize(
    ("flags", "most_bytes"),
    [
        ("--outputs out", 1000),
        ("--outputs out --format pb", 1000),
        ("--report out/report.json", 10),
        ("--trace out/trace.json", 10),
    ],
)
def test_a_write_that_fails_leaves_every_earlier_file(flags, most_bytes, tmp_path):
    (tmp_path / "out").mkdir()
    succeed("run", saved(TWO), "-i", "x=[1]", *flags.split())
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    done = subprocess.run(
        [built_program(), "run", saved(TWO), "-i", f"x={[2] * 1000}", *flags.split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "cannot write out/" in done.stderr and "File too large" in done.stderr
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_a_report_goes_to_standard_output_even_if_that_is_a_file(tmp_path):
    command = [built_program(), "run", saved(TWO), "-i", "x=[1]", "--outputs", "out"]
    (tmp_path / "log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run([*command, "--report", "/dev/stdout"], stdout=log, check=True)
    earlier, report = (tmp_path / "log").read_text().split("\n", 1)
    assert earlier == "earlier"
    assert "workers" in json.loads(report)


@pytest.mark.parametrize(
    ("command", "role"),
    [
        ("run --trace m.onnxtxt", "the model"),
        ("run --trace link", "the model"),
        ("run --report hard", "the model"),
        ("bench --report ./w.bin", "the model's external data"),
        ("run --trace y.npy", "an input"),
        ("run --outputs .", "an input"),
        ("run --outputs linked", "the model's external data"),
        ("run --report new.json --trace ./new.json", "the report"),
        ("run --outputs . --format pb --trace output_0.pb", "the trace"),
    ],
)
def test_nothing_is_written_over_what_the_command_reads(command, role, tmp_path):
    model = saved(EXTERNAL)
    np.ones(2, np.float32).tofile("w.bin")
    np.save("y.npy", np.ones(2, np.float32))
    (tmp_path / "link").symlink_to(model)
    (tmp_path / "hard").hardlink_to(model)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/y.npy").symlink_to("../w.bin")

    def contents():
        return {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}

    before = contents()
    done = troupe(*command.split(), model, "-i", "x=y.npy")
    assert done.returncode == 1
    assert "would overwrite" in done.stderr and f"which is {role}\n" in done.stderr
    assert contents() == before
