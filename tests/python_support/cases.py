"""Folders laid out as ONNX's backend tests.

Each has model.onnx, test_data_set_N/{input_K,output_K}.pb, and perhaps tolerances in data.json.
"""

import json
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

import onnx

from tests.python_support.program import Argument, Refused, run_for_outputs
from tools.places import ROOT
from tools.values import difference, read_outputs

TEST_DATA = ROOT / "tests/data"
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"

DEFAULT_TOLERANCE = {"rtol": 1e-3, "atol": 1e-6}
# ONNX's own runner allows bfloat16 this much: its expected values were truncated, not rounded.
BFLOAT16_RTOL = 2**-6


class Verdict(NamedTuple):
    kind: Literal["passed", "refused", "wrong", "crashed"]
    reason: str = ""


def find_cases(top: Path) -> list[Path]:
    cases = sorted(model.parent for model in top.glob("*/model.onnx"))
    assert cases, f"{top} holds no case"
    return cases


def judge_case(case: Path, flags: Sequence[Argument] = ()) -> Verdict:
    model = onnx.load(case / "model.onnx", load_external_data=False)
    settings = case / "data.json"
    tolerance = DEFAULT_TOLERANCE | (json.loads(settings.read_text()) if settings.exists() else {})
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets, f"{case} has no data"
    for data in data_sets:
        try:
            outputs = run_for_outputs(case / "model.onnx", model, ["--inputs", data, *flags])
        except Refused as refusal:
            return Verdict("refused", str(refusal))
        except (AssertionError, OSError, subprocess.TimeoutExpired) as failure:
            return Verdict("crashed", str(failure))
        for port, got, want in zip(model.graph.output, outputs, read_outputs(data, model)):
            rtol = tolerance["rtol"]
            if port.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
                rtol = max(rtol, BFLOAT16_RTOL)
            if problem := difference(got, want, rtol, tolerance["atol"]):
                return Verdict("wrong", f"{data.name}, output {port.name}: {problem}")
    return Verdict("passed")


def judge_all(cases: Sequence[Path], flags: Sequence[Argument] = ()) -> dict[Path, Verdict]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(cases, pool.map(lambda case: judge_case(case, flags), cases)))


def assert_case_passes(case: Path, flags: Sequence[Argument] = ()) -> None:
    verdict = judge_case(case, flags)
    assert verdict.kind == "passed", f"{case.name} {verdict.kind}: {verdict.reason}"
