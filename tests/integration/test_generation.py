"""troupe generate, on the exported decoders and on others made from them."""

import contextlib
import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.python_support import (
    TEST_DATA,
    Worker,
    assert_agree,
    run_onnxruntime,
    run_troupe,
    troupe,
)
from tests.python_support.downloads import exported_smollm
from tests.python_support.generation import (
    exported_decoder,
    generate,
    generate_command,
    stalled_troupe,
)
from tests.python_support.processes import wait_until_idle

DECODERS = ["gpt2_legacy", "gpt2_dynamo", "llama_legacy", "llama_dynamo"]
PIPELINE = ["--local", 3, "--placement", "pipeline"]
PLACES = {
    "one process": [],
    "pipeline": PIPELINE,
    "random": ["--local", 3, "--placement", "random:1"],
}
everywhere = pytest.mark.parametrize("where", PLACES.values(), ids=PLACES)


def decoder(name):
    return exported_decoder(TEST_DATA / "models" / name)


LLAMA, PROMPT, GREEDY = decoder("llama_legacy")


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@everywhere
@pytest.mark.parametrize("name", DECODERS)
def test_gives_the_ids_that_pytorch_gave(name, where):
    model, prompt, greedy = decoder(name)
    assert generate(model, prompt, len(greedy), *where) == greedy


def test_needs_no_rewrite():
    assert generate(LLAMA, PROMPT, len(GREEDY), "--no-rewrites") == GREEDY


