"""A tokenizer for the tiny decoders, whose 256 tokens are the bytes."""

import itertools
import json
from pathlib import Path

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}>"
)


def write_byte_tokenizer(folder: Path) -> None:
    # GPT-2's alphabet spells unprintable bytes with the letters from 256 on.
    spare = itertools.count(256)
    letters = [
        chr(byte if chr(byte).isprintable() and byte != ord(" ") else next(spare))
        for byte in range(256)
    ]
    stage = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": stage,
        "decoder": stage,
        "model": {"type": "BPE", "vocab": dict(zip(letters, range(256))), "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = {"chat_template": CHAT_TEMPLATE, "bos_token": {"content": "^"}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
