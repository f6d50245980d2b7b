"""Troupe as an ONNX backend: `onnx.backend.test.BackendTest(troupe.backend)` tests it.

Other keywords than those named are InferenceSession's, such as `local=2`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from troupe._core import DEFAULT_OPSET
from troupe._errors import InputError
from troupe._extras import extra
from troupe._launch import StrPath
from troupe._session import InferenceSession

with extra("onnx"):
    import onnx
    from onnx.backend.base import BackendRep, namedtupledict

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_Model = onnx.ModelProto | StrPath | bytes

# ONNX's test runner passes a case's tolerances on to prepare().
_RUNNER_KEYWORDS = ("rtol", "atol")


class _Prepared(BackendRep):
    def __init__(self, session: InferenceSession, outputs: list[str]) -> None:
        self._session = session
        self._outputs = namedtupledict("Outputs", outputs)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs by name, in order, or a single array. Outputs go by name or by position."""
        if not isinstance(inputs, Mapping):
            values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
            ports = self._session.get_inputs() + self._session.get_overridable_initializers()
            if len(values) > len(ports):
                raise InputError(f"{len(values)} values are given for {len(ports)} inputs")
            inputs = {port.name: value for port, value in zip(ports, values)}
        return self._outputs(*self._session.run(None, inputs, **kwargs))


def supports_device(device: str) -> bool:
    return device.split(":")[0] == "CPU"


def is_compatible(model: _Model, device: str = "CPU", **kwargs: Any) -> bool:
    """Judges only the device, so that prepare() can say what a model lacks."""
    return supports_device(device)


def prepare(model: _Model, device: str = "CPU", **kwargs: Any) -> BackendRep:
    if not supports_device(device):
        raise InputError(f"the device {device} is not supported")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    keywords = {name: value for name, value in kwargs.items() if name not in _RUNNER_KEYWORDS}
    session = InferenceSession(source, **keywords)
    return _Prepared(session, [port.name for port in session.get_outputs()])


def run_model(model: _Model, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str = "CPU",
    outputs_info: object = None,
    *,
    opset_version: int = DEFAULT_OPSET,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """`inputs` go by name, or in the order of those that the node does not leave out."""
    names = [name for name in node.input if name]
    feed = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs))
    graph = onnx.helper.make_graph(
        [node],
        "node",
        [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names)],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
    )
    versions = {node.domain: 1, "": opset_version}
    opsets = [onnx.helper.make_opsetid(domain, version) for domain, version in versions.items()]
    return run_model(onnx.helper.make_model(graph, opset_imports=opsets), feed, device, **kwargs)
