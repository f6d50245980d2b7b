"""Programs that are built on OpenAI's API, unchanged, with published models."""

import json
import os

import numpy as np
import pytest

from tests.python_support import hugging_face_file
from tests.python_support.commands import run_command, torch_python
from tests.python_support.server import Server
from tools.places import ROOT

pytestmark = pytest.mark.full

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin"}
QUIET = os.environ | {"LANGSMITH_TRACING": "false", "HF_HUB_DISABLE_TELEMETRY": "1"}
QUIET |= {"HF_DATASETS_OFFLINE": "1"}


@pytest.fixture(scope="module")
def url(model):
    for name in (SMOLLM, MINILM):
        hugging_face_file(name, "model.safetensors")
    names = ["--name=chat", "--name=embed", "--name=caller"]
    with Server(SMOLLM, MINILM, model, *names, "--kv-cache=f32", name=None) as server:
        yield f"http://{server.address}/v1"


def test_langchain(url):
    results = json.loads(
        run_command(torch_python(), ROOT / "tools/run_langchain.py", url, env=QUIET)
    )
    assert results["responses"] == results["chat"]
    answers = results["chat"]
    assert "Paris" in answers["whole"] == answers["streamed"]
    assert answers["mood"] in ("glad", "sad")
    assert answers["squared"] in ("4", "9")
    assert answers["follow_up"].startswith("Hello")
    cat, kitten, tax = np.array(results["vectors"])
    assert cat @ kitten > 0.5 > cat @ tax


def write_tasks(folder):
    """One that is scored by likelihood, and one by what is generated."""
    rows = [{"country": country, "city": city} for country, city in CAPITALS.items()]
    (folder / "rows.json").write_text(json.dumps(rows))
    task = {"dataset_path": "json", "test_split": "test", "doc_to_target": "{{city}}"}
    task["dataset_kwargs"] = {"data_files": {"test": str(folder / "rows.json")}}
    task["dataset_kwargs"]["cache_dir"] = str(folder / "cache")
    task["doc_to_text"] = "Spain: Madrid\nPeru: Lima\n{{country}}:"
    chosen = {"output_type": "multiple_choice", "doc_to_choice": list(CAPITALS.values())}
    written = {"output_type": "generate_until", "generation_kwargs": {"until": ["\n"]}}
    written["metric_list"] = [{"metric": "exact_match", "regexes_to_ignore": [" "]}]
    for name, settings in (("chosen", chosen), ("written", written)):
        (folder / f"{name}.yaml").write_text(json.dumps(task | settings | {"task": name}))


def test_lm_evaluation_harness(url, tmp_path):
    write_tasks(tmp_path)
    settings = f"model=chat,base_url={url}/completions,tokenizer={SMOLLM},num_concurrent=2"
    flags = ["--model=local-completions", f"--model_args={settings}", "--batch_size=2"]
    flags += ["--tasks=chosen,written", f"--include_path={tmp_path}"]
    run_command(torch_python(), "-m", "lm_eval", *flags, f"--output_path={tmp_path}/out", env=QUIET)
    (report,) = (tmp_path / "out").rglob("results_*.json")
    results = json.loads(report.read_text())["results"]
    assert (results["chosen"]["acc,none"], results["written"]["exact_match,none"]) == (1, 1)
