"""A checkpoint in the commands that describe it and serve it."""

import json

import pytest

from tests.python_support import succeed
from tests.python_support.generation import generate
from tests.python_support.server import INFER, Server
from tools import small_checkpoints as small

PROMPT = small.PROMPTS[0]


def test_inspect_counts_only_the_text_model(tmp_path):
    config, tensors = small.parts_of("gemma3_multimodal")
    del config["text_config"]["max_position_embeddings"]
    small.write_folder(tmp_path, config, tensors)
    parameters = sum(tensor.size for name, tensor in tensors.items() if "language_model" in name)
    assert json.loads(succeed("inspect", tmp_path, "--json").stdout) == {
        "family": "Gemma 3",
        "format": "safetensors",
        "types": ["F32"],
        "parameters": parameters,
        "weight_bytes": 4 * parameters,
        "layers": 2,
        "vocabulary": small.VOCABULARY,
        "context": 131072,
    }
    assert "format      safetensors (F32)\n" in succeed("inspect", tmp_path).stdout


@pytest.mark.parametrize("name", ["qwen2", "gpt_oss", "deepseek_v3", "qwen3_5_moe"])
def test_each_of_two_sharded_workers_holds_about_half(name, tmp_path):
    config, tensors = small.parts_of(name)
    small.write_folder(tmp_path, config, tensors)
    plan = json.loads(succeed("plan", tmp_path, "--local=2", "--placement=tensor", "--json").stdout)
    total = sum(tensor.nbytes for tensor in tensors.values())
    # Panels are padded, and a few small weights are on both.
    shares = [worker["weight_bytes"] / total for worker in plan["workers"]]
    assert shares == [pytest.approx(0.55, abs=0.05)] * 2


def test_it_ends_at_its_own_end_id_and_not_at_a_neighbours(tmp_path):
    greedy = small.record("llama")["answers"][0]["greedy"]
    folder = small.write("llama", tmp_path / "model")
    ending = json.dumps({"eos_token_id": greedy[0]})
    (tmp_path / "generation_config.json").write_text(ending)
    assert generate(folder, PROMPT, len(greedy)) == greedy
    (folder / "generation_config.json").write_text(ending)
    assert generate(folder, PROMPT, len(greedy)) == greedy[:1]


def test_a_short_sequence_has_the_short_frequencies(tmp_path):
    greedy = small.record("phi3_longrope")["answers"][0]["greedy"]
    assert generate(small.write("phi3_longrope", tmp_path), PROMPT, len(greedy)) == greedy


@pytest.mark.parametrize("flag", ["--no-rewrites", "--weights=bf16", "--weights=int8"])
def test_the_flags_for_weights_and_rewrites_apply(flag, tmp_path):
    greedy = small.record("gpt_oss")["answers"][0]["greedy"]
    assert generate(small.write("gpt_oss", tmp_path), PROMPT, 1, flag) == greedy[:1]


def test_the_server_generates_and_does_not_infer(tmp_path):
    greedy = small.record("qwen3_5")["answers"][0]["greedy"]
    with Server(small.write("qwen3_5", tmp_path)) as server:
        request = {"input_ids": PROMPT, "parameters": {"max_tokens": len(greedy)}}
        assert server.ask("/v2/models/m/generate", request).json["output_ids"] == greedy
        refused = server.ask(INFER, {"inputs": []})
        assert refused.status == 400
        assert "use /generate" in refused.json["error"]
