"""GPT-2 and Llama, with their KV caches as inputs and outputs."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from tools.torch_models.cases import Case, Inputs, padding_mask, randomize

PROMPT_LENGTH = 8
PROMPT_ATTEMPTS = 50
GREEDY_LENGTH = 32
MIN_DISTINCT_TOKENS = 20
MIN_LOGIT_GAP = 5e-3
ATTENTION_PROJECTIONS = ("c_attn", "q_proj", "k_proj", "v_proj")
ATTENTION_GAIN = 2.0


class ExportedCacheLayer(DynamicLayer):
    """Unlike the stock layer, neither tests for an empty past nor concatenates onto a 1-D stub."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        super().__init__()
        self.keys = keys
        self.values = values
        self.is_initialized = True

    def get_seq_length(self) -> int:
        length: int = self.keys.shape[-2]  # Not int(): that would fix it in a trace.
        return length


def traceable_causal_mask(
    cache_position: Tensor, kv_length: int, attention_mask: Tensor, **unused: Any
) -> Tensor:
    """The stock mask is built with vmap, which the legacy exporter cannot trace."""
    causal = torch.arange(kv_length)[None, :] <= cache_position[:, None]
    return causal[None, None] & attention_mask[:, None, None, :]


class Decoder(nn.Module):
    """A causal language model whose cache is a flat list: key 0, value 0, key 1, and so on."""

    def __init__(self, network: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> Inputs:
        pairs = list(zip(past[0::2], past[1::2]))
        if torch.onnx.is_in_onnx_export():
            cache = Cache(layers=[ExportedCacheLayer(keys, values) for keys, values in pairs])
        else:
            cache = DynamicCache(pairs)
        result = self.network(
            input_ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return result.logits, *present


def diversify(network: nn.Module) -> None:
    """Keep greedy decoding from settling on one token, as it does with plain random weights."""
    for name, layer in network.named_modules():
        if name.endswith(ATTENTION_PROJECTIONS):
            layer.weight.mul_(ATTENTION_GAIN)  # Flat attention gives every position one average.
        elif name.endswith("mlp.c_proj"):
            layer.weight.sub_(layer.weight.mean(0))  # GELU's mean would act as a large bias.


def continue_greedily(network: nn.Module, prompt: list[int]) -> tuple[list[int], float]:
    """Return the new tokens, and the smallest lead that any of them had over the runner-up."""
    tokens: list[int] = []
    gaps: list[float] = []
    cache = DynamicCache()
    for _ in range(GREEDY_LENGTH):
        unseen = torch.tensor([tokens[-1:] or prompt])
        best = network(unseen, past_key_values=cache).logits[0, -1].topk(2)
        tokens.append(int(best.indices[0]))
        gaps.append(float(best.values[0] - best.values[1]))
    return tokens, min(gaps)


def find_generation(network: transformers.PreTrainedModel) -> dict[str, list[int]]:
    """Find a prompt whose continuation is varied and cannot be changed by rounding."""
    for _ in range(PROMPT_ATTEMPTS):
        prompt = torch.randint(network.config.vocab_size, (PROMPT_LENGTH,)).tolist()
        greedy, gap = continue_greedily(network, prompt)
        if len(set(greedy)) >= MIN_DISTINCT_TOKENS and gap > MIN_LOGIT_GAP:
            return {"prompt": prompt, "greedy": greedy}
    raise SystemExit(f"{network.config.model_type}: no prompt has a varied, clear continuation")


def random_decoder(config: transformers.PretrainedConfig, exporter: str) -> nn.Module:
    # The dynamo exporter fails on these models' scaled_dot_product_attention path.
    attention = "eager" if exporter == "dynamo" else "sdpa"
    network = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    randomize(network)
    diversify(network)
    return network


def decoder_case(network: transformers.PreTrainedModel, size: str) -> Case:
    module = Decoder(network).eval()
    config = network.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    head_size = config.hidden_size // config.num_attention_heads
    layers = range(config.num_hidden_layers)
    slots = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]

    def sample(batch: int, length: int, past_length: int) -> Inputs:
        input_ids = torch.randint(config.vocab_size, (batch, length))
        mask = padding_mask(batch, past_length + length).flip(1)  # Decoders pad on the left.
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, past_length:].contiguous()
        past = [torch.randn(batch, heads, past_length, head_size) for _ in slots]
        return input_ids, mask, positions, *past

    shapes = [(1, 1, 128), (1, 16, 0)] if size == "full" else [(2, 7, 0), (1, 1, 12), (2, 3, 5)]
    tokens = {0: "batch", 1: "sequence"}
    return Case(
        module,
        inputs={
            "input_ids": tokens,
            "attention_mask": {0: "batch", 1: "total_sequence"},
            "position_ids": tokens,
            **{f"past_key_values.{slot}": {0: "batch", 2: "past_sequence"} for slot in slots},
        },
        outputs={
            "logits": tokens,
            **{f"present.{slot}": {0: "batch", 2: "total_sequence"} for slot in slots},
        },
        example=sample(2, 3, 5),
        data_sets=[sample(*shape) for shape in shapes],
    )


def random_decoder_case(config: transformers.PretrainedConfig, size: str, exporter: str) -> Case:
    network = random_decoder(config, exporter)
    case = decoder_case(network, size)
    case.generation = find_generation(network)
    return case


def gpt2_case(size: str, exporter: str) -> Case:
    if size == "full":
        config = transformers.GPT2Config()
    else:
        config = transformers.GPT2Config(
            vocab_size=256, n_positions=256, n_embd=32, n_layer=3, n_head=4
        )
    return random_decoder_case(config, size, exporter)


def llama_case(size: str, exporter: str) -> Case:
    full = size == "full"
    config = transformers.LlamaConfig(
        vocab_size=49152 if full else 256,
        hidden_size=576 if full else 32,
        intermediate_size=1536 if full else 88,
        num_hidden_layers=30 if full else 4,
        num_attention_heads=9 if full else 4,
        num_key_value_heads=3 if full else 2,
        max_position_embeddings=8192,
        rope_theta=1e5,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
    )
    return random_decoder_case(config, size, exporter)
