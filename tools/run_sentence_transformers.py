"""Notes what sentence-transformers makes of some models. It needs PyTorch.

Each argument is a folder with a job.json: the model, whether it classifies, and either texts or
inputs. The folder gets expected.npz, with the inputs and outputs as Troupe names them. A model that
is given inputs is saved there too, in the library's newest spelling.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
OUTPUTS = {
    "token_embeddings": "last_hidden_state",
    "sentence_embedding": "sentence_embedding",
    "scores": "logits",
}


def run(folder: Path, job: dict[str, Any]) -> None:
    model = (CrossEncoder if job["classifies"] else SentenceTransformer)(job["model"]).eval()
    if "texts" in job:
        features = model.preprocess(job["texts"])
    else:
        features = {name: torch.tensor(rows) for name, rows in job["inputs"].items()}
        model.save(str(folder / "saved"), create_model_card=False)
    arrays = {name: features[name].numpy() for name in INPUTS if name in features}
    with torch.no_grad():
        results = model(features)
    arrays |= {ours: results[name].numpy() for name, ours in OUTPUTS.items() if name in results}
    arrays["longest_input"] = model.max_seq_length
    if "texts" in job:
        arrays["answers"] = (model.predict if job["classifies"] else model.encode)(job["texts"])
    if job["classifies"]:
        arrays["score_activation"] = type(model.activation_fn).__name__
    np.savez(folder / "expected.npz", **arrays)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        run(Path(argument), json.loads(Path(argument, "job.json").read_text()))
