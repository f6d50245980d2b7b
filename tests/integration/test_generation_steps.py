"""Decoders that share steps and pages, and those that keep their loop."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from tests.python_support import TEST_DATA, Worker, succeed, troupe
from tests.python_support.attention_forms import (
    LOOPED,
    PAGED,
    POSITIONS,
    SLIDING_CACHE,
    write_decoder,
)
from tests.python_support.generation import (
    exported_decoder,
    generate,
    generate_command,
    stalled_troupe,
)
from tests.python_support.server import Server
from tests.python_support.small_decoders import greedy_afresh, random_prompt
from tests.python_support.traces import Trace
from tools.fused_llama import Llama

DECODERS = ["gpt2_legacy", "gpt2_dynamo", "llama_legacy", "llama_dynamo"]
LLAMA, PROMPT, GREEDY = exported_decoder(TEST_DATA / "models/llama_legacy")


def generation_plan(model, *flags):
    return json.loads(succeed("plan", model, "--json", *flags).stdout)["generation"]


def other_prompts(count):
    random = np.random.default_rng(0)
    prompts = (random.integers(256, size=random.integers(1, 200)) for _ in range(count))
    return [word for ids in prompts for word in ("--prompt-ids", ",".join(map(str, ids)))]


def lines_of(text):
    return [[int(word) for word in line.split()] for line in text.splitlines()]


@pytest.mark.parametrize("placement", [None, "pipeline", "tensor"])
@pytest.mark.parametrize("name", DECODERS)
def test_gives_the_same_ids_among_fifteen_others(name, placement, tmp_path):
    model, prompt, greedy = exported_decoder(TEST_DATA / "models" / name)
    command = [*generate_command(model, prompt, len(greedy)), *other_prompts(15)]
    command += ["--local", 2, "--placement", placement] if placement else []
    together = lines_of(succeed(*command, "--report", tmp_path / "report.json").stdout)
    assert together[0] == greedy
    assert together == lines_of(succeed(*command, "--streams", 1, "--no-speculation").stdout)
    assert json.loads((tmp_path / "report.json").read_text())["launcher"]["pages_in_use"] == 0


@pytest.mark.parametrize("placement", ["pipeline", "tensor"])
@pytest.mark.parametrize("name", DECODERS)
def test_all_sixteen_go_on_when_a_worker_is_killed(name, placement):
    model, prompt, greedy = exported_decoder(TEST_DATA / "models" / name)
    command = [*generate_command(model, prompt, 56), *other_prompts(15), "--no-speculation"]
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker("--threads", 1)) for _ in range(3)]
        where = ["--workers", ",".join(each.address for each in workers), "--placement", placement]
        with stalled_troupe(*command, *where) as (process, output):
            workers[1].kill()
            lines = lines_of(output.read())
            assert "planning again" in process.stderr.read()
    assert lines[0][: len(greedy)] == greedy
    assert lines == lines_of(succeed(*command).stdout)


@pytest.mark.parametrize("form", PAGED)
def test_every_form_of_cached_attention_runs_in_steps(form, tmp_path):
    model, prompt = write_decoder(tmp_path, PAGED[form]), random_prompt(280)
    assert generation_plan(model)["engine"] == "steps"
    want = greedy_afresh(model, prompt, 12)
    assert generate(model, prompt, 12) == want
    assert generate(model, prompt, 12, "--local", 2, "--placement", "tensor") == want


@pytest.mark.parametrize("flags", [[], ["--no-rewrites"]], ids=str)
def test_a_sliding_cache_gives_what_its_window_does(flags, tmp_path):
    model, prompt = write_decoder(tmp_path / "sliding", SLIDING_CACHE), random_prompt(50)
    windowed = write_decoder(tmp_path, PAGED["GroupQueryAttention, with a window"])
    assert generation_plan(model, *flags)["engine"] == ("loop" if flags else "steps")
    assert generate(model, prompt, 24, *flags) == greedy_afresh(windowed, prompt, 24)


@pytest.mark.parametrize("reason", LOOPED)
def test_any_other_decoder_keeps_its_loop_and_the_plan_says_why(reason, tmp_path):
    model, prompt = write_decoder(tmp_path, LOOPED[reason]), random_prompt(30)
    assert (
        reason in succeed("plan", model).stdout.partition("generates as a loop")[2].splitlines()[0]
    )
    assert generate(model, prompt, 12) == greedy_afresh(model, prompt, 12)
    for flags in (["--kv-cache", "int8"], ["--draft", LLAMA]):
        done = troupe(*generate_command(model, prompt, 1), *flags)
        assert (done.returncode, reason in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("positions", POSITIONS)
def test_positions_may_be_found_in_several_ways(positions, tmp_path):
    model, prompt = write_decoder(tmp_path, PAGED["decomposed"], positions), random_prompt(280)
    plan = generation_plan(model, "--generate")
    assert plan["engine"] == "steps", plan
    assert generate(model, prompt, 12) == greedy_afresh(model, prompt, 12)


@pytest.mark.parametrize(
    ("written", "flags", "pages"),
    [
        ({}, [], "float32"),
        ({}, ["--weights", "int8"], "float16"),
        ({}, ["--kv-cache", "int8"], "int8"),
        ({"dtype": np.float16}, [], "float16"),
        ({"bits": 4}, [], "float16"),
        ({"bits": 4, "accuracy_level": 4}, ["--kv-cache", "f32"], "float32"),
    ],
    ids=str,
)
def test_pages_are_as_narrow_as_the_weights(written, flags, pages, tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(
        Llama.random(64, heads=4, key_heads=2, layers=2, words=256, inner=160).to_onnx(**written),
        model,
    )
    assert f"pages of {pages}," in generation_plan(model, *flags)["description"]
    command = [*generate_command(model, PROMPT, 40), *other_prompts(5), "--temperature", 9, *flags]
    assert succeed(*command).stdout == succeed(*command, "--streams", 1, "--threads", 1).stdout


def test_one_sequences_nan_fails_only_that_sequence(tmp_path):
    llama = Llama.random(64, heads=4, key_heads=2, layers=2, words=256)
    model = llama.to_onnx()
    table = np.array(llama.weights["model.embed_tokens.weight"])
    table[13] = np.nan
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "spoilt"))
    next(node for node in model.graph.node if "input_ids" in node.input).input[0] = "spoilt"
    onnx.save(model, tmp_path / "model.onnx")

    with Server(tmp_path / "model.onnx") as server, ThreadPoolExecutor(8) as threads:

        def answer(first):
            request = {"input_ids": [first, 2, 3], "max_tokens": 200}
            return server.ask("/v2/models/m/generate", request).json

        alone = answer(1)
        answers = list(threads.map(answer, [1, 13] * 4))
    assert len(alone["output_ids"]) == 200
    assert answers[::2] == [alone] * 4
    assert all("hold NaN" in failure["error"] for failure in answers[1::2])


def test_a_step_that_fails_ends_its_sequences_and_the_next_ones_run(tmp_path):
    model = onnx.load(write_decoder(tmp_path, PAGED["decomposed"]))
    table = next(each for each in model.graph.initializer if each.name == "embedding")
    # The last id has a logit, and no row to look up.
    table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table)[:-1], table.name))
    onnx.save(model, tmp_path / "model.onnx")
    with Server(tmp_path, "--local", 2, "--placement", "pipeline") as server:
        good, bad, again = (
            server.ask("/v2/models/m/generate", {"input_ids": [1] * 200 + [last], "max_tokens": 1})
            for last in (2, 63, 2)
        )
    assert "index 63 is out of range" in bad.json["error"]
    assert (good.status, again.json) == (200, good.json)


def test_speculation_changes_no_token():
    model, prompt, _ = exported_decoder(TEST_DATA / "models/gpt2_legacy")
    plain = generate(model, prompt, 200, "--no-speculation")
    assert generate(model, prompt, 200) == plain
    assert generate(model, prompt, 200, "--draft", LLAMA, "--local", 2) == plain


def test_the_default_context_is_the_models_own_as_far_as_memory_allows(tmp_path):
    (tmp_path / "model.onnx").symlink_to(LLAMA)
    (tmp_path / "config.json").write_text('{"max_position_embeddings": 1048576}')
    contexts = []
    for memory in ("4G", "256M"):
        with Worker("--memory", memory) as worker:
            plan = generation_plan(tmp_path, "--generate", "--workers", worker.address)
            with Server(tmp_path, "--workers", worker.address) as server:
                announced = server.process.stdout.readline().decode()
                assert f"a context of {plan['context']} tokens" in announced
        contexts.append(plan["context"])
    assert contexts[0] == 1048576 > contexts[1] > 50_000


def test_a_model_that_is_run_once_cannot_keep_state(tmp_path):
    (
        tmp_path / "model.onnxtxt"
    ).write_text("""<ir_version: 10, opset_import: ["" : 21, "troupe" : 1]>
        paged (int32[4] table, float[1,1,2] x) => (y) {
          y = troupe.PagedAttention <scale = 1.0> (table, x, x, x)
        }""")
    done = troupe("run", tmp_path / "model.onnxtxt", "-i", "table=[1,0,1,0]", "-i", "x=[[[1,2]]]")
    assert (done.returncode, "keeps state" in done.stderr) == (1, True), done.stderr


def test_steps_are_traced_as_any_request_is(tmp_path):
    where = ["--local", 2, "--placement", "pipeline", "--trace", tmp_path / "trace.json"]
    generate(LLAMA, [7] * 1000, 2, *where)
    trace = Trace(tmp_path / "trace.json")
    assert len(trace.where(cat="request", name="step")) > 4
    assert len({event["pid"] for event in trace.where(name="troupe.PagedAttention")}) == 2
