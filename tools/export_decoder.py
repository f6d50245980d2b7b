#!/usr/bin/env python3
"""Export a trained language model from Hugging Face as a folder that Troupe generates from.

    export_decoder.py REPOSITORY DIR [--prompt TEXT]

DIR gets model.onnx, the model's configuration and tokenizer, and generation.json: the prompt's ids
and what transformers makes of them greedily. It needs tools/requirements-torch.txt.
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import torch
import transformers

from tools.torch_models.decoders import GREEDY_LENGTH, decoder_case
from tools.torch_models.exporters import export_legacy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", metavar="REPOSITORY")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--prompt", default="The three primary colours are", metavar="TEXT")
    args = parser.parse_args()

    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.repository)
    network = transformers.AutoModelForCausalLM.from_pretrained(
        args.repository, dtype=torch.float32, attn_implementation="sdpa"
    )
    for part in (tokenizer, network.config, network.generation_config):
        part.save_pretrained(args.folder)
    export_legacy(decoder_case(network, "full"), args.folder / "model.onnx")

    prompt = tokenizer(args.prompt, return_tensors="pt")
    tokens = network.generate(**prompt, max_new_tokens=GREEDY_LENGTH, do_sample=False)[0].tolist()
    length = prompt.input_ids.shape[1]
    generation = {
        "prompt": tokens[:length],
        "greedy": tokens[length:],
        "text": tokenizer.decode(tokens),
    }
    (args.folder / "generation.json").write_text(json.dumps(generation) + "\n")


if __name__ == "__main__":
    main()
