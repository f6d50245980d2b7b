"""What the Python tests share: running Troupe and ONNX Runtime, comparing, and test models."""

from tests.python_support.cases import (
    NODE_TESTS,
    TEST_DATA,
    Verdict,
    assert_case_passes,
    find_cases,
    judge_all,
    judge_case,
)
from tests.python_support.downloads import hugging_face_file, silero_vad
from tests.python_support.program import (
    Refused,
    Worker,
    run_onnxruntime,
    run_troupe,
    start_troupe,
    succeed,
    troupe,
)
from tools.places import built_program
from tools.values import assert_agree, difference

__all__ = [
    "NODE_TESTS",
    "TEST_DATA",
    "Refused",
    "Verdict",
    "Worker",
    "assert_agree",
    "assert_case_passes",
    "built_program",
    "difference",
    "find_cases",
    "hugging_face_file",
    "judge_all",
    "judge_case",
    "run_onnxruntime",
    "run_troupe",
    "silero_vad",
    "start_troupe",
    "succeed",
    "troupe",
]
