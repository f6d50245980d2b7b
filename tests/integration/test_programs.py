"""The sample programs and the demo, as a user runs them."""

import os
import re
import subprocess

import numpy as np
import pytest

from tests.python_support import troupe
from tools.places import ROOT, built_program

PROGRAMS = ROOT / "tests/data/programs"
SCATTERED = [["--local", 3, "--placement", f"random:{seed}"] for seed in (1, 2)]


@pytest.mark.parametrize("where", [[], *SCATTERED], ids=["one process", "seed 1", "seed 2"])
@pytest.mark.parametrize(
    ("name", "inputs", "want"),
    [
        ("closures", ["a=2", "b=3", "x=[1,10]"], "y: float32[2] [13, 49]"),
        ("deep_sum", ["n=2000"], "y: int64[] 2001000"),
        ("even_odd", ["n=2001"], "y: bool[] false"),
        ("fibonacci", ["n=15"], "y: int64[] 610"),
        ("switch_layer", ["i=-1", "x=[3]"], "y: float32[1] [6]"),
    ],
)
def test_a_sample_program_gives_its_value(name, inputs, want, where):
    flags = [word for each in inputs for word in ("-i", each)]
    done = troupe("run", PROGRAMS / f"{name}.onnxtxt", *flags, *where)
    assert (done.returncode, done.stdout.strip()) == (0, want), done.stderr


def test_the_demo_runs_its_loop_on_all_three_workers():
    environment = os.environ | {"TROUPE_PROGRAM": str(built_program("troupe"))}
    shown = subprocess.run(
        [ROOT / "examples/demo.sh"], capture_output=True, text=True, env=environment, check=True
    ).stdout
    a = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    b = np.array([[1, 0, 1], [0, 1, 0], [0, 0, 1]])
    c = np.array([[2, 0, 0], [0, 1, 1], [0, 1, 1]])
    eigenvalue = float(re.search(r"eigenvalue: float32\[\] (\S+)", shown)[1])
    assert eigenvalue == pytest.approx(max(np.linalg.eigvals(a @ b @ c).real), rel=1e-5)
    trips = int(re.search(r"trips: int64\[\] (\d+)", shown)[1])
    kernels = [int(count) for count in re.findall(r"ran (\d+) kernels", shown)]
    assert len(kernels) == 3 and min(kernels) >= trips > 3
