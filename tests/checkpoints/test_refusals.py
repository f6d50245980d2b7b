"""What is not implemented, or does not fit together, is refused by name."""

import numpy as np
import pytest

from tests.python_support import troupe
from tools import small_checkpoints as small


def refusal(*arguments):
    done = troupe(*arguments)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("llama", {"model_type": "falcon"}, 'the model_type "falcon" is not supported'),
        ("llama", {"model_type": None}, "the setting model_type is missing"),
        ("llama", {"hidden_act": "xielu"}, 'hidden_act = "xielu" is not supported'),
        ("llama", {"rope_scaling": {"type": "dynamic"}}, 'rope_type = "dynamic" is not supported'),
        ("llama", {"rope_scaling": {"type": "llama3"}}, "the setting low_freq_factor is missing"),
        ("llama", {"layer_types": ["chunked_attention"] * 2}, '"chunked_attention" is not'),
        ("llama", {"layer_types": ["linear_attention"] * 2}, '"linear_attention" is not'),
        ("llama", {"layer_types": ["full_attention"]}, "not a list of 2 items"),
        ("llama", {"is_causal": False}, "is_causal = false is not supported"),
        ("llama", {"per_layer_config": {"0": {"skip": ["mlp"]}}}, "the setting skip = [...] is"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, '"awq" is not supported'),
        ("llama", {"hidden_size": "64"}, 'hidden_size is "64", not a whole number'),
        ("llama", {"num_attention_heads": 0}, "num_attention_heads is 0, not a whole number"),
        ("llama", {"num_hidden_layers": 10**6}, "at most 1024 layers"),
        ("llama", {"num_key_value_heads": 3}, "4 attention heads cannot share 3 key heads"),
        ("llama", {"partial_rotary_factor": 2}, "cannot rotate 32 elements of a head of size 16"),
        ("llama", {"intermediate_size": 97}, '_proj.weight" has the shape [96,64], but'),
        ("llama", {"num_hidden_layers": 3}, 'no tensor "model.layers.2.input_layernorm.weight"'),
        ("qwen2", {"tie_word_embeddings": False}, 'no tensor "lm_head.weight"'),
        ("qwen3", {"model_type": "llama"}, 'self_attn.k_norm.weight" has no use in this family'),
        ("mixtral", {"num_experts_per_tok": 5}, "cannot choose 5 of 4 experts"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention = true"),
        ("gemma4_shared_keys", {"num_kv_shared_layers": 3}, "num_kv_shared_layers = 3 is not"),
        ("phi3_longrope", {"partial_rotary_factor": 1}, "long_factor is [...], not a list of 8"),
        ("deepseek_v3", {"scoring_func": "softmax"}, 'scoring_func = "softmax" is not supported'),
    ],
)
def test_a_setting(name, settings, message, tmp_path):
    config, tensors = small.parts_of(name)
    small.write_folder(tmp_path, config | settings, tensors)
    assert message in refusal("generate", tmp_path, "--prompt-ids", 1)


def test_a_tensor_that_stands_for_missing_arithmetic(tmp_path):
    config, tensors = small.parts_of("llama")
    small.write_folder(tmp_path, config, tensors | {"model.norm.bias": np.ones(64, "f4")})
    assert 'tensor "model.norm.bias" has no use' in refusal("inspect", tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "config.json: there is no such file"),
        ("{", "config.json: it is not JSON"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "it nests deeper than 64 levels"),
    ],
    ids=["missing", "cut short", "deep"],
)
def test_a_config_that_cannot_be_read(text, message, tmp_path):
    config = small.write("llama", tmp_path) / "config.json"
    config.unlink()
    if text is not None:
        config.write_text(text)
    assert message in refusal("inspect", tmp_path)


@pytest.mark.parametrize("command", [["run"], ["run", "-i", "tokens=1"], ["bench"]])
def test_a_command_for_graphs(command, tmp_path):
    small.write("llama", tmp_path)
    assert "use `troupe chat`, `troupe generate`" in refusal(command[0], tmp_path, *command[1:])
