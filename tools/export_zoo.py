#!/usr/bin/env python3
"""Export full-size networks of many kinds, with seeded random weights, for bench/compare.py.

    export_zoo.py DIR [NAME...]

Each becomes DIR/NAME_zoo/model.onnx, with one input of a fixed shape. The benchmark makes their
quantised and float16 forms itself. Run it in an environment with tools/requirements-torch.txt.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import transformers as library
from torch import Tensor, nn

OPSET = 17
IMAGE = (1, 3, 224, 224)
FRAMES = (200, 1, 128)
B0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280, "image_size": 224}
REGNET_400 = {"depths": [1, 3, 6, 6], "hidden_sizes": [48, 104, 208, 440], "groups_width": 8}
MINILM = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}

NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "resnet50": (lambda: library.ResNetModel(library.ResNetConfig()), IMAGE),
    "mobilenet": (lambda: library.MobileNetV2Model(library.MobileNetV2Config()), IMAGE),
    "efficientnet": (lambda: library.EfficientNetModel(library.EfficientNetConfig(**B0)), IMAGE),
    "regnet": (lambda: library.RegNetModel(library.RegNetConfig(**REGNET_400)), IMAGE),
    "convnext": (lambda: library.ConvNextModel(library.ConvNextConfig()), IMAGE),
    "swin": (lambda: library.SwinModel(library.SwinConfig()), IMAGE),
    "minilm": (lambda: library.BertModel(library.BertConfig(**MINILM)), (1, 128)),
    "whisper": (lambda: library.WhisperModel(library.WhisperConfig()).encoder, (1, 80, 3000)),
    "wav2vec2": (
        lambda: library.Wav2Vec2Model(library.Wav2Vec2Config(num_hidden_layers=2)),
        (1, 32_000),
    ),
    "lstm": (lambda: nn.LSTM(FRAMES[-1], 256, num_layers=2, bidirectional=True), FRAMES),
    "gru": (lambda: nn.GRU(FRAMES[-1], 256, num_layers=2, bidirectional=True), FRAMES),
}


class Features(nn.Module):
    """A network without its further outputs."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)[0]


def settle_statistics(network: nn.Module, shape: tuple[int, ...]) -> None:
    """Without them, a deep network's activations shrink until they are subnormal."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_parameters()
        norm.momentum = None
        norm.train()
    if norms:
        network(torch.randn(2, *shape[1:]))
    network.eval()


@torch.no_grad()
def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    make, shape = NETWORKS[name]
    network = Features(make()).eval()
    settle_statistics(network, shape)
    reads_text = isinstance(network.network, library.BertModel)
    example = torch.randint(1000, shape) if reads_text else torch.randn(shape)
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        network,
        (example,),
        folder / "model.onnx",
        input_names=["input_ids" if reads_text else "x"],
        opset_version=OPSET,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NETWORKS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NETWORKS):
        parser.error(f"there is no network {', '.join(sorted(unknown))}")
    for name in arguments.names or NETWORKS:
        export(name, arguments.folder / f"{name}_zoo")


if __name__ == "__main__":
    main()
