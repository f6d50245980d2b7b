"""A session keeps the model that it loaded, whatever is done to its files, or fails by name."""

import os
import shutil

import numpy as np
import onnx
import pytest
import troupe
from onnx import numpy_helper

from tests.python_support import Worker, assert_agree

ROWS, WIDTH = 200, 128
# Each weight is used in another way: as it lies, packed, folded, and as an input's default.
GRAPH = f"""<ir_version: 10, opset_import: ["" : 21]>
    g (int64[n] ids, float[n,{WIDTH}] x, float[{ROWS},{WIDTH}] default) => (float[n,{WIDTH}] y) {{
      rows = Gather (table, ids)
      more = Gather (default, ids)
      both = Sum (rows, more, x)
      product = MatMul (both, matrix)
      folded = Abs (small)
      bias = Gather (folded, ids)
      y = Add (product, bias)
    }}"""
INPUTS = {"ids": np.array([9, 3]), "x": np.ones((2, WIDTH), np.float32)}
# These break the promise of the name n, and so need a second plan.
UNEQUAL_INPUTS = INPUTS | {"x": np.ones((1, WIDTH), np.float32)}


class Saved:
    def __init__(self, folder, seed, external):
        random = np.random.default_rng(seed)
        heights = {"table": ROWS, "default": ROWS, "matrix": WIDTH, "small": 10}
        weights = {
            name: random.standard_normal((height, WIDTH), np.float32)
            for name, height in heights.items()
        }
        model = onnx.parser.parse_model(GRAPH)
        model.graph.initializer.extend(map(numpy_helper.from_array, weights.values(), weights))
        folder.mkdir()
        self.path = folder / "m.onnx"
        self.file = folder / "m.data" if external else self.path
        onnx.save(model, self.path, save_as_external_data=external, location="m.data")
        table, default, matrix, small = weights.values()
        ids = INPUTS["ids"]
        self.answer = [(table[ids] + default[ids] + 1) @ matrix + abs(small[ids])]


def edit_under_the_old_time(new, old):
    status = old.stat()
    np.memmap(old, mode="r+")[:] = np.fromfile(new, np.uint8)
    os.utime(old, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "copy": shutil.copyfile,
    "truncate": lambda new, old: os.truncate(old, 0),
    "edit": edit_under_the_old_time,
}


@pytest.fixture(params=[False, True], ids=["whole", "external"])
def models(request, tmp_path):
    return [Saved(tmp_path / str(seed), seed, request.param) for seed in (0, 1)]


def assert_answers(session, saved, inputs=INPUTS):
    assert_agree(session.run(None, inputs), saved.answer, rtol=1e-4, atol=1e-4)


def assert_names_the_file(session, saved, inputs=INPUTS):
    with pytest.raises(troupe.Error, match=f"{saved.file} has changed since the model was loaded"):
        session.run(None, inputs)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("where", [{}, {"local": 1}], ids=str)
def test_a_session_answers_as_before_and_makes_no_new_plan_of_a_mixture(where, change, models):
    old, new = models
    with troupe.InferenceSession(old.path, **where) as session:
        CHANGES[change](new.file, old.file)
        assert_answers(session, old)
        assert_names_the_file(session, old, UNEQUAL_INPUTS)
        assert_answers(session, old)


@pytest.mark.parametrize("change", CHANGES)
def test_workers_are_not_sent_the_weights_of_a_changed_file(change, models, tmp_path):
    old, new = models
    with troupe.InferenceSession(old.path, local=2, cache=tmp_path / "cache") as session:
        CHANGES[change](new.file, old.file)
        assert_names_the_file(session, old)


@pytest.mark.parametrize("renames", [False, True])
def test_recovery_keeps_a_replaced_model_and_refuses_an_overwritten_one(renames, models, tmp_path):
    old, new = models
    flags = ["--threads", 1, "--cache"]
    with Worker(*flags, tmp_path / "a") as first, Worker(*flags, tmp_path / "b") as second:
        workers = [first.address, second.address]
        with troupe.InferenceSession(old.path, workers=workers, placement="pipeline") as session:
            assert_answers(session, old)
            (os.rename if renames else shutil.copyfile)(new.file, old.file)
            second.kill()
            (assert_answers if renames else assert_names_the_file)(session, old)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("where", [{}, {"local": 1}], ids=str)
def test_a_session_outlasts_the_ruin_of_its_cache(where, change, tmp_path):
    saved = Saved(tmp_path / "model", 0, external=False)
    with troupe.InferenceSession(saved.path, cache=tmp_path / "cache", **where) as session:
        entries = list((tmp_path / "cache").rglob("*.derived*"))
        assert entries
        for entry in (tmp_path / "cache").glob("*/*"):
            (tmp_path / "noise").write_bytes(b"\x7f" * entry.stat().st_size)
            CHANGES[change](tmp_path / "noise", entry)
        assert_answers(session, saved)
        assert_answers(session, saved, UNEQUAL_INPUTS)
