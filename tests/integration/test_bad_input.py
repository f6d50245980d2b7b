"""Whatever is wrong, the command says what and exits with 1, or with 2 for wrong usage."""

import shutil

import numpy as np
import onnx
import pytest

from tests.python_support import TEST_DATA, troupe

BERT = TEST_DATA / "models/bert_legacy/model.onnx"
EXTERNAL = TEST_DATA / "cases/external_weights"
LFS_POINTER = f"version https://git-lfs.example/spec/v1\noid sha256:{'0' * 64}\nsize 90387606\n"

ADD = """
<ir_version: 8, opset_import: ["" : 17]>
add (float[N, 3] left, int64 count) => (float[N, 3] sum) {
  amount = Cast <to = 1> (count)
  sum = Add (left, amount)
}"""

UNSUPPORTED = """
<ir_version: 8, opset_import: ["" : 17, "com.example" : 3]>
unsupported (float[2] x) => (float[2] y) {
  a = Frobnicate (x)
  b = Relu (a)
  y = com.example.Twiddle (b)
}"""


def assert_fails(done, *causes, status=1):
    assert done.returncode == status, done.stderr
    assert done.stdout == ""
    for cause in causes:
        assert cause in done.stderr


def save(text, path):
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.mark.parametrize("command", ["run", "bench", "plan", "inspect"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "it is empty"),
        (BERT.read_bytes()[:100_000], "it is truncated"),
        (b"<!DOCTYPE html><title>Not found</title>", "not an ONNX"),
        (LFS_POINTER.encode(), "Git LFS pointer"),
    ],
    ids=["missing", "empty", "truncated", "html", "lfs"],
)
def test_a_bad_file(command, content, cause, tmp_path):
    model = tmp_path / "model.onnx"
    if content is not None:
        model.write_bytes(content)
    assert_fails(troupe(command, model), str(model), cause)


def test_a_folder_without_a_model(tmp_path):
    assert_fails(troupe("run", tmp_path), str(tmp_path), "it has no .onnx file")


@pytest.mark.parametrize(("kept_bytes", "fault"), [(None, "missing"), (8, "truncated")])
def test_bad_external_data(kept_bytes, fault, tmp_path):
    model = shutil.copy(EXTERNAL / "model.onnx", tmp_path)
    if kept_bytes:
        (tmp_path / "weights.data").write_bytes(bytes(kept_bytes))
    done = troupe("run", model, "--inputs", EXTERNAL / "test_data_set_0")
    assert_fails(done, f'"weights.data" is {fault}')


def test_all_unsupported_operators_are_listed_with_their_opsets(tmp_path):
    done = troupe("run", save(UNSUPPORTED, tmp_path / "model.onnx"), "-i", "x=[1,2]")
    assert_fails(done, "Frobnicate (opset 17)", "com.example.Twiddle (opset 3)")
    assert "Relu" not in done.stderr


@pytest.mark.parametrize("where", ["", "--local 2"])
@pytest.mark.parametrize(
    ("inputs", "causes"),
    [
        ("left=[[1,2,3]]", ["count", "missing"]),
        ("lefft=[[1,2,3]] count=1", ["lefft", "left"]),
        ("left=doubles.npy count=1", ["left", "float64", "float32"]),
        ("left=[[1,2]] count=1", ["left", "[1,2]", "[N,3]"]),
        ("left=[1,2,3] count=1", ["left", "[3]", "[N,3]"]),
        ("left=[[1,2,3],[4]] count=1", ["left"]),
        ("left=[[1,2,3]] count=1.5", ["count", "1.5"]),
        ("left=[[1,2, count=1", ["left"]),
        ("left=absent.npy count=1", ["absent.npy", "No such file"]),
        ("left=cut.npy count=1", ["cut.npy"]),
        ("left=noise.pb count=1", ["noise.pb"]),
    ],
)
def test_a_bad_input(inputs, causes, where, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("doubles.npy", np.zeros((1, 3)))
    np.save("cut.npy", np.zeros((100, 3), np.float32))
    with open("cut.npy", "r+b") as file:
        file.truncate(200)
    (tmp_path / "noise.pb").write_bytes(b"\xff" * 40)
    flags = [word for value in inputs.split() for word in ("-i", value)]
    assert_fails(troupe("run", save(ADD, "add.onnx"), *flags, *where.split()), *causes)


def test_outputs_that_cannot_be_written(tmp_path):
    model = save(ADD, tmp_path / "add.onnx")
    done = troupe("run", model, "-i", "left=[[1,2,3]]", "-i", "count=1", "--outputs", model / "out")
    assert_fails(done, str(model / "out"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "help"),
        ("dance", "help"),
        ("run", "MODEL"),
        ("run MODEL --no-such-flag", "--no-such-flag"),
        ("run MODEL --threads many", "--threads"),
        ("run MODEL --local 0", "--local"),
        ("run MODEL --local 2 --workers 127.0.0.1:1", "--workers"),
        ("run MODEL --placement sideways", "sideways"),
        ("run MODEL --format csv", "--format"),
        ("run MODEL --timeout nan", "--timeout"),
        ("run MODEL -i nameless", "nameless"),
        ("bench MODEL --requests 0", "--requests"),
        ("worker", "--listen"),
    ],
)
def test_wrong_usage(arguments, cause):
    words = [BERT if word == "MODEL" else word for word in arguments.split()]
    assert_fails(troupe(*words), cause, status=2)


@pytest.mark.parametrize("address", ["127.0.0.1:0", "0.0.0.0:0", ":0"])
def test_a_worker_without_a_key_must_be_told_that_it_is_insecure(address):
    assert_fails(troupe("worker", "--listen", address), address, "--key", "--insecure")
