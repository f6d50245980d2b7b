"""A module with inputs to test it on, and weights that make that test mean something."""

from dataclasses import dataclass

import torch
import transformers
from torch import Tensor, nn

Axes = dict[int, str]
Inputs = tuple[Tensor, ...]


@dataclass
class Case:
    """A module with flat tensor inputs and outputs, and the inputs to test it on."""

    module: nn.Module
    inputs: dict[str, Axes]
    outputs: dict[str, Axes]
    example: Inputs  # Traced for export; a dynamic axis of length 0 or 1 would become fixed.
    data_sets: list[Inputs]
    optimize: bool = True
    generation: dict[str, list[int]] | None = None


def randomize(network: nn.Module) -> None:
    """Draw weights that keep activations near 1, so that every layer affects the output."""
    for layer in network.modules():
        if isinstance(layer, nn.Embedding):
            layer.weight.normal_(std=layer.embedding_dim**-0.5)
        elif isinstance(layer, transformers.Conv1D):
            layer.weight.normal_(std=layer.nx**-0.5)
        elif isinstance(layer, nn.Linear | nn.Conv2d):
            layer.weight.normal_(std=layer.weight[0].numel() ** -0.5)
        elif isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_(std=0.1)
            layer.running_var.uniform_(0.7, 1.3)
    # Exporters merge equal tensors, and fresh biases and norm scales are all equal.
    for parameter in network.parameters():
        if parameter.dim() == 1:
            parameter.add_(0.05 * torch.randn_like(parameter))


def padding_mask(batch: int, length: int) -> Tensor:
    """Row r ends in 2r positions of padding."""
    kept = length - 2 * torch.arange(batch)
    return (torch.arange(length) < kept[:, None]).long()
