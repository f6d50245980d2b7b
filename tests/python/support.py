"""Small models, and fresh interpreters to run scripts in."""

import os
import subprocess
import sys
import textwrap

import onnx.parser

from tests.python_support.program import PATIENCE_SECONDS
from tools.places import ROOT

PACKAGE_PATH = ROOT / "build/python"
ENVIRONMENT = {"PYTHONPATH": f"{PACKAGE_PATH}:{ROOT}", "PYTHONUTF8": "1"}


def model(graph, opset=21):
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()


def identity(declared):
    return model(f"same ({declared} x) => ({declared} y) {{ y = Identity (x) }}", opset=25)


# Takes n trips, so it is as quick or as endless as a test needs.
COUNTER = model("""
    counter (int64 n, float[?] x) => (float[?] y) {
      y = Loop (n, "", x) <body = step (int64 i, bool go, float[?] a) => (bool on, float[?] b) {
        on = Identity (go)
        one = Constant <value = float {1}> ()
        b = Add (a, one)
      }>
    }""")


def python(*arguments, interpreter=sys.executable, **options):
    return subprocess.run(
        [interpreter, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | ENVIRONMENT,
        timeout=PATIENCE_SECONDS,
        **options,
    )


def printed_by(*parts, **options):
    """The lines that a script prints. It must succeed, and have nothing to complain of."""
    done = python("-c", "\n".join(map(textwrap.dedent, parts)), **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()
