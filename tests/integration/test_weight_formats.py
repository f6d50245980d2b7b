"""Narrow weights keep their size, and decoders with ONNX Runtime's operators give its answers."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.python_support import assert_agree, run_onnxruntime, run_troupe, troupe
from tests.python_support.generation import generate
from tests.python_support.needs import lacks
from tools.fused_llama import Llama
from tools.published_models import Unavailable

WIDTH, WORDS = 256, 512
TABLE = np.random.default_rng(0).normal(0, 0.1, (WORDS, WIDTH)).astype(np.float16)
TOKENS = [3, 500, 41, 7, 7]


def tied_table(stored, computed):
    """Looks tokens up in a table, and multiplies them by its transpose."""
    nodes = [
        helper.make_node("Cast", ["stored"], ["table"], to=computed),
        helper.make_node("Gather", ["table", "ids"], ["x"]),
        helper.make_node("Transpose", ["table"], ["matrix"]),
        helper.make_node("MatMul", ["x", "matrix"], ["product"]),
        helper.make_node("Cast", ["product"], ["y"], to=TensorProto.FLOAT),
    ]
    if stored == computed:
        nodes[0] = helper.make_node("Identity", ["stored"], ["table"])
    table = numpy_helper.from_array(TABLE.astype(helper.tensor_dtype_to_np_dtype(stored)), "stored")
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["length"])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    return helper.make_model(helper.make_graph(nodes, "tied", [ids], [y], [table]))


def run_and_count(model, inputs, flags, folder):
    outputs = run_troupe(model, inputs, [*flags, "--report", folder / "report.json"])
    return outputs, json.loads((folder / "report.json").read_text())["workers"][0]


@pytest.mark.parametrize(
    ("stored", "computed", "flags", "bytes_each", "error"),
    [
        (TensorProto.FLOAT, TensorProto.FLOAT, "", 4, 1e-5),
        (TensorProto.FLOAT, TensorProto.FLOAT, "--weights bf16", 2, 5e-3),
        (TensorProto.FLOAT, TensorProto.FLOAT, "--weights int8", 34 / 32, 1e-2),
        (TensorProto.FLOAT, TensorProto.FLOAT, "--weights int8 --local 1", 34 / 32, 1e-2),
        (TensorProto.FLOAT16, TensorProto.FLOAT, "", 2, 1e-5),
        (TensorProto.FLOAT16, TensorProto.FLOAT16, "--local 1", 2, 2e-3),
        (TensorProto.FLOAT16, TensorProto.FLOAT16, "--weights int8", 34 / 32, 1e-2),
        (TensorProto.BFLOAT16, TensorProto.BFLOAT16, "", 2, 2e-2),
    ],
)
def test_a_tied_table_is_held_once_and_narrow(stored, computed, flags, bytes_each, error, tmp_path):
    model = tied_table(stored, computed)
    outputs, worker = run_and_count(model, {"ids": np.array(TOKENS)}, flags.split(), tmp_path)
    table = TABLE.astype(np.float32)
    assert_agree(outputs, [table[TOKENS] @ table.T], rtol=0, atol=error)
    assert worker["weight_bytes"] == TABLE.size * bytes_each
    assert worker["weight_bytes_received"] <= len(model.graph.initializer[0].raw_data)


def test_compression_needs_the_rewrites(tmp_path):
    onnx.save(tied_table(TensorProto.FLOAT, TensorProto.FLOAT), tmp_path / "model.onnx")
    done = troupe("plan", tmp_path / "model.onnx", "--weights", "int8", "--no-rewrites")
    assert done.returncode == 1
    assert "cannot be compressed without the rewrites" in done.stderr


@pytest.fixture(scope="module")
def tiny_llama():
    return Llama.random(width=WIDTH, heads=8, key_heads=2, layers=2, words=WORDS)


def assert_two_steps_agree(llama, path, dtype, tolerance, flags=()):
    inputs = llama.first_inputs(TOKENS, dtype)
    for _ in range(2):
        theirs = run_onnxruntime(path, inputs)
        assert_agree(run_troupe(path, inputs, flags), theirs, tolerance, tolerance)
        inputs = {
            "input_ids": theirs[0][:, -1:].argmax(axis=2),
            "attention_mask": np.ones((1, theirs[1].shape[2] + 1), np.int64),
            **{f"past_key_values.{name}": x for name, x in zip(llama.cache_names(), theirs[1:])},
        }


@pytest.mark.parametrize(
    ("dtype", "bits", "tolerance"),
    [
        (np.float32, None, 1e-4),
        (np.float16, None, 2e-2),
        (np.float32, 4, 1e-4),
        (np.float16, 4, 2e-2),
        (np.float32, 8, 1e-4),
    ],
)
def test_a_decoder_agrees_with_onnxruntime(tiny_llama, dtype, bits, tolerance, tmp_path):
    onnx.save(tiny_llama.to_onnx(dtype, bits), tmp_path / "model.onnx")
    flags = ["--local", 2, "--placement", "pipeline"] if bits == 4 else []
    assert_two_steps_agree(tiny_llama, tmp_path / "model.onnx", dtype, tolerance, flags)


@pytest.mark.parametrize(
    ("dtype", "bits", "level", "bytes_each"),
    [
        (np.float32, 4, 0, 21 / 32),
        (np.float32, 4, 4, 21 / 32),
        (np.float32, 8, 0, 37 / 32),
        (np.float16, None, 0, 2),
    ],
)
def test_a_decoder_keeps_its_size(tiny_llama, dtype, bits, level, bytes_each, tmp_path):
    onnx.save(tiny_llama.to_onnx(dtype, bits, level), tmp_path / "model.onnx")
    _, worker = generate_and_count(tmp_path / "model.onnx", 2)
    matrices = sum(array.size for array in tiny_llama.weights.values() if array.ndim == 2)
    rotations = tiny_llama.config["max_position_embeddings"] * tiny_llama.head_size
    unpacked = 5 * WIDTH + rotations + (WORDS * WIDTH if bits else 0)
    expected = matrices * bytes_each + unpacked * np.dtype(dtype).itemsize
    assert expected <= worker["weight_bytes"] < expected + 300


@pytest.mark.parametrize(("width", "head_bits"), [(256, 6.5625), (192, 8.5)])
def test_int4_takes_no_more_than_q4_0_and_stays_close(width, head_bits, tmp_path):
    """llama.cpp's Q4_0 has 4.5 bits, but for a head in Q6_K, or in Q8_0 where that does not fit."""
    llama = Llama.random(width, heads=width // 32, key_heads=2, layers=2, words=WORDS, inner=512)
    model, inputs = llama.to_onnx(), llama.first_inputs(TOKENS)
    exact, floats = run_and_count(model, inputs, [], tmp_path)
    rounded, worker = run_and_count(model, inputs, ["--weights=int4", "--local=1"], tmp_path)
    matrices = sum(array.size for array in llama.weights.values() if array.ndim == 2)
    others = floats["weight_bytes"] - 4 * matrices
    head = WORDS * width
    assert 8 * (worker["weight_bytes"] - others) <= 4.5 * (matrices - head) + head_bits * head
    # Each product is off by 8% of its size, and a token passes through a dozen.
    assert np.linalg.norm(rounded[0] - exact[0]) < 0.08 * 12**0.5 * np.linalg.norm(exact[0])


def generate_and_count(path, count):
    report = path.with_name("report.json")
    tokens = generate(path, TOKENS, count, "--no-speculation", "--report", report)
    return tokens, json.loads(report.read_text())["workers"][0]


@pytest.mark.parametrize("bits", [None, 4])
def test_generation_with_group_query_attention(tiny_llama, bits, tmp_path):
    model, path, tokens = tiny_llama.to_onnx(bits=bits), tmp_path / "model.onnx", list(TOKENS)
    # The model builder leaves the size of a head open.
    for port in [*model.graph.input[2:], *model.graph.output[1:]]:
        port.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(model, path)
    for _ in range(6):
        tokens.append(
            int(run_onnxruntime(path, tiny_llama.first_inputs(tokens))[0][0, -1].argmax())
        )
    assert TOKENS + generate_and_count(path, 6)[0] == tokens


def test_a_token_plans_no_layer_with_group_query_attention_again(tiny_llama, tmp_path):
    def inferences_for_ten_tokens(layers):
        llama = Llama({**tiny_llama.config, "num_hidden_layers": layers}, tiny_llama.weights)
        onnx.save(llama.to_onnx(), tmp_path / "model.onnx")
        few, more = (generate_and_count(tmp_path / "model.onnx", count)[1] for count in (5, 15))
        return more["inference_calls"] - few["inference_calls"]

    assert inferences_for_ten_tokens(2) == inferences_for_ten_tokens(1)


@pytest.mark.full
@pytest.mark.parametrize(
    ("dtype", "bits", "tolerance"),
    [
        (np.float32, None, 1e-3),
        (np.float32, 4, 1e-3),
        (np.float16, None, 0.2),
        (np.float16, 4, 0.2),
    ],
)
def test_a_trained_model_agrees_with_onnxruntime(dtype, bits, tolerance, tmp_path):
    try:
        llama = Llama.published()
    except Unavailable as reason:
        lacks("downloads", reason)
    onnx.save(llama.to_onnx(dtype, bits), tmp_path / "model.onnx")
    assert_two_steps_agree(llama, tmp_path / "model.onnx", dtype, tolerance)
