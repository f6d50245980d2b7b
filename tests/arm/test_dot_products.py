"""Runs the kernels that use Arm's dot products under qemu, on processors with and without them."""

from pathlib import Path

import pytest

from tests.python_support.commands import run_command
from tools.places import ROOT

pytestmark = pytest.mark.full

KERNELS = ["bfloat16_products", "block_panels", "code_products", "dot_instructions", "rounded_rows"]
SOURCES = [
    Path(__file__).with_name("dot_products.cpp"),
    "base/narrow_float.cpp",
    "graph/panel_layout.cpp",
    *(f"compute/kernels/{name}.cpp" for name in KERNELS),
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("arm") / "dot_products"
    # The libraries' headers are the same for every processor. What needs their code is left out.
    headers = [
        "-I.",
        "-idirafter",
        "/usr/include",
        "-DFMT_HEADER_ONLY",
        "-DHWY_COMPILE_ONLY_STATIC",
    ]
    linking = ["-static", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-o", path]
    run_command(
        "aarch64-linux-gnu-g++", "-std=c++20", "-O2", *headers, *SOURCES, *linking, cwd=ROOT
    )
    return path


@pytest.mark.parametrize(
    ("processor", "instructions"),
    [("cortex-a53", []), ("neoverse-n1", ["bytes"]), ("max", ["bytes", "bfloat16"])],
)
def test_products_are_right(program, processor, instructions):
    assert run_command("qemu-aarch64", "-cpu", processor, program).splitlines() == instructions
