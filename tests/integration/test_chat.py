"""troupe chat, and troupe generate on text."""

import json
import os
import pty
import select
import signal
import subprocess
import termios

import pytest

from tests.python_support import TEST_DATA, built_program, troupe
from tests.python_support.byte_tokenizer import write_byte_tokenizer
from tests.python_support.generation import generate
from tests.python_support.processes import wait_until

LLAMA = TEST_DATA / "models/llama_legacy/model.onnx"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.onnx").symlink_to(LLAMA)
    write_byte_tokenizer(tmp_path)
    return tmp_path


def output_of(*arguments, typed=""):
    """Byte for byte."""
    command = [built_program(), *map(str, arguments)]
    return subprocess.check_output(command, input=typed.encode()).decode()


def continuation(text, count, *flags):
    return bytes(generate(LLAMA, list(text.encode()), count, *flags)).decode(errors="replace")


def test_generate_takes_text_and_gives_text(folder):
    prompts = ["Grüße", "two\nlines"]
    ids = [
        output_of("tokenize", folder, "--text-file", "/dev/stdin", typed=text).split()
        for text in prompts
    ]
    want = "".join(bytes(generate(LLAMA, own, 20)).decode(errors="replace") + "\n" for own in ids)
    flags = [word for text in prompts for word in ("--prompt", text)]
    assert output_of("generate", folder, *flags, "--max-tokens", 20) == want
    assert troupe("generate", folder, "--prompt", "a", "--prompt-ids", 1).returncode == 2


@pytest.mark.parametrize(
    ("config", "flags", "same_as"),
    [
        ({"temperature": 3}, [], []),
        ({"do_sample": True, "temperature": 3}, [], ["--temperature", 3, "--top-k", 50]),
        (
            {"do_sample": True, "top_k": 0, "top_p": 0.9, "min_p": 0.01},
            [],
            ["--temperature", 1, "--top-p", 0.9, "--min-p", 0.01],
        ),
        (
            {"do_sample": True, "temperature": 3, "top_k": 9},
            ["--top-k", 4],
            ["--temperature", 3, "--top-k", 4],
        ),
        (
            {"repetition_penalty": 9, "num_beams": 1, "bad_words_ids": []},
            [],
            ["--repetition-penalty", 9],
        ),
        ({"suppress_tokens": list(range(1, 256))}, [], ["--logit-bias", "0=1000"]),
        ({"do_sample": True, "num_beams": 4}, ["--no-generation-config"], []),
    ],
    ids=lambda value: str(value)[:60],
)
def test_sampling_comes_from_the_models_files(folder, config, flags, same_as):
    (folder / "generation_config.json").write_text(json.dumps(config))
    reply = output_of("chat", folder, "--prompt", "hi", "--max-tokens", 30, "--seed", 4, *flags)
    assert reply == continuation("^u:hi;>", 30, "--seed", 4, *same_as) + "\n"


def test_sampling_that_is_not_implemented_is_refused_by_name(folder):
    (folder / "generation_config.json").write_text('{"typical_p": 0.5}')
    done = troupe("chat", folder, "--prompt", "hi")
    assert (
        done.returncode,
        "typical_p" in done.stderr,
        "--no-generation-config" in done.stderr,
    ) == (1, True, True)


def test_a_later_turn_reuses_the_earlier_ones(folder):
    lines = f"\ufeff{'x' * 200}\r\nand then?\r\n"
    letters = ["--logit-bias", f"{ord('a')}=1000", "--max-tokens", 8]
    assert (
        output_of("chat", folder, *letters, "--report", folder / "r.json", typed=lines)
        == "aaaaaaaa\n" * 2
    )
    assert json.loads((folder / "r.json").read_text())["launcher"]["cached_tokens"] == 192


def test_at_a_terminal_ctrl_c_ends_a_reply_and_then_the_chat(folder):
    escapes = ["--logit-bias", "27=1000", "--max-context", "1000000"]
    child, terminal = pty.fork()
    if child == 0:
        os.execv(built_program(), [built_program(), "chat", folder, *escapes])

    def read_until(wanted):
        seen = b""
        while wanted not in seen:
            assert select.select([terminal], [], [], 60)[0], seen[-200:]
            seen += os.read(terminal, 1 << 16)
        return seen

    try:
        read_until(b"> ")
        os.write(terminal, b"hello\n")
        assert b"\x1b\x1b" not in read_until(b"\\x1b" * 3)
        os.kill(child, signal.SIGINT)
        read_until(b"> ")
        wait_until(lambda: not termios.tcgetattr(terminal)[3] & termios.ICANON, "it edits a line")
        os.kill(child, signal.SIGINT)
        wait_until(
            lambda: termios.tcgetattr(terminal)[3] & termios.ICANON, "the terminal is as it was"
        )
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitpid(child, 0)[1]
        os.close(terminal)
    assert os.waitstatus_to_exitcode(status) == 130
