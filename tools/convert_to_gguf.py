"""Runs llama.cpp's converter on checkpoints that have no tokenizer, and writes float32.

Start it through tools.newer_transformers.
"""

import argparse
import json
import sys
from pathlib import Path

from tools.small_checkpoints import VOCABULARY


def convert(folder: Path, fused: bool) -> None:
    import gguf
    from conversion import ModelBase, ModelType, get_model_architecture, get_model_class

    # For Gemma 3, it cuts the embeddings down to the tokenizer's size.
    tokenizer = {"model": {"vocab": list(range(VOCABULARY))}, "added_tokens": []}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = ModelBase.load_hparams(folder, False)
    converter = get_model_class(get_model_architecture(settings, ModelType.TEXT))
    converter.set_vocab = lambda self: None
    converter.no_mtp = True
    output = folder / ("fused.gguf" if fused else "plain.gguf")
    can_fuse_experts = gguf.MODEL_TENSOR.FFN_GATE_UP_EXP in gguf.MODEL_TENSORS[converter.model_arch]
    options = {"fuse_qkv": fused, "fuse_gate_up_exps": fused and can_fuse_experts}
    converter(folder, gguf.LlamaFileType.ALL_F32, output, **options).write()
    (folder / "tokenizer.json").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_cpp", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    sys.path[:0] = [str(arguments.llama_cpp), str(arguments.llama_cpp / "gguf-py")]
    for folder in arguments.folders:
        for fused in (False, True):
            convert(folder, fused)


if __name__ == "__main__":
    main()
