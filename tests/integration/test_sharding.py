"""The placement `tensor` gives the same values, and each worker only its share."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.python_support import (
    TEST_DATA,
    Refused,
    Worker,
    assert_agree,
    assert_case_passes,
    find_cases,
    run_onnxruntime,
    run_troupe,
)
from tests.python_support.generation import (
    exported_decoder,
    generate,
    generate_command,
    stalled_troupe,
)
from tools.fused_llama import Llama

MEBIBYTE = 1 << 20
MODELS = find_cases(TEST_DATA / "models")
DECODERS = [case for case in MODELS if (case / "generation.json").exists()]


def sharded(workers):
    return ["--local", workers, "--threads", 1, "--placement", "tensor"]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / np.float32(
        shape[0] ** 0.5
    )


def model_of(graph, **weights):
    imports = '"" : 23, "com.microsoft" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {graph}")
    for name, weight in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


def counted(report, field):
    return [worker[field] for worker in json.loads(report.read_text())["workers"]]


@pytest.mark.parametrize(
    "case", MODELS + find_cases(TEST_DATA / "cases"), ids=lambda path: path.name
)
def test_values_are_the_same(case):
    assert_case_passes(case, sharded(2))


@pytest.mark.parametrize("case", MODELS, ids=lambda path: path.name)
def test_every_worker_works_though_there_are_more_than_heads(case, tmp_path):
    assert_case_passes(case, [*sharded(5), "--report", tmp_path / "report.json"])
    assert min(counted(tmp_path / "report.json", "kernels_run")) > 0


@pytest.mark.parametrize("workers", [2, 3, 5])
@pytest.mark.parametrize("case", DECODERS, ids=lambda path: path.name)
def test_generation(case, workers):
    model, prompt, want = exported_decoder(case)
    assert generate(model, prompt, len(want), *sharded(workers)) == want


@pytest.mark.parametrize("case", DECODERS, ids=lambda path: path.name)
def test_generation_goes_on_when_a_worker_is_killed_half_way(case, tmp_path):
    model, prompt, want = exported_decoder(case)
    with workers_with([256] * 3, tmp_path) as (workers, addresses):
        flags = ["--workers", addresses, "--placement", "tensor"]
        with stalled_troupe(*generate_command(model, prompt, len(want)), *flags) as (
            process,
            output,
        ):
            workers[DECODERS.index(case) % 3].kill()
            assert [int(word) for word in output.read().split()] == want
            assert "planning again" in process.stderr.read()
            assert process.wait() == 0


# Compression changes these random models' later tokens, in one process too.
@pytest.mark.parametrize("weights", ["bf16", "int8"])
@pytest.mark.parametrize("case", DECODERS, ids=lambda path: path.name)
def test_generation_with_compressed_weights(case, weights):
    model, prompt, want = exported_decoder(case)
    assert generate(model, prompt, 8, "--weights", weights, *sharded(2)) == want[:8]


@pytest.mark.parametrize("weights", ["bf16", "int8", "int4"])
def test_slices_are_compressed_as_the_whole_is(weights):
    llama = Llama.random(width=256, heads=8, key_heads=2, layers=2, words=512)
    model, inputs, flags = llama.to_onnx(), llama.first_inputs([3, 500]), ["--weights", weights]
    got = run_troupe(model, inputs, [*flags, *sharded(2)])
    assert_agree(got, run_troupe(model, inputs, flags), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("key_heads", "dtype", "bits", "tolerance"),
    [
        (2, np.float32, None, 1e-4),
        (1, np.float32, None, 1e-4),
        (4, np.float32, 4, 1e-4),
        (2, np.float32, 8, 1e-4),
        (2, np.float16, None, 2e-2),
    ],
)
def test_onnxruntimes_operators(key_heads, dtype, bits, tolerance, tmp_path):
    llama = Llama.random(width=256, heads=8, key_heads=key_heads, layers=2, words=512)
    path, report, tokens = tmp_path / "model.onnx", tmp_path / "report.json", [3, 500, 41]
    onnx.save(llama.to_onnx(dtype, bits), path)
    inputs = llama.first_inputs(tokens, dtype)
    got = run_troupe(path, inputs, [*sharded(2), "--report", report])
    assert_agree(got, run_onnxruntime(path, inputs), tolerance, tolerance)
    assert min(counted(report, "weight_bytes")) > 0.9 * max(counted(report, "weight_bytes"))
    assert generate(path, tokens, 8, *sharded(3)) == generate(path, tokens, 8)


def test_a_layer_costs_two_exchanges_and_the_cache_stays_where_it_is(tmp_path):
    layers, hidden_bytes, logit_bytes = 4, 32 * 4, 256 * 4
    reports = {tokens: tmp_path / f"{tokens}.json" for tokens in (100, 200)}
    model, prompt, _ = exported_decoder(TEST_DATA / "models/llama_legacy")
    for tokens, report in reports.items():
        generate(model, prompt, tokens, *sharded(2), "--no-speculation", "--report", report)

    def each_token(field):
        return (max(counted(reports[200], field)) - max(counted(reports[100], field))) / 100

    # Besides the layers: the embedding, the logits, and the step itself.
    assert each_token("messages_sent") <= 2 * layers + 8
    assert each_token("tensor_bytes_sent") <= (2 * layers + 1) * hidden_bytes + logit_bytes


PROGRAMS = {
    "loop that carries a product": model_of(
        """(float[n,64] x) => (float[n,64] y) {
            trips = Constant <value_int = 5> ()
            y = Loop (trips, , x) <body = b (int64 i, bool go, float[n,64] h)
                                    => (bool on, float[n,64] next) {
                on = Identity (go)
                next = MatMul (h, w)
            }>
        }""",
        w=normal(64, 64),
    ),
    "branches that return pieces": model_of(
        """(float[n,64] x) => (float[n,64] y) {
            total = ReduceSum <keepdims = 0> (x)
            zero = Constant <value_float = 0.0> ()
            positive = Greater (total, zero)
            h = If (positive) <
                then_branch = t () => (float[n,96] a) { a = MatMul (x, u) },
                else_branch = e () => (float[n,96] b) { p = MatMul (x, v)  b = Tanh (p) }>
            y = MatMul (h, w)
        }""",
        u=normal(64, 96),
        v=-normal(64, 96),
        w=normal(96, 64),
    ),
    "attention with one key head": model_of(
        """(float[n,64] x) => (float[1,n,64] y) {
            rows = Unsqueeze (x, first)
            q = MatMul (rows, u)
            k = MatMul (rows, v)
            a = Attention <q_num_heads = 4, kv_num_heads = 1, is_causal = 1> (q, k, k)
            y = MatMul (a, u)
        }""",
        first=np.array([0]),
        u=normal(64, 64),
        v=normal(64, 16),
    ),
    "attention with groups of heads": model_of(
        """(float[n,64] x) => (float[1,n,64] y) {
            rows = Unsqueeze (x, first)
            q = MatMul (rows, u)
            k = MatMul (rows, v)
            a = Attention <q_num_heads = 8, kv_num_heads = 4, is_causal = 1> (q, k, k)
            y = MatMul (a, u)
        }""",
        first=np.array([0]),
        u=normal(64, 64),
        v=normal(64, 32),
    ),
    "tall product": model_of(
        "(float[n,64] x) => (float[n,5] y) { y = Gemm <alpha = 0.5, transB = 1> (x, w, b) }",
        w=normal(5, 64),
        b=normal(5),
    ),
    "a stack of matrices": model_of(
        """(float[n,64] x) => (float[2,n,7] y) {
            h = MatMul (x, u)
            y = MatMul (h, w)
        }""",
        u=normal(2, 64, 30) / 8,
        w=normal(2, 30, 7),
    ),
    "rotation from tables": model_of(
        """(float[n,64] x) => (float[1,n,64] y) {
            rows = Unsqueeze (x, first)
            q = MatMul (rows, u)
            turned = com.microsoft.RotaryEmbedding (q, first, cosines, sines)
            y = MatMul (turned, u)
        }""",
        first=np.array([0]),
        u=normal(64, 64),
        cosines=np.cos(normal(5, 8)),
        sines=np.sin(normal(5, 8)),
    ),
    "weights behind recipes": model_of(
        """(float[n,64] x) => (float[n,50] y) {
            wide = Cast <to = 1> (w)
            scaled = Mul (wide, s)
            turned = Transpose (scaled)
            y = MatMul (x, turned)
        }""",
        w=normal(50, 64).astype(np.float16),
        s=normal(50, 1),
    ),
}


@pytest.mark.parametrize("flags", [[], ["--no-rewrites"]], ids=["packed", "plain"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, flags, tmp_path):
    inputs = {"x": normal(3, 64)}
    flags = [*flags, *sharded(3), "--report", tmp_path / "report.json"]
    got = run_troupe(PROGRAMS[name], inputs, flags)
    assert_agree(got, run_onnxruntime(PROGRAMS[name], inputs), rtol=1e-4, atol=1e-5)
    assert min(counted(tmp_path / "report.json", "weight_bytes")) > 0


def test_a_divided_table_takes_the_indices_that_a_whole_one_takes():
    table = normal(1000, 16)
    model = model_of("(int64[n] i) => (float[n,16] y) { y = Gather (table, i) }", table=table)
    indices = np.array([0, 999, -1, -1000, 500, 333])
    assert np.array_equal(run_troupe(model, {"i": indices}, sharded(3))[0], table[indices])
    with pytest.raises(Refused, match="index 1000 is out of range for an axis of size 1000"):
        run_troupe(model, {"i": np.array([1000])}, sharded(3))


@contextlib.contextmanager
def workers_with(mebibytes, folder):
    """Each has a cache of its own, so each is sent all that it holds."""
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(
                Worker("--threads", 1, "--memory", f"{size}M", "--cache", folder / str(i))
            )
            for i, size in enumerate(mebibytes)
        ]
        yield workers, ",".join(worker.address for worker in workers)


def test_measuring_links_leaves_no_shared_memory_taken(tmp_path):
    model = model_of("(float[2,8] x) => (float[2,8] y) { y = MatMul (x, w) }", w=normal(8, 8))
    with workers_with([128] * 4, tmp_path) as (workers, addresses):
        run_troupe(model, {"x": normal(2, 8)}, ["--workers", addresses, "--placement", "tensor"])
        for worker in workers:
            status = Path(f"/proc/{worker.process.pid}/status").read_text()
            assert int(re.search(r"RssShmem:\s*(\d+) kB", status)[1]) < 1024


@pytest.mark.parametrize(("placement", "transposed"), [("tensor", 0), ("auto", 1)])
def test_a_weight_that_is_larger_than_any_worker(placement, transposed, tmp_path):
    weight = normal(2048, 20480)
    x = normal(2, 2048)
    model = model_of(
        f"(float[2,2048] x) => (float[2,20480] y) {{ y = Gemm <transB = {transposed}> (x, w) }}",
        w=weight.T if transposed else weight,
    )
    report = tmp_path / "report.json"
    limits = [128, 128, 80]
    with workers_with(limits, tmp_path) as (_, addresses):
        flags = ["--workers", addresses, "--placement", placement, "--report", report]
        assert_agree(run_troupe(model, {"x": x}, flags), [x @ weight], rtol=1e-4, atol=1e-4)

    held = counted(report, "weight_bytes")
    assert sum(held) == weight.nbytes > max(limits) * MEBIBYTE
    assert counted(report, "weight_bytes_received") == held
    assert 0 < held[2] <= 43 * MEBIBYTE
    for peak, limit in zip(counted(report, "peak_rss_bytes"), limits):
        assert peak < limit * MEBIBYTE
    assert json.loads(report.read_text())["launcher"]["peak_rss_bytes"] < weight.nbytes * 0.75