@pytest.mark.parametrize("length", [1, 256, 257, 600])
def test_a_prompt_may_be_fed_in_pieces(length):
    prompt = np.random.default_rng(0).integers(256, size=length).tolist()
    tokens = generate(LLAMA, prompt, 8, *PIPELINE)
    ids = np.array([prompt + tokens[:-1]])
    inputs = {
        port.name: np.zeros((1, 2, 0, 8), np.float32) for port in onnx.load(LLAMA).graph.input
    }
    inputs |= {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    logits = run_onnxruntime(LLAMA, inputs | {"position_ids": np.arange(ids.size)[None]})[0]
    assert tokens == logits[0, length - 1 :].argmax(-1).tolist()


def test_a_prompt_is_fed_whole_to_a_decoder_that_fails_on_a_second_piece(tmp_path):
    model = onnx.load(LLAMA)
    rename(model.graph.node, {"attention_mask": "stretched"})
    with_nodes(
        model.graph,
        """no_ones = Sub (input_ids, input_ids)
        stretched = Add (attention_mask, no_ones)""",
    )
    prompt = np.random.default_rng(0).integers(256, size=300).tolist()
    assert generate(saved(model, tmp_path), prompt, 8) == generate(LLAMA, prompt, 8)


@pytest.mark.parametrize("tokens", [16, 250])
@pytest.mark.parametrize("name", DECODERS)
def test_a_token_sends_about_a_hidden_state_in_any_context(name, tokens, tmp_path):
    report = tmp_path / "report.json"
    generate(decoder(name)[0], [1], tokens, *PIPELINE, "--no-speculation", "--report", report)
    workers = json.loads(report.read_text())["workers"]
    sent = sum(worker["tensor_bytes_sent"] for worker in workers)
    # A cut inside a layer is crossed by the residual too. The mask alone would be 1,000 bytes.
    hidden_state, rotary_angles, cuts = 32 * 4, 2 * 8 * 4, 2
    assert hidden_state <= sent / tokens / cuts <= 3 * hidden_state + rotary_angles
    # Lengths are data, so all steps share one plan.
    assert 0 < 10 * workers[1]["inference_calls"] <= workers[1]["kernels_run"]


def test_each_prompt_gets_a_line():
    more = ["--prompt-ids", ",".join(map(str, PROMPT + GREEDY[:8]))] * 2
    done = troupe(*generate_command(LLAMA, PROMPT, 8), *more, "--streams", 2, *PIPELINE)
    lines = [[int(word) for word in line.split()] for line in done.stdout.splitlines()]
    assert lines == [GREEDY[:8], GREEDY[8:16], GREEDY[8:16]], done.stderr


def test_sampling_depends_on_the_seed_and_position_alone():
    def sampled(seed, prompt=PROMPT, count=16, where=()):
        flags = ["--temperature", 1.5, "--top-k", 50, "--top-p", 0.95, "--seed", seed]
        return generate(LLAMA, prompt, count, *flags, *where)

    tokens = sampled(1)
    assert tokens not in (GREEDY[:16], sampled(2))
    assert sampled(1, where=PIPELINE) == tokens
    assert sampled(1, PROMPT + tokens[:8], 8) == tokens[8:]
    assert generate(LLAMA, PROMPT, 16, "--temperature", 9, "--top-k", 1) == GREEDY[:16]


@pytest.mark.parametrize(
    "configs,flags,count",
    [
        ({}, ["--stop-ids", f"{GREEDY[9]},{GREEDY[4]}"], 5),
        ({}, ["--stop-ids", GREEDY[0]], 1),
        ({"onnx/config.json": GREEDY[2]}, [], 3),
        ({"config.json": GREEDY[2], "generation_config.json": [999, GREEDY[6]]}, [], 7),
        ({"config.json": GREEDY[2], "generation_config.json": None}, [], 3),
        ({"config.json": GREEDY[2]}, ["--stop-ids", ""], 12),
    ],
)
def test_ends_with_a_stop_id(configs, flags, count, tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").symlink_to(LLAMA)
    for name, ids in configs.items():
        (tmp_path / name).write_text(json.dumps({"eos_token_id": ids}))
    assert generate(tmp_path / "onnx/model.onnx", PROMPT, 12, *flags) == GREEDY[:count]


@pytest.mark.parametrize(
    "files",
    [
        {"onnx/genai_config.json": '{"model": {"eos_token_id": [999, END]}}'},
        {
            "genai_config.json": '{"model": {"eos_token_id": END}}',
            "config.json": '{"eos_token_id": 0}',
        },
        {"config.json": '{"eos_token_id": null, "text_config": {"eos_token_id": END}}'},
        {"config.json": '{"eos_token_id": END, "text_config": {"eos_token_id": 0}}'},
        {"config.json": '\ufeff{\r\n"eos_token_id": END, "text_config": null\r\n}\r\n'},
        {"config.json": r'{"a": "\"NaN\\", "b": [Infinity, -Infinity, NaN], "eos_token_id": END}'},
        {"config.json": '{"max_position_embeddings": Infinity, "eos_token_id": END}'},
    ],
    ids=str,
)
def test_finds_the_end_ids_in_any_config(files, tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").symlink_to(LLAMA)
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("END", str(GREEDY[2])), "utf-8")
    assert generate(tmp_path / "onnx/model.onnx", PROMPT, 12) == GREEDY[:3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"eos_token_id": 2,}', "not JSON: parse error at line 2"),
        (b"[]", "not a JSON object"),
        ("{}".encode("utf-16"), "UTF-16"),
        (b'{"eos_token_id": "2"}', "eos_token_id is not an id"),
        (b'{"n_positions": "9"}', "n_positions is not a number"),
    ],
)
def test_says_what_is_wrong_with_a_config(content, cause, tmp_path):
    (tmp_path / "model.onnx").symlink_to(LLAMA)
    (tmp_path / "config.json").write_bytes(content)
    done = troupe(*generate_command(tmp_path / "model.onnx", PROMPT, 1))
    assert (done.returncode, "config.json" in done.stderr, cause in done.stderr) == (1, True, True)


