"""Runs transformers on the small checkpoints. Start it through tools.newer_transformers.

It renews tests/data/checkpoints or, with --into, writes the checkpoints with their logits.
"""

import argparse
import copy
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import safe_open

from tools import small_checkpoints as small
from tools.checkpoint_cases import CASES, Settings


def model_class(config: Settings) -> Any:
    if "text_config" in config:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def as_saved(config: Settings) -> tuple[Settings, dict[str, list[int]]]:
    """The settings with the model's class, and the shapes of the tensors that it saves."""
    model = model_class(config).from_config(
        transformers.AutoConfig.for_model(**copy.deepcopy(config))
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        with safe_open(f"{folder}/model.safetensors", "np") as file:
            shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
    return {"architectures": [type(model).__name__], **config}, shapes


def load(config: Settings, folder: Path) -> Any:
    model, report = model_class(config).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if any(report.values()):
        raise ValueError(f"transformers did not take {folder} as it is: {report}")
    return model


@torch.no_grad()
def logits_of(model: Any, tokens: list[int]) -> Any:
    return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()


def answer_to(model: Any, prompt: list[int]) -> Settings:
    tokens = list(prompt)
    for _ in range(small.GREEDY_TOKENS):
        tokens.append(int(logits_of(model, tokens)[-1].argmax()))
    scores = small.next_token_scores(logits_of(model, prompt), prompt)
    return {"greedy": tokens[len(prompt) :], "scores": scores.round(5).tolist()}


def renew_record(name: str) -> None:
    config, shapes = as_saved(CASES[name])
    with tempfile.TemporaryDirectory() as folder:
        model = load(config, small.write_folder(Path(folder), config, small.random_tensors(shapes)))
        answers = [answer_to(model, prompt) for prompt in small.PROMPTS]
    parts = {"config": config, "tensors": shapes, "answers": answers}
    lines = [f'"{key}":{json.dumps(part, separators=(",", ":"))}' for key, part in parts.items()]
    (small.RECORDS / f"{name}.json").write_text("{" + ",\n".join(lines) + "}\n")


def write_with_logits(name: str, folder: Path, seed: int) -> None:
    config, shapes = as_saved(CASES[name])
    model = load(config, small.write_folder(folder, config, small.random_tensors(shapes, seed)))
    for index, prompt in enumerate(small.PROMPTS):
        np.save(folder / f"logits_{index}.npy", logits_of(model, prompt))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--into", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    for name in arguments.names:
        if arguments.into:
            write_with_logits(name, arguments.into / name, arguments.seed)
        else:
            renew_record(name)


if __name__ == "__main__":
    main()
