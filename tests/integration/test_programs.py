"""The sample programs and the demo, as a user runs them."""

import os
import re
import subprocess

import numpy as np
import pytest

from tests.python_support import TEST_DATA, succeed
from tools.places import ROOT, built_program

PLACES = {
    "one process": [],
    "seed 1": ["--local", 3, "--placement", "random:1"],
    "seed 2": ["--local", 3, "--placement", "random:2"],
    "sharded": ["--local", 2, "--placement", "tensor"],
}


@pytest.mark.parametrize("where", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize(
    ("name", "inputs", "want"),
    [
        ("closures", ["a=2", "b=3", "x=[1,10]"], "y: float32[2] [13, 49]"),
        ("deep_sum", ["n=10000"], "y: int64[] 50005000"),
        ("even_odd", ["n=10001"], "y: bool[] false"),
        ("fibonacci", ["n=20"], "y: int64[] 6765"),
        ("switch_layer", ["i=0", "x=[3]"], "y: float32[1] [-3]"),
        ("switch_layer", ["i=1", "x=[3]"], "y: float32[1] [9]"),
        ("switch_layer", ["i=-1", "x=[3]"], "y: float32[1] [6]"),
    ],
)
def test_a_sample_program_gives_its_value(name, inputs, want, where):
    flags = [word for each in inputs for word in ("-i", each)]
    done = succeed("run", TEST_DATA / f"programs/{name}.onnxtxt", *flags, *where)
    assert done.stdout.strip() == want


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
