"""ONNX values as files and as NumPy holds them, for tests and benchmarks.

A tensor is an array, a sequence is a list, and an optional is what it holds or else None.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

Value = Any


def fed_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The inputs that input_0.pb, input_1.pb and so on stand for."""
    defaults = {initializer.name for initializer in model.graph.initializer}
    return [port for port in model.graph.input if port.name not in defaults]


def serialize(value: Value, declared: onnx.TypeProto) -> bytes:
    match declared.WhichOneof("value"):
        case "sequence_type":
            return bytes(numpy_helper.from_list(value).SerializeToString())
        case "optional_type":
            return bytes(numpy_helper.from_optional(value).SerializeToString())
    return bytes(numpy_helper.from_array(np.asarray(value)).SerializeToString())


def deserialize(data: bytes, declared: onnx.TypeProto) -> Value:
    match declared.WhichOneof("value"):
        case "sequence_type":
            return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
        case "optional_type":
            return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def write_inputs(folder: Path, model: onnx.ModelProto, inputs: Mapping[str, Value]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, port in enumerate(fed_inputs(model)):
        (folder / f"input_{index}.pb").write_bytes(serialize(inputs[port.name], port.type))


def read_outputs(folder: Path, model: onnx.ModelProto) -> list[Value]:
    return [
        deserialize((folder / f"output_{index}.pb").read_bytes(), port.type)
        for index, port in enumerate(model.graph.output)
    ]


def difference(got: Value, want: Value, rtol: float = 1e-4, atol: float = 1e-5) -> str | None:
    """The first way in which two values differ. Only floats may, and only within the tolerance."""
    if got is None or want is None:
        return None if got is want else f"got {got!r} for {want!r}"
    if isinstance(got, Sequence) or isinstance(want, Sequence):
        return _sequence_difference(got, want, rtol, atol)

    got, want = np.asarray(got), np.asarray(want)
    are_strings = got.dtype.kind in "OUS" and want.dtype.kind in "OUS"
    if got.shape != want.shape or (got.dtype != want.dtype and not are_strings):
        return f"got {got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "OUSbiu":
        equal = np.asarray(got == want)
    else:
        exact = complex if want.dtype.kind == "c" else float
        equal = np.isclose(got.astype(exact), want.astype(exact), rtol, atol, equal_nan=True)
    if equal.all():
        return None
    first = tuple(int(index) for index in np.argwhere(~equal)[0])
    wrong = equal.size - np.count_nonzero(equal)
    return f"{wrong} of {equal.size} differ; at {list(first)}, got {got[first]} for {want[first]}"


def _sequence_difference(got: Value, want: Value, rtol: float, atol: float) -> str | None:
    if not (isinstance(got, Sequence) and isinstance(want, Sequence)):
        return f"got a {type(got).__name__} for a {type(want).__name__}"
    if len(got) != len(want):
        return f"got {len(got)} items for {len(want)}"
    for index, (got_item, want_item) in enumerate(zip(got, want)):
        if problem := difference(got_item, want_item, rtol, atol):
            return f"item {index}: {problem}"
    return None


def assert_agree(got: Value, want: Value, rtol: float = 1e-4, atol: float = 1e-5) -> None:
    if problem := difference(got, want, rtol, atol):
        raise AssertionError(problem)
