"""Writes a decoder with random weights that is too large for any processor's cache, for timing.

Start it through tools.newer_transformers, with a name and a folder.
"""

import sys
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

# SmolLM2's vocabulary, so that its tokenizer fits.
_SHARED = {
    "vocab_size": 49152,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "tie_word_embeddings": True,
    "max_position_embeddings": 8192,
    "hidden_size": 2048,
    "num_attention_heads": 32,
}
CONFIGS: dict[str, dict[str, Any]] = {
    # Half the layers of Llama 3.2 1B.
    "wide": {
        "model_type": "llama",
        "num_hidden_layers": 8,
        "num_key_value_heads": 8,
        "intermediate_size": 8192,
    },
    # Four layers of Qwen3-30B-A3B, with a quarter of its experts.
    "experts": {
        "model_type": "qwen3_moe",
        "num_hidden_layers": 4,
        "num_key_value_heads": 4,
        "head_dim": 128,
        "num_experts": 32,
        "num_experts_per_tok": 8,
        "moe_intermediate_size": 768,
        "norm_topk_prob": True,
    },
}


def write(name: str, folder: str) -> None:
    torch.manual_seed(0)
    config = AutoConfig.for_model(**_SHARED, **CONFIGS[name])
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


if __name__ == "__main__":
    write(*sys.argv[1:])
