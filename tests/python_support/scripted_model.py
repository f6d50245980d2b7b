"""A language model that says what it is told to, and clients for a server of it.

Each token alone decides the likeliest next one, so a prompt's last letter chooses a script.
"""

import json
from pathlib import Path
from typing import Any

import anthropic
import numpy as np
import openai
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tests.python_support.server import Server
from tools import small_checkpoints as small

CONTEXT, WIDTH, EPSILON, PULL = 2048, 320, 1e-5, 0.25
LOGIT = PULL / np.sqrt(1 / WIDTH + EPSILON)  # of a script's next token; all others have 0
SCRIPTED_LOGPROB = LOGIT - np.log(np.exp(LOGIT) + WIDTH - 1)
END = "<|im_end|>"
CONTROLS = ["<|im_start|>", END, "<think>", "</think>", "<tool_call>", "</tool_call>"]
THREE_CALLS = "".join(
    f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>\n'
    for name, arguments in [("add", "{}"), ("unheard_of", '{"a": 1}'), ("negate", '{"a": 2}')]
)
SCRIPTS: dict[str, list[bytes]] = {
    "A": [b"Hello", b" there?\n", b"ST", b"OP", b" now", b" ST"],
    "B": [b"\xf0\x9f", b"\x98", b"\x80 caf\xc3", b"\xa9!"],
    "C": [b"<think>", b"Hm, STOP", b"</think>", b"\n\nYes", b" indeed"],
    "D": [b"<tool_call>", b'\n{"name": "add", ', b'"arguments": {"a"', b": 1}}\n", b"</tool_call>"],
    "E": [b"<b>Beware</b>", b"<img src=x>"],
    "F": [THREE_CALLS.encode()],
}
TEMPLATE = """{{ '<|im_start|>' }}
{%- if tools %}{{ tools | tojson }}
Call them with <tool_call>{"name": ..., "arguments": ...}</tool_call>
{%- endif %}
{%- for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}
{%- if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content or '' }}
{%- for call in message.tool_calls or [] %}
{{- '<tool_call>' + call.function | tojson + '</tool_call>' }}
{%- endfor %}
{{- '<|im_end|>' }}
{%- endfor %}
{%- if add_generation_prompt %}
{{- '<|im_start|>assistant\\n' + script | default('A') }}
{%- if enable_thinking is true %}<think>
{%- elif enable_thinking is false %}<think></think>
{%- endif %}
{%- endif %}"""


def spelling(piece: bytes) -> str:
    """As a byte-level vocabulary has it."""
    unprintable = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]
    return "".join(chr(256 + unprintable.index(b) if b in unprintable else b) for b in piece)


PIECES = [bytes([byte]) for byte in range(256)] + [word.encode() for word in CONTROLS]
PIECES += [piece for script in SCRIPTS.values() for piece in script if piece not in PIECES]


def write_scripted_model(folder: Path) -> Path:
    config, tensors = small.parts_of("llama")
    usual_width = config["hidden_size"]
    config |= {"hidden_size": WIDTH, "vocab_size": WIDTH, "max_position_embeddings": CONTEXT}
    config |= {"head_dim": usual_width // config["num_attention_heads"], "rms_norm_eps": EPSILON}
    config |= {"eos_token_id": PIECES.index(END.encode()), "tie_word_embeddings": False}
    for name, tensor in tensors.items():
        shape = list(tensor.shape)
        shape[0 if name.endswith(("o_proj.weight", "down_proj.weight")) else -1] = WIDTH
        tensors[name] = np.zeros(shape, np.float32)
    follows = np.zeros((WIDTH, WIDTH), np.float32)
    for letter, script in SCRIPTS.items():
        ids = [PIECES.index(piece) for piece in (letter.encode(), *script, END.encode())]
        follows[ids[1:], ids[:-1]] = PULL
    tensors["model.embed_tokens.weight"] = np.eye(WIDTH, dtype=np.float32)
    tensors["model.norm.weight"] += 1
    tensors["lm_head.weight"] = follows
    small.write_folder(folder, config, tensors)

    tokenizer = Tokenizer(models.BPE({spelling(piece): i for i, piece in enumerate(PIECES)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROLS)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    return folder


def saying(script: str, **more: Any) -> dict[str, Any]:
    """A client's arguments for this script, with fields that the client does not know."""
    return {"model": "m", "extra_body": {"chat_template_kwargs": {"script": script}, **more}}


def openai_client(server: Server, key: str = "none") -> openai.OpenAI:
    return openai.OpenAI(base_url=f"http://{server.address}/v1", api_key=key, max_retries=0)


def anthropic_client(server: Server, key: str = "none") -> anthropic.Anthropic:
    return anthropic.Anthropic(base_url=f"http://{server.address}", api_key=key, max_retries=0)
