"""Writes a case as a backend-test folder, through either of PyTorch's exporters."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import onnx
import torch
from google.protobuf.message import Message
from onnx import numpy_helper
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS

from tools.torch_models.cases import Case, Inputs
from tools.torch_models.decoders import Decoder, traceable_causal_mask

LEGACY_OPSET = 17
EXPORTERS = ("legacy", "dynamo")


def export_legacy(case: Case, path: Path) -> None:
    masks = ALL_MASK_ATTENTION_FUNCTIONS._global_mapping
    with mock.patch.dict(masks, sdpa=traceable_causal_mask):
        torch.onnx.export(
            case.module,
            case.example,
            path,
            input_names=list(case.inputs),
            output_names=list(case.outputs),
            dynamic_axes=case.inputs | case.outputs,
            opset_version=LEGACY_OPSET,
            dynamo=False,
        )


def export_dynamo(case: Case, path: Path) -> None:
    shapes: list[Any] = list(case.inputs.values())
    if isinstance(case.module, Decoder):
        shapes[3:] = [tuple(shapes[3:])]  # torch.export sees *past as one argument.
    torch.onnx.export(
        case.module,
        case.example,
        path,
        input_names=list(case.inputs),
        output_names=list(case.outputs),
        dynamic_shapes=tuple(shapes),
        optimize=case.optimize,
        external_data=False,
        verbose=False,
        dynamo=True,
    )


def strip_annotations(message: Message) -> None:
    """Remove the exporter's stack traces, which are bulky and name local files."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                strip_annotations(child)


def write_tensors(folder: Path, stem: str, names: Sequence[str], tensors: Inputs) -> None:
    for index, (name, tensor) in enumerate(zip(names, tensors, strict=True)):
        proto = numpy_helper.from_array(tensor.numpy(), name)
        onnx.save_tensor(proto, folder / f"{stem}_{index}.pb")


def write_case(case: Case, exporter: str, tolerance: float, folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    for index, inputs in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir(parents=True)
        write_tensors(data_set, "input", list(case.inputs), inputs)
        write_tensors(data_set, "output", list(case.outputs), case.module(*inputs))
    (folder / "data.json").write_text(json.dumps({"rtol": tolerance, "atol": tolerance}) + "\n")
    if case.generation:
        (folder / "generation.json").write_text(json.dumps(case.generation) + "\n")

    path = folder / "model.onnx"
    export = export_dynamo if exporter == "dynamo" else export_legacy
    export(case, path)
    model = onnx.load(path)
    strip_annotations(model)
    onnx.save(model, path)
    onnx.checker.check_model(path)
