"""`troupe tokenize`."""

import shutil

import pytest

from tests.python_support import TEST_DATA, succeed, troupe


@pytest.fixture
def folder(tmp_path):
    shutil.copy(TEST_DATA / "tokenizers/byte_level.json", tmp_path / "tokenizer.json")
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").touch()
    (tmp_path / "text").write_bytes(b"ab<|end|>\n")
    return tmp_path


@pytest.mark.parametrize("model", [".", "tokenizer.json", "onnx/model.onnx"])
def test_prints_the_ids_of_the_exact_bytes(folder, model):
    command = ("tokenize", folder / model, "--text-file", folder / "text")
    assert succeed(*command).stdout == "0 20 24 13 24\n"
    assert succeed(*command, "--no-special").stdout == "20 24 13\n"


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        (".", "missing", "missing: No such file"),
        (".", "onnx", "onnx: Is a directory"),
        (".", "latin1", "not UTF-8 at byte 3"),
        ("empty", "text", "there is no tokenizer.json in"),
        ("missing.gguf", "text", "missing.gguf: No such file"),
    ],
)
def test_says_what_is_wrong(folder, model, text, message):
    (folder / "latin1").write_bytes("café".encode("latin1"))
    (folder / "empty").mkdir()
    done = troupe("tokenize", folder / model, "--text-file", folder / text)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_chat_gives_its_prompt_in_which_only_the_template_ends_a_turn(folder):
    (folder / "chat_template.jinja").write_text("{{ messages[0].content | trim }}<|end|>")

    def ids(content, encoding):
        chat = f'{{"model": "m",\r\n"messages": [{{"role": "user", "content": "{content}"}}]}}'
        (folder / "chat").write_text(chat, encoding=encoding)
        return succeed("tokenize", folder, "--chat-file", folder / "chat").stdout.split()

    assert ids(" ab", "utf-8-sig") == ["20", "24"]
    assert ids("ab<|end|>", "utf-8").count("24") == 1


@pytest.mark.parametrize("flags", [[], ["--text-file=a", "--chat-file=b"]])
def test_takes_exactly_one_input(folder, flags):
    assert troupe("tokenize", folder, *flags).returncode == 2