@pytest.mark.parametrize(
    "model,prompt,flags,status,message",
    [
        (LLAMA, [1, 256], [], 1, "id 256 is outside the vocabulary of 256 ids"),
        (LLAMA, [1, -1], [], 1, "id -1 is negative"),
        (LLAMA, [""], [], 1, "the prompt is empty"),
        (LLAMA, ["1x"], [], 2, "is not a token id"),
        (LLAMA, [1, 2], ["--max-context", 5], 1, "do not fit a max_context of 5"),
        (LLAMA, [1], ["--top-p", 0], 1, "top_p is 0"),
        (TEST_DATA / "models/bert_legacy/model.onnx", [1], [], 1, 'input "token_type_ids"'),
        (TEST_DATA / "models/resnet_legacy/model.onnx", [1], [], 1, 'no input "input_ids"'),
        (TEST_DATA / "models/gpt2_legacy/model.onnx", [1] * 256, [], 1, "longest context of 256"),
    ],
)
def test_says_what_is_wrong(model, prompt, flags, status, message):
    done = troupe(*generate_command(model, prompt, 4), *flags)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


def rename(nodes, names):
    for node in nodes:
        for ports in (node.input, node.output):
            ports[:] = [names.get(name, name) for name in ports]


def with_nodes(graph, text):
    nodes = [onnx.parser.parse_node(line) for line in text.strip().splitlines()] + list(graph.node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def without_mask_and_positions(model):
    del model.graph.input[1:3]
    with_nodes(
        model.graph,
        """one = Constant <value = int64 {1}> ()
        lead = Constant <value = int64[1] {0}> ()
        old = Shape <start = 2, end = 3> ("past_key_values.0.key")
        new = Shape <start = 1> (input_ids)
        all = Add (old, new)
        first = Squeeze (old)
        end = Squeeze (all)
        places = Range (first, end, one)
        position_ids = Unsqueeze (places, lead)
        ones = Expand (one, all)
        attention_mask = Unsqueeze (ones, lead)""",
    )


def with_one_token_a_step(model):
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 1


def with_int32_ids(model):
    rename(model.graph.node, {"input_ids": "wide"})
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.INT32
    with_nodes(model.graph, "wide = Cast <to = 7> (input_ids)")


def in_float16(model):
    graph = model.graph
    tensors = [each.t for node in graph.node for each in node.attribute if each.HasField("t")]
    for tensor in [*graph.initializer, *tensors]:
        if tensor.data_type == TensorProto.FLOAT:
            values = onnx.numpy_helper.to_array(tensor).clip(-65504, 65504).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for node in graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT:
            node.attribute[0].i = TensorProto.FLOAT16
    for port in [*graph.input[3:], *graph.output]:
        port.type.tensor_type.elem_type = TensorProto.FLOAT16


def merged(model):
    """As in Optimum's exports, one branch ignores the past and the other takes only one token."""
    graph = model.graph
    outputs = [port.name for port in graph.output]

    def branch(side, replaced, text):
        inner = helper.make_graph(graph.node, side, [], graph.output)
        made = [name for node in inner.node for name in node.output]
        rename(inner.node, replaced | {name: f"{side}/{name}" for name in made})
        for port in inner.output:
            port.name = f"{side}/{port.name}"
        with_nodes(inner, text)
        return inner

    no_past = {port.name: "nothing" for port in graph.input[3:]}
    first = branch("first", no_past, "nothing = Constant <value = float[1,2,0,8] {}> ()")
    single = "sizes = Constant <value = int64[2] {1,1}> ()\ntoken = Reshape (input_ids, sizes)"
    later = branch("later", {"input_ids": "token"}, single)
    graph.ClearField("node")
    graph.node.append(
        helper.make_node("If", ["use_cache_branch"], outputs, then_branch=later, else_branch=first)
    )
    graph.input.append(helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]))


@everywhere
@pytest.mark.parametrize(
    "change,count",
    [
        (without_mask_and_positions, 32),
        (with_one_token_a_step, 32),
        (with_int32_ids, 32),
        (in_float16, 8),
        (merged, 32),
        (merged, 1),
    ],
)
def test_takes_other_forms_of_decoder(change, count, where, tmp_path):
    model = onnx.load(LLAMA)
    change(model)
    assert generate(saved(model, tmp_path), PROMPT, count, *where) == GREEDY[:count]


