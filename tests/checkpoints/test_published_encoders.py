"""Encoders agree with their ONNX exports, and with sentence-transformers."""

import json

import numpy as np
import pytest
import troupe

from tests.python_support import assert_agree, hugging_face_file, run_onnxruntime, succeed
from tests.python_support.commands import run_command, torch_python
from tests.python_support.server import Server
from tests.python_support.small_encoders import ENCODERS, write_json
from tools.places import ROOT
from tools.published_models import MINILM

SMALLEST = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PUBLISHED = [SMALLEST, "intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2", RERANKER]
SEEDED = [name for name, encoder in ENCODERS.items() if encoder.modules or encoder.labels]
TEXTS = [
    "How many people live in Zürich?",
    "",
    "The ferry leaves at nine, if the lake is calm. " * 15,
]
INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def published_embedder():
    for name in ("config.json", "modules.json", "1_Pooling/config.json"):
        hugging_face_file(SMALLEST, name)
    return hugging_face_file(SMALLEST, "model.safetensors")


def test_minilm_agrees_with_its_onnx_export():
    random = np.random.default_rng(0)
    mask = (np.arange(24) < np.array([[24], [17]])).astype(np.int64)
    inputs = {
        "input_ids": random.integers(1000, 20000, mask.shape),
        "attention_mask": mask,
        "token_type_ids": random.integers(2, size=mask.shape),
    }
    (theirs,) = run_onnxruntime(hugging_face_file(MINILM, "onnx/model.onnx"), inputs)
    tokens, embedding = troupe.InferenceSession(published_embedder()).run(None, inputs)
    assert_agree(tokens, theirs)
    sums = (theirs * mask[..., None].astype(np.float32)).sum(1)
    assert_agree(embedding, sums / np.linalg.norm(sums, axis=1, keepdims=True))


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """A folder for each model, all made in one process, since PyTorch is slow to start."""
    python = torch_python()
    folders = {name: tmp_path_factory.mktemp("job") for name in PUBLISHED + SEEDED}
    for name in PUBLISHED:
        hugging_face_file(name, "model.safetensors")
        texts = [[TEXTS[0], text] for text in TEXTS] if name == RERANKER else TEXTS
        job = {"model": name, "classifies": name == RERANKER, "texts": texts}
        write_json(folders[name] / "job.json", job)
    for name in SEEDED:
        encoder = ENCODERS[name]
        inputs = encoder.inputs(encoder.longest)
        if encoder.model_type == "mpnet":
            del inputs["token_type_ids"]
        job = {
            "model": str(encoder.write(folders[name] / "written")),
            "classifies": encoder.labels > 0,
            "inputs": {key: rows.tolist() for key, rows in inputs.items()},
        }
        write_json(folders[name] / "job.json", job)
    run_command(python, ROOT / "tools/run_sentence_transformers.py", *folders.values())
    return folders


def assert_as_expected(model, folder):
    expected = np.load(folder / "expected.npz")
    session = troupe.InferenceSession(model)
    outputs = session.run(None, {name: expected[name] for name in INPUTS if name in expected})
    names = ["logits"] if "logits" in expected else ["last_hidden_state", "sentence_embedding"]
    for name, output in zip(names, outputs, strict=True):
        # At padding, a trained model magnifies rounding: PyTorch's own float32 is off by 8e-4.
        rows = expected["attention_mask"] == 1 if name == "last_hidden_state" else ...
        assert_agree(output[rows], expected[name][rows])
    text = json.loads(succeed("inspect", model, "--json").stdout)["text"]
    assert text["score_activation"] == expected.get("score_activation")
    return text, expected


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_by_its_hub_name_it_agrees_with_sentence_transformers(name, references):
    text, expected = assert_as_expected(name, references[name])
    assert text["longest_input"] == expected["longest_input"]


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_server_gives_what_sentence_transformers_does(name, references):
    with Server(name) as server:
        if name == RERANKER:
            answer = server.ask("/v1/rerank", {"query": TEXTS[0], "documents": TEXTS}).json
            by_index = sorted(answer["results"], key=lambda result: result["index"])
            rows = [result["relevance_score"] for result in by_index]
        else:
            answer = server.ask("/v1/embeddings", {"input": TEXTS}).json
            rows = [row["embedding"] for row in answer["data"]]
    assert_agree(np.array(rows, np.float32), np.load(references[name] / "expected.npz")["answers"])


@pytest.mark.full
@pytest.mark.parametrize("spelling", ["written", "saved"])
@pytest.mark.parametrize("name", SEEDED)
def test_a_seeded_one_agrees_with_sentence_transformers(name, spelling, references):
    assert_as_expected(references[name] / spelling, references[name])
