"""Exported models and control flow give the expected values, wherever their nodes run."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer

from tests.python_support import (
    TEST_DATA,
    assert_agree,
    assert_case_passes,
    find_cases,
    hugging_face_file,
    run_onnxruntime,
    run_troupe,
)
from tools.published_models import MINILM

PIPELINE = "--local 2 --placement pipeline"
SCATTERED = [f"--local 3 --placement random:{seed}" for seed in (1, 2, 3, 4)]


def cases_in(name):
    return pytest.mark.parametrize("case", find_cases(TEST_DATA / name), ids=lambda path: path.name)


@cases_in("models")
@pytest.mark.parametrize("where", ["", "--threads 1", PIPELINE, SCATTERED[0]])
def test_exported_model(case, where):
    assert_case_passes(case, where.split())


@cases_in("cases")
@pytest.mark.parametrize("where", ["", *SCATTERED])
def test_control_flow(case, where):
    assert_case_passes(case, where.split())


@pytest.mark.parametrize("where", ["", PIPELINE])
def test_published_minilm_embeds_sentences(where, tmp_path):
    model = hugging_face_file(MINILM, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(str(hugging_face_file(MINILM, "tokenizer.json")))
    sentences = [
        "A man is playing the guitar on stage.",
        "Someone performs music for an audience.",
        "The central bank left interest rates unchanged, and markets barely moved.",
    ]
    encodings = [tokenizer.encode(sentence) for sentence in sentences]
    tokens = [np.array(each.ids)[np.array(each.attention_mask) == 1] for each in encodings]
    ids = np.array([np.pad(row, (0, max(map(len, tokens)) - len(row))) for row in tokens])
    mask = (ids != 0).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    report = tmp_path / "report.json"
    states = run_troupe(model, inputs, [*where.split(), "--report", report])
    assert_agree(states, run_onnxruntime(model, inputs), rtol=0, atol=1e-4)

    workers = json.loads(report.read_text())["workers"]
    assert [worker["kernels_run"] > 0 for worker in workers] == [True] * (2 if where else 1)
    sums = (states[0] * mask[..., None]).sum(axis=1)
    guitar, music, bank = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    assert guitar @ music > guitar @ bank + 0.2