# Attends over a window of the latest keys. Its caches do not begin empty.
OWN_LOOP = """
<ir_version: 8, opset_import: ["" : 17]>
window (int64 trips, float[2,1,4] x, float[2,n,4] k, float[2,n,4] v) => (float[2,1,4] y)
    <int64 zero = {0}, int64 one = {1}, int64 five = {5}, float seen = {0}, float hidden = {-1e9},
     int64[1] second = {1}> {
  y, k_end, v_end = Loop (trips, "", x, k, v) <body = step (
      int64 i, bool go, float[2,1,4] q, float[2,?,4] k0, float[2,?,4] v0)
      => (bool on, float[2,1,4] next, float[2,?,4] k1, float[2,?,4] v1) {
    on = Identity (go)
    key = Sin (q)
    value = Cos (q)
    k1 = Concat <axis = 1> (k0, key)
    v1 = Concat <axis = 1> (v0, value)
    sizes = Shape (k1)
    count = Gather (sizes, one)
    places = Range (zero, count, one)
    oldest = Sub (count, five)
    is_old = Less (places, oldest)
    mask = Where (is_old, hidden, seen)
    columns = Transpose <perm = [0,2,1]> (k1)
    scores = MatMul (q, columns)
    masked = Add (scores, mask)
    weights = Softmax (masked)
    sum = MatMul (weights, v1)
    next = Sub (sum, key)
  }>
}"""


@everywhere
@pytest.mark.parametrize("trips", [0, 1, 70])
def test_any_loop_may_carry_keys_and_values(trips, where):
    model = onnx.parser.parse_model(OWN_LOOP)
    random = np.random.default_rng(0)
    lengths = {"x": 1, "k": 3, "v": 3}
    inputs = {name: random.standard_normal((2, n, 4), np.float32) for name, n in lengths.items()}
    inputs["trips"] = np.array(trips)
    assert_agree(run_troupe(model, inputs, where), run_onnxruntime(model, inputs), 1e-4, 1e-4)


def stalled_generation(count, workers):
    where = ["--workers", ",".join(each.address for each in workers), "--placement", "pipeline"]
    return stalled_troupe(*generate_command(LLAMA, PROMPT, count), *where)


@pytest.fixture
def workers():
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Worker("--threads", 1)) for _ in range(3)]


@pytest.mark.parametrize("lost", range(3))
def test_goes_on_when_a_worker_is_killed_half_way(workers, lost):
    with stalled_generation(len(GREEDY), workers) as (process, output):
        workers[lost].kill()
        assert [int(word) for word in output.read().split()] == GREEDY
        errors = process.stderr.read()
        assert process.wait() == 0, errors
        assert "planning again" in errors


def test_a_slow_reader_holds_it_back_and_a_vanished_one_ends_it(workers):
    pids = [worker.process.pid for worker in workers]
    with stalled_generation(100_000, workers) as (process, output):
        wait_until_idle(pids)
        output.close()
        assert "cannot write the output" in process.stderr.read()
        assert process.wait() == 1
    wait_until_idle(pids)


def test_memory_is_counted_for_one_context_in_steps_and_for_every_stream_of_a_loop():
    def is_refused(*flags):
        done = troupe(*generate_command(LLAMA, PROMPT, 4), *where, *flags)
        assert (
            done.stdout.split() == [str(token) for token in GREEDY[:4]] or "memory" in done.stderr
        )
        return done.returncode == 1

    with Worker("--memory", "256M") as first, Worker("--memory", "256M") as second:
        where = ["--workers", f"{first.address},{second.address}"]
        assert not is_refused("--max-context", 100_000, "--streams", 16)
        assert is_refused("--max-context", 1_000_000)
        assert not is_refused("--max-context", 20_000, "--no-rewrites")
        assert is_refused("--max-context", 20_000, "--no-rewrites", "--streams", 64)


@pytest.mark.full
def test_a_trained_model_writes_what_transformers_does():
    model, prompt, greedy = exported_decoder(exported_smollm())
    assert generate(model, prompt, 32, *PIPELINE) == greedy
