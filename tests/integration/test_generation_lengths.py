"""Decoders whose keys depend on the sequence's length, and the longest sequence that one takes."""

import contextlib
import json

import pytest

from tests.python_support import TEST_DATA, Worker, succeed, troupe
from tests.python_support.generation import (
    exported_decoder,
    generate,
    generate_command,
    stalled_troupe,
)
from tests.python_support.small_decoders import (
    LENGTH_DEPENDENT,
    LIMITED,
    STEADY,
    greedy_afresh,
    random_prompt,
    write_decoder,
)

LLAMA, PROMPT, GREEDY = exported_decoder(TEST_DATA / "models/llama_legacy")
BY_AN_IF = LENGTH_DEPENDENT["an If picks the tables"]


# A prompt is fed 256 tokens at a time, so the longer ones pass the limit in their second piece.
@pytest.mark.parametrize(
    ("limit", "length"), [(12, 1), (12, 11), (12, 12), (12, 13), (300, 295), (300, 600)]
)
@pytest.mark.parametrize("kind", LENGTH_DEPENDENT)
def test_gives_the_tokens_of_computing_afresh(kind, limit, length, tmp_path):
    model, prompt = write_decoder(tmp_path, LENGTH_DEPENDENT[kind], limit), random_prompt(length)
    assert generate(model, prompt, 24) == greedy_afresh(model, prompt, 24)


@pytest.mark.parametrize(
    "where",
    [["--no-rewrites"], *(["--local", 2, "--placement", how] for how in ("pipeline", "tensor"))],
    ids=str,
)
def test_passes_a_change_of_tables_wherever_it_runs(where, tmp_path):
    model, prompt = write_decoder(tmp_path, BY_AN_IF, 12), random_prompt(5)
    assert generate(model, prompt, 24, *where) == greedy_afresh(model, prompt, 24)


@pytest.mark.parametrize("length", [270, 295])
def test_a_worker_may_be_lost_before_or_after_the_change(length, tmp_path):
    model, prompt = write_decoder(tmp_path, BY_AN_IF, 300), random_prompt(length)
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker("--threads", 1)) for _ in range(2)]
        where = ["--workers", ",".join(each.address for each in workers), "--placement=pipeline"]
        with stalled_troupe(*generate_command(model, prompt, 48), *where) as (process, output):
            workers[0].kill()
            assert list(map(int, output.read().split())) == greedy_afresh(model, prompt, 48)
            assert "planning again" in process.stderr.read()


def passes_made(model, prompt, count, folder):
    """How often it began at the first token."""
    records = ["--trace", folder / "trace.json", "--report", folder / "report.json"]
    succeed(*generate_command(model, prompt, count), "--no-speculation", *records)
    counts = json.loads((folder / "report.json").read_text())["launcher"]
    if "steps" in counts:
        return counts["computed_tokens"] / (len(prompt) + count - 1)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return sum(event.get("cat") == "request" and event["ph"] in "Xb" for event in events)


@pytest.mark.parametrize(
    ("kind", "passes"),
    [
        *((kind, 1) for kind in STEADY),
        ("an If picks the tables", 2),
        ("a Where picks the frequencies", 2),
        ("an index picks the frequencies", 2),
        ("dynamic scaling", 4),
        ("dynamic scaling in an If", 4),
    ],
)
def test_a_cache_is_made_again_only_when_it_must_be(kind, passes, tmp_path):
    model = write_decoder(tmp_path, (STEADY | LENGTH_DEPENDENT)[kind], 12)
    assert passes_made(model, random_prompt(2), 14, tmp_path) == passes


@pytest.mark.parametrize("name", ["gpt2_legacy", "gpt2_dynamo", "llama_legacy", "llama_dynamo"])
def test_an_ordinary_decoder_keeps_its_cache(name, tmp_path):
    assert passes_made(TEST_DATA / "models" / name / "model.onnx", [1], 80, tmp_path) == 1


def assert_longest_context(model, longest, *flags):
    done = succeed(*generate_command(model, [1] * (longest - 3), 4), *flags)
    assert len(done.stdout.split()) == 3
    assert f"ended at the model's longest context of {longest} tokens" in done.stderr
    refused = troupe(*generate_command(model, [1] * (longest + 5), 1), *flags)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert f"{longest + 5} tokens leaves no room" in refused.stderr
    assert f"longest context of {longest}" in refused.stderr


@pytest.mark.parametrize("kind", LIMITED)
def test_a_table_of_positions_ends_the_context(kind, tmp_path):
    model = write_decoder(tmp_path, LIMITED[kind], 20)
    assert_longest_context(model, 20)
    assert generate(model, [1, 2], 99) == greedy_afresh(model, [1, 2], 18)


@pytest.mark.parametrize("name", ["gpt2_legacy", "gpt2_dynamo"])
def test_an_exported_table_wins_over_a_config_that_promises_more(name, tmp_path):
    (tmp_path / "model.onnx").symlink_to(TEST_DATA / "models" / name / "model.onnx")
    (tmp_path / "config.json").write_text('{"n_positions": 1024}')
    assert_longest_context(tmp_path / "model.onnx", 256, "--max-context", 2000)


def test_the_longer_of_two_tables_counts(tmp_path):
    assert_longest_context(write_decoder(tmp_path, BY_AN_IF, 12), 1000)


def test_a_decoder_of_single_tokens_cannot_pass_a_change_of_tables(tmp_path):
    assert_longest_context(write_decoder(tmp_path, BY_AN_IF, 12, step="1"), 12)


def scaled(length, name="rope_scaling", **rope):
    return {"config.json": {"max_position_embeddings": length, name: rope}}


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": {"max_position_embeddings": 24, "rope_scaling": None}},
        {"onnx/config.json": {"n_positions": 24, "n_ctx": 12}},
        {"config.json": {"max_position_embeddings": None, "max_seq_len": 24.0}},
        {"config.json": {"text_config": {"seq_length": 24}, "vision_config": {"n_positions": 9}}},
        {"onnx/genai_config.json": {"model": {"context_length": 24}}, **scaled(99)},
        scaled(12, type="linear", factor=2),
        scaled(16, rope_type="dynamic", factor=1.5),
        scaled(
            8, "rope_parameters", rope_type="yarn", factor=4, original_max_position_embeddings=6
        ),
        scaled(24, rope_type="yarn", factor=4, original_max_position_embeddings=6),
        scaled(24, rope_type="llama3", factor=8, original_max_position_embeddings=6),
        scaled(24, type="longrope", factor=8),
        {
            "config.json": scaled(24, type="linear", factor=8)["config.json"]
            | {"model_type": "gemma3"}
        },
    ],
    ids=json.dumps,
)
def test_the_folder_says_how_long_the_context_is(files, tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").symlink_to(LLAMA)
    for name, config in files.items():
        (tmp_path / name).write_text(json.dumps(config))
    assert_longest_context(tmp_path / "onnx/model.onnx", 24)


@pytest.mark.parametrize("flags", [["--max-tokens=4"], ["--stop-ids", GREEDY[3]]], ids=str)
def test_an_answer_that_just_fits_gets_no_warning(flags, tmp_path):
    (tmp_path / "model.onnx").symlink_to(LLAMA)
    (tmp_path / "config.json").write_text(json.dumps({"n_positions": len(PROMPT) + 4}))
    done = succeed(*generate_command(tmp_path / "model.onnx", PROMPT, 0)[:-2], *flags)
    assert (list(map(int, done.stdout.split())), done.stderr) == (GREEDY[:4], "")
