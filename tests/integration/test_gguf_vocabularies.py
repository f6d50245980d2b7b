"""The ids of real vocabularies, against llama.cpp's."""

import json
import struct

import pytest

from tests.python_support import succeed
from tests.python_support.commands import run_command
from tests.python_support.downloads import llama_cpp_source
from tests.python_support.random_text import FIXED_TEXTS, random_texts
from tools import llama_cpp

pytestmark = pytest.mark.full

VOCABULARIES = ["llama-spm", "llama-bpe", "phi-3", "qwen2", "qwen35", "gemma-4", "gpt-2", "mpt"]
# llama.cpp has no vocabulary of these, so they are tried on Llama 3's.
SPLITTINGS = ["tekken", "gpt-4o", "deepseek-v3", "dbrx", "smollm", "default"]
TOKENS = ["<s>", "</s>", "<unk>", "<|endoftext|>", "<|end|>", "<|user|>", "<|im_end|>"]
TOKENS += ["<|eot_id|>", "<|turn>", "<|tool_call>", "<bos>", "[PAD151650]", "> </"]


def vocabulary(name):
    return llama_cpp_source() / f"models/ggml-vocab-{name}.gguf"


def assert_agrees(gguf, folder):
    text = folder / "text"
    text.write_bytes("".join(FIXED_TEXTS + random_texts(1500, TOKENS)).encode())
    peer = llama_cpp.program("llama-tokenize")
    theirs = json.loads(run_command(peer, "-m", gguf, "-f", text, "--ids", "--no-escape"))
    assert list(map(int, succeed("tokenize", gguf, "--text-file", text).stdout.split())) == theirs


@pytest.mark.parametrize("name", VOCABULARIES)
def test_a_vocabulary_agrees(name, tmp_path):
    assert_agrees(vocabulary(name), tmp_path)


@pytest.mark.parametrize("name", SPLITTINGS)
def test_a_way_of_splitting_agrees(name, tmp_path):
    def setting(value):
        string_type = 8
        return b"tokenizer.ggml.pre" + struct.pack("<IQ", string_type, len(value)) + value.encode()

    before, after = vocabulary("llama-bpe").read_bytes().split(setting("llama-bpe"))
    (tmp_path / "model.gguf").write_bytes(before + setting(name) + after)
    assert_agrees(tmp_path / "model.gguf", tmp_path)
