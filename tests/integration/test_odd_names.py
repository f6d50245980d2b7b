"""Whatever bytes a model's names hold, they stay text in all that Troupe writes."""

import json
import subprocess
from xml.etree import ElementTree

import onnx
import pytest

from tests.python_support import built_program
from tests.python_support.traces import Trace

# Each name, and how a drawing or a terminal shows it.
NAMES = [
    (b'"]; x -> y; ["', '"]; x -> y; ["'),
    (b"\\N\\l\\", "\\N\\l\\"),
    (b"<b>&lt;</b>{|}", "<b>&lt;</b>{|}"),
    (b"a\nb\r\x00\x1b[2J\x7f", "a\\x0ab\\x0d\\x00\\x1b[2J\\x7f"),
    (b"\xff\xc3(\xef\xbf\xbf", "\\xff\\xc3(\\xef\\xbf\\xbf"),
    (b"../../up", "../../up"),
    ("{}%s \u00e9\u20ac".encode(), "{}%s \u00e9\u20ac"),
    ("\u20ac".encode() * 200, "\u20ac" * 5 + "..."),
]
SCATTERED = ["--local", "2", "--placement", "pipeline", "--pin", "first=0", "--pin", "second=1"]

LOOP = """
<ir_version: 10, opset_import: ["" : 18]>
g (float[2] x) => (float[2] y) <int64 n = {2}> {
  y = Loop (n, "", x) <body = b (i, c, h) => (c, third) {
    first = Softmax (h)
    second = LogSoftmax (first)
    third = Softmax (second) }> }"""

# Adding two numbers to three can only fail.
FAILS = """
<ir_version: 10, opset_import: ["" : 18]>
g (float[2] x) => (float[2] y) <float[3] three = {1, 2, 3}> { ["NAME"] y = Add (x, three) }"""
MAY_NOT_RETURN = """
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (bool go, float[2] x) => (float[2] y) {
  y = If (go) <then_branch = t () => (a) { a = local.NAME (x) },
               else_branch = e () => (b) { b = Neg (x) }> }
<domain: "local", opset_import: ["" : 18, "local" : 1]>
NAME (x) => (y) { deeper = local.NAME (x)  y = Neg (deeper) }"""


def write_model(path, name):
    """The loop, its last kernel, the output and a size all get the name."""
    model = onnx.parser.parse_model(LOOP)
    # Protobuf for Python refuses what is not UTF-8, so the bytes are put in afterwards.
    stand_in = "@" * len(name)
    loop = model.graph.node[0]
    loop.name = loop.output[0] = model.graph.output[0].name = stand_in
    loop.attribute[0].g.node[2].name = stand_in
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = stand_in
    path.write_bytes(model.SerializeToString().replace(stand_in.encode(), name))


def output_of(*command, given=None):
    done = subprocess.run(command, input=given, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize(("name", "shown"), NAMES, ids=range(len(NAMES)))
def test_a_name_stays_text(name, shown, tmp_path):
    model = tmp_path / "model.onnx"
    write_model(model, name)
    mended = name.decode(errors="replace")
    start = mended[:50]  # A node's long name is cut at import.

    def troupe(command, *flags):
        return output_of(built_program(), command, model, *flags)

    assert json.loads(troupe("inspect", "--json"))["outputs"][0]["name"] == mended
    workers = json.loads(troupe("plan", *SCATTERED, "--json"))["workers"]
    calls = [actor.get("node", "") for worker in workers for actor in worker["actors"]]
    assert any(call.startswith(start) for call in calls)
    for text in (troupe("inspect"), troupe("plan", *SCATTERED), troupe("run", "-i", "x=[1,2]")):
        assert shown.removesuffix("...") in text and text.replace("\n", "").isprintable()

    picture = output_of("dot", "-Tsvg", given=troupe("plan", *SCATTERED, "--dot").encode())
    texts = ElementTree.fromstring(picture).iterfind(".//{*}text")
    assert any(text.text.startswith(f"Loop {shown}") for text in texts)

    folder, trace, report = tmp_path / "a/b", tmp_path / "trace.json", tmp_path / "report.json"
    records = ["--trace", trace, "--report", report]
    troupe("run", "-i", "x=[1,2]", *SCATTERED, "--outputs", folder, *records)
    [file] = tmp_path.rglob("*.npy")
    assert file.parent == folder and file.name.isprintable()
    assert len(json.loads(report.read_bytes())["workers"]) == 2
    nodes = [event["args"]["node"] for event in Trace(trace).where(name="Softmax")]
    assert sum(node.startswith(start) for node in nodes) == 2


ESCAPED = r"\x1b\x0a\xff\x0d"
ERROR = f'error: node "{ESCAPED}" (Add): shapes [2] and [3] do not broadcast\n  in:   '
WARNING = f'warning: function "local.{ESCAPED}" can never return\n'


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (FAILS, "run -i x=[1,2]", ERROR),
        (MAY_NOT_RETURN, "run -i x=[1,2] -i go=false", WARNING),
        (MAY_NOT_RETURN, "inspect", WARNING),
        (MAY_NOT_RETURN, "plan", WARNING),
    ],
    ids=["error", "warning", "inspect", "plan"],
)
def test_a_message_keeps_its_own_lines_and_escapes_a_name(text, arguments, message, tmp_path):
    model = tmp_path / "model.onnx"
    content = onnx.parser.parse_model(text).SerializeToString()
    model.write_bytes(content.replace(b"NAME", b"\x1b\n\xff\r"))
    done = subprocess.run([built_program(), *arguments.split(), model], capture_output=True)
    printed = (done.stdout + done.stderr).decode()
    assert message in printed and printed.replace("\n", "").isprintable()
