"""ONNX's operators as functions."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from troupe import _core

Apply = Callable[[_core.Operator, tuple[Any, ...]], list[Any]]


class OperatorFunction(Protocol):
    def __call__(
        self, *inputs: Any, outputs: int = ..., opset: int = ..., **attributes: Any
    ) -> Any: ...


class Operators:
    """Has each operator under its ONNX name: `ops.Softmax(x, axis=1)`.

    Inputs go by position, with None for one that is left out, and attributes by keyword.
    `outputs=N` gives a tuple of N results, and `opset=N` the meaning that it had in that opset.
    """

    def __init__(self, apply: Apply) -> None:
        self._apply = apply

    def __getattr__(self, name: str) -> OperatorFunction:
        if not name[:1].isupper():
            raise AttributeError(f"there is no operator {name}: their names are like MatMul")
        apply = self._apply

        def function(
            *inputs: Any, outputs: int = 1, opset: int = _core.DEFAULT_OPSET, **attributes: Any
        ) -> Any:
            if attributes:
                given = {key: _plain(value) for key, value in attributes.items()}
                operator = _core.Operator(name, given, outputs, opset)
            else:
                operator = _without_attributes(name, outputs, opset)
            results = apply(operator, inputs)
            return results[0] if outputs == 1 else tuple(results)

        function.__name__ = function.__qualname__ = name
        setattr(self, name, function)
        return function


@functools.lru_cache(maxsize=1024)
def _without_attributes(name: str, outputs: int, opset: int) -> _core.Operator:
    return _core.Operator(name, {}, outputs, opset)


def _plain(attribute: Any) -> Any:
    """NumPy's scalars as Python's, so that only an array is a tensor."""
    if isinstance(attribute, list | tuple):
        return [_plain(item) for item in attribute]
    return attribute.item() if isinstance(attribute, np.generic) else attribute


ops = Operators(_core.run_eagerly)
