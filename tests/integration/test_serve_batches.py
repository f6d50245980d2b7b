"""Concurrent requests to /infer share a run, where that changes nothing for any of them."""

import contextlib

import numpy as np
import onnx
import pytest

from tests.python_support import TEST_DATA, Worker
from tests.python_support.server import INFER, Server, answer_on

CLIENTS = 12
# With one worker, two start at once, and one more may find nobody left to take along.
MOST_ALONE = 3
DATATYPES = {"float32": "FP32", "int64": "INT64"}


def write_model(folder, body, output="float[n, 8]"):
    text = f"""<ir_version: 10, opset_import: ["" : 21]>
        rows (float[n, 8] x, int64[n] ids) => ({output} y) {{
          looked_up = Gather (table, ids)
          h = MatMul (x, weights)
          sum = Add (h, looked_up)
          {body}
        }}"""
    model = onnx.parser.parse_model(text)
    random = np.random.default_rng(0)
    for name in ("table", "weights"):
        matrix = random.standard_normal((8, 8), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def request_of(**arrays):
    def entry(name, array):
        about = {"name": name, "datatype": DATATYPES[array.dtype.name], "shape": array.shape}
        return about | {"data": array.tolist()}

    return {"inputs": [entry(*named) for named in arrays.items()]}


def small_requests():
    random = np.random.default_rng(1)
    return [
        request_of(
            x=random.standard_normal((rows, 8), np.float32), ids=random.integers(8, size=rows)
        )
        for rows in random.integers(1, 5, CLIENTS)
    ]


@contextlib.contextmanager
def piled_up(model, requests):
    """A server that took these while its worker stood still, and the answer of each."""
    flags = [f"--concurrency={len(requests)}"]
    with Worker() as worker, Server(model, "--workers", worker.address, *flags) as server:
        server.ask(INFER, requests[0])
        with worker.frozen():
            begun = [server.begin(INFER, request) for request in requests]
            server.wait_for_load(len(requests), 0)
        yield server, [answer_on(connection) for connection in begun]


def batched_requests(model, requests):
    with piled_up(model, requests) as (server, answers):
        for request, answer in zip(requests, answers):
            assert (answer.status, answer.body) == (200, server.ask(INFER, request).body)
        return server.metric("troupe_batched_requests_total")


@pytest.mark.parametrize(
    ("body", "output"),
    [
        ("y = Softmax (sum)", "float[n, 8]"),
        ("y = ArgMax <axis = 1, keepdims = 0> (sum)", "int64[n]"),
        ("one = Constant <value_int = 1> ()  y = CumSum (sum, one)", "float[n, 8]"),
    ],
)
def test_independent_rows_share_a_run(tmp_path, body, output):
    model = write_model(tmp_path, body, output)
    assert batched_requests(model, small_requests()) >= CLIENTS - MOST_ALONE


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax <axis = 0> (sum)",
        "zero = Constant <value_int = 0> ()  y = CumSum (sum, zero)",
        "mean = ReduceMean (sum)  y = Sub (sum, mean)",
        "q, scale, zero = DynamicQuantizeLinear (sum)  y = DequantizeLinear (q, scale, zero)",
        "n = Shape <end = 1> (sum)  count = Cast <to = 1> (n)  y = Div (sum, count)",
        "y = Trilu (sum)",
        "t = Transpose (sum)  s = MatMul (sum, t)  p = Softmax (s)  y = MatMul (p, sum)",
    ],
)
def test_rows_that_affect_each_other_never_do(tmp_path, body):
    assert batched_requests(write_model(tmp_path, body), small_requests()) == 0


@pytest.mark.parametrize("export", ["bert_legacy", "bert_dynamo"])
def test_a_transformer_batches_those_of_one_length(export):
    model = TEST_DATA / "models" / export / "model.onnx"
    names = [port.name for port in onnx.load(model).graph.input]
    random = np.random.default_rng(2)
    requests = [
        request_of(**{name: random.integers(2, size=(rows, length)) for name in names})
        for length in (5, 40)
        for rows in (1, 1, 2, 1, 3)
    ]
    assert batched_requests(model, requests) >= len(requests) - 2 * MOST_ALONE


def test_a_request_that_fails_fails_alone(tmp_path):
    requests = small_requests()
    requests[-1]["inputs"][1]["data"][0] = 99
    with piled_up(write_model(tmp_path, "y = Relu (sum)"), requests) as (_, answers):
        assert [answer.status for answer in answers] == [200] * (CLIENTS - 1) + [400]
