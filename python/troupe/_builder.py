"""Builds ONNX programs whose functions may be recursive, and may be values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from troupe import _core
from troupe._arrays import element_name
from troupe._core import Term
from troupe._errors import InputError
from troupe._metadata import Dimension
from troupe._operators import Operators


class Function:
    """One function of a program. Its methods add nodes, and return the terms that those make.

    Wherever a term is expected, an array or a number becomes a constant, and a Function becomes a
    function value.
    """

    def __init__(self, function: _core.Function, parameter_count: int) -> None:
        """Made by a ProgramBuilder."""
        self._function = function
        self.parameters = tuple(function.parameter(index) for index in range(parameter_count))
        self.ops = Operators(lambda operator, inputs: function.apply(operator, self._terms(inputs)))

    def partial(self, function: Function | Term, *bound: Any) -> Term:
        """A function value, with leading arguments bound."""
        return self._function.partial(_callee(function), self._terms(bound))

    def switch(self, condition: Any, if_true: Function | Term, if_false: Function | Term) -> Term:
        """One of two function values."""
        return self._function.switch(*self._terms([condition, if_true, if_false]))

    def switch_layer(self, index: Any, *functions: Function | Term) -> Term:
        """One of several function values. A negative index counts from the end."""
        return self._function.switch_layer(self._term(index), self._terms(functions))

    def call(self, function: Function | Term, *arguments: Any, outputs: int = 1) -> Any:
        """Its result, or a tuple of `outputs` results. It need not be finished, and may be this."""
        if outputs < 1:
            raise InputError(f"a call cannot have {outputs} outputs")
        results = self._function.call(_callee(function), self._terms(arguments), outputs)
        return results[0] if outputs == 1 else tuple(results)

    def returns(self, *results: Any) -> None:
        self._function.returns(self._terms(results))

    def _terms(self, operands: Iterable[Any]) -> list[Term]:
        return [self._term(operand) for operand in operands]

    def _term(self, operand: Any) -> Term:
        if isinstance(operand, Term):
            return operand
        if isinstance(operand, Function):
            return self.partial(operand)
        return Term() if operand is None else self._function.constant(operand)


class ProgramBuilder:
    """A program being built. The parameters of `main` are its inputs, and the results its outputs.

    Each input has a NumPy type and a shape, as in `{"x": ("float32", ["batch", 4])}`.
    """

    def __init__(
        self, inputs: Mapping[str, tuple[Any, Sequence[Dimension] | None]], outputs: Sequence[str]
    ) -> None:
        ports = [
            _core.Port(name, element_name(dtype), shape) for name, (dtype, shape) in inputs.items()
        ]
        self._program = _core.Program(ports, outputs)
        self.main = Function(self._program.main(), len(ports))

    def function(self, name: str, parameter_count: int) -> Function:
        return Function(self._program.function(name, parameter_count), parameter_count)

    def build(self) -> bytes:
        """Checks the program and returns it as an ONNX file, which InferenceSession takes."""
        return self._program.build()


def _callee(function: Function | Term) -> _core.Function | Term:
    return function._function if isinstance(function, Function) else function
