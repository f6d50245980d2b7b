"""The disk cache saves work, and never changes an answer."""

import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.python_support import Refused, Worker, assert_agree, run_troupe

WIDTH = 256
X = np.random.default_rng(0).standard_normal((3, WIDTH), np.float32)


def weights_from(seed):
    return np.random.default_rng(seed).standard_normal((WIDTH, WIDTH), np.float32)


def save_product(path, weights, external=False):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, X.shape) for name in "xy")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "product", [x], [y], [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph), path, save_as_external_data=external, location="w.data")
    return path


def assert_multiplies_by(weights, model, flags=()):
    assert_agree(run_troupe(model, {"x": X}, flags), [X @ weights], atol=1e-4)


def files_in(folder, pattern="*"):
    return [path for path in folder.rglob(pattern) if path.is_file()]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TROUPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("where", ["", "--local 1"])
@pytest.mark.parametrize("external", [False, True])
def test_a_model_edited_in_place_gives_its_new_answer(external, where, cache, tmp_path):
    old, new = weights_from(1), weights_from(2)
    model = save_product(tmp_path / "model.onnx", old, external)
    file = tmp_path / "w.data" if external else model
    start = file.read_bytes().index(old.tobytes())
    # A page of the map that is still dirty is written again without a new time stamp.
    mapped = np.memmap(file, np.float32, "r+", start, old.shape)
    for weights in (old, new, old):
        mapped[:] = weights
        assert_multiplies_by(weights, model, where.split())


@pytest.mark.parametrize("where", ["", "--local 1"])
def test_a_flipped_bit_in_any_file_of_the_cache_changes_no_answer(where, cache, tmp_path):
    weights = weights_from(1)
    model = save_product(tmp_path / "model.onnx", weights)
    assert_multiplies_by(weights, model, where.split())
    files = sorted(files_in(cache), key=lambda file: -file.stat().st_size)
    assert len(files) == (4 if where else 2)
    for file in files:
        status = file.stat()
        content = bytearray(file.read_bytes())
        content[3] ^= 0x40
        file.write_bytes(content)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert_multiplies_by(weights, model, where.split())


def test_a_worker_is_sent_a_weight_once_unless_its_copy_is_damaged(cache, tmp_path):
    weights = weights_from(1)
    model = save_product(tmp_path / "model.onnx", weights)
    report = tmp_path / "report.json"

    def bytes_sent_to_a_new_worker():
        with Worker("--cache", tmp_path / "worker") as worker:
            assert_multiplies_by(weights, model, ["--workers", worker.address, "--report", report])
        return json.loads(report.read_text())["workers"][0]["weight_bytes_received"]

    assert bytes_sent_to_a_new_worker() == weights.nbytes
    assert bytes_sent_to_a_new_worker() == 0
    for file in files_in(tmp_path / "worker"):
        os.truncate(file, 1000)
    assert bytes_sent_to_a_new_worker() == weights.nbytes
    for file in files_in(tmp_path / "worker"):
        with file.open("r+b") as opened:
            opened.write(b"overwritten")
    assert bytes_sent_to_a_new_worker() == weights.nbytes


def test_a_worker_with_a_full_disk_and_little_memory_says_so_and_serves_on(cache, tmp_path):
    weights = weights_from(1)
    model = save_product(tmp_path / "model.onnx", weights)
    with Worker("--cache", tmp_path / "worker", "--memory", "4M") as worker:
        # A write past this limit fails as it would on a full disk.
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        flags = ["--workers", worker.address]
        # The plan fits, as long as the weight and its packed copy lie on the disk.
        large = save_product(tmp_path / "large.onnx", np.tile(weights, 6))
        with pytest.raises(Refused, match="disk cache, which is full"):
            run_troupe(large, {"x": X}, flags)
        assert_multiplies_by(weights, model, flags)


@pytest.mark.parametrize("where", ["", "--local 2"])
def test_a_model_runs_where_the_cache_cannot_be_written(where, cache, tmp_path):
    cache.write_text("a file, where a folder should be")
    weights = weights_from(1)
    assert_multiplies_by(weights, save_product(tmp_path / "model.onnx", weights), where.split())


def test_processes_share_a_cache_and_keep_it_within_its_bound(cache, tmp_path, monkeypatch):
    bound = 3 * weights_from(0).nbytes
    monkeypatch.setenv("TROUPE_CACHE_BYTES", str(bound))

    def run(turn):
        weights = weights_from(turn // 2)
        assert_multiplies_by(weights, save_product(tmp_path / f"{turn}.onnx", weights))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(12)))
    run(12)
    assert 0 < sum(file.stat().st_size for file in files_in(cache)) <= bound
