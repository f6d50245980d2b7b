"""The manual's blocks run, and its flags and links exist.

A page's `sh`, `python` and `cpp` blocks run in order in one folder, which holds `examples/` and
small stand-ins for the user's models. A block marked `title=FILE` is written to that file instead.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import textwrap
from typing import NamedTuple

import numpy as np
import onnx
import pytest

from tests.python_support import TEST_DATA, troupe
from tests.python_support.byte_tokenizer import write_byte_tokenizer
from tests.python_support.commands import run_command
from tests.python_support.needs import lacks
from tests.python_support.small_encoders import ENCODERS
from tools.places import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)(?: title=(\S+))?\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
RUNNABLE = {"sh", "python", "cpp"}
# With a network and processes of its own, a page can dial nothing and leaves nothing running.
APART = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")

# What pip would install.
CHAT_COMMAND = """troupe-chat() {
  python -c 'import troupe._program; troupe._program.chat()' "$@"
}"""

MODEL = """
<ir_version: 10, opset_import: ["" : 18]>
small (float[batch,4] x) => (float[batch,2] y)
<float[4,4] a = {1,0,0,1, 0,1,1,0, 1,1,0,0, 0,0,1,1}, float[4,2] b = {1,2, 3,4, 5,6, 7,8}> {
  ["/encoder/MatMul"] hidden = MatMul (x, a)
  ["/encoder/Tanh"] active = Tanh (hidden)
  ["/head/MatMul"] y = MatMul (active, b)
}
"""


class Block(NamedTuple):
    language: str
    file: str
    text: str


def blocks_of(page):
    found = FENCE.findall(page.read_text())
    return [Block(language, file, textwrap.dedent(text)) for _, language, file, text in found]


def prose_of(page):
    return FENCE.sub("", page.read_text())


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


def furnish(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copytree(TEST_DATA / "models/llama_legacy", folder / "decoder")
    write_byte_tokenizer(folder / "decoder")
    ENCODERS["bert"].write(folder / "encoder")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    np.save(folder / "x.npy", np.ones((1, 4), np.float32))


def as_cpp_program(texts):
    lines = "".join(texts).splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    return "\n".join([*includes, "int main() {", *(x for x in lines if x not in includes), "}"])


def script_for(blocks, folder, installed):
    """A page's Python is one program, and so is its C++. Each runs where its first block is."""
    library = next(installed.rglob("libtroupe.so"))
    commands = {
        "python": "python page.py",
        "cpp": f"g++ -std=c++20 -I{installed}/include page.cpp {library} -o page "
        f"-Wl,-rpath,{library.parent}\n./page",
    }
    texts = {"python": [], "cpp": []}
    script = ["busybox ip link set lo up", CHAT_COMMAND]
    for language, file, text in blocks:
        if file:
            (folder / file).write_text(text)
        elif language == "sh":
            script.append(text)
        elif language in texts:
            script += [] if texts[language] else [commands[language]]
            texts[language].append(text)
    (folder / "page.py").write_text("".join(texts["python"]))
    (folder / "page.cpp").write_text(as_cpp_program(texts["cpp"]))
    return "\n".join(script)


@each([page for page in PAGES if RUNNABLE & {block.language for block in blocks_of(page)}])
def test_blocks_run(page, installed, tmp_path):
    if subprocess.run([*APART, "true"]).returncode != 0:
        lacks("namespaces", "this machine allows no namespaces")
    furnish(tmp_path)
    environment = os.environ | {
        "PATH": f"{installed}/bin:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "build/python"),
    }
    shell = ("bash", "-euxo", "pipefail", "-c", script_for(blocks_of(page), tmp_path, installed))
    run_command("timeout", "--signal=KILL", "300", *APART, *shell, cwd=tmp_path, env=environment)


@each(PAGES)
def test_no_block_escapes_by_having_no_language(page):
    assert {block.language for block in blocks_of(page)} <= RUNNABLE | {"text", "toml", "cmake"}
    assert re.findall(r"\n\n {4,}\S.*|```.*", prose_of(page)) == []


@functools.cache
def flags_by_command():
    commands = re.findall(r"^  ([a-z]+)  ", troupe("--help").stdout, re.MULTILINE)
    helps = {command: troupe(command, "--help").stdout.split("Example")[0] for command in commands}
    return {command: set(FLAG.findall(text)) for command, text in helps.items()}


@each(PAGES)
def test_commands_have_the_flags_that_are_shown(page):
    flags = flags_by_command()
    text = page.read_text().replace("\\\n", " ")
    shown = re.findall(rf"(?:troupe|--) ({'|'.join(flags)}) (.*?)(?=[`|#\n]| -- )", text)
    assert [line for command, line in shown if set(FLAG.findall(line)) - flags[command]] == []


def test_every_flag_is_explained():
    explained = set(FLAG.findall("".join(map(prose_of, PAGES))))
    assert {"run", "serve", "worker"} <= flags_by_command().keys()
    assert set().union(*flags_by_command().values()) - explained == set()


@each(PAGES)
def test_links_lead_somewhere(page):
    def exists(link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
        return anchor in (re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings)

    links = re.findall(r"\]\((?!https://)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not exists(link)] == []


def test_the_readme_lists_each_page_once():
    rows = re.findall(r"^\| \[.*?\]\(docs/(\S+)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(rows) == [page.name for page in PAGES[2:]]
