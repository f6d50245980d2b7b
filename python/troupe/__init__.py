"""Troupe runs ONNX models on one machine or many, behind ONNX Runtime's interface.

import troupe as ort

session = ort.InferenceSession("model.onnx", local=2)
outputs = session.run(None, {"x": array})
"""

from troupe._builder import Function, ProgramBuilder
from troupe._core import VERSION as _VERSION
from troupe._core import Term
from troupe._errors import CancelledError, ClusterError, Error, InputError, LimitError, ModelError
from troupe._generator import Generator
from troupe._metadata import ModelMetadata, NodeArg
from troupe._operators import ops
from troupe._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from troupe._providers import get_all_providers, get_available_providers, get_device
from troupe._session import InferenceSession

__version__ = _VERSION

__all__ = [
    "CancelledError",
    "ClusterError",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Function",
    "Generator",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "LimitError",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
    "ProgramBuilder",
    "RunOptions",
    "SessionOptions",
    "Term",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "ops",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
