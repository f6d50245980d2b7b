"""Exports a cell as a case: model.mindir, with inputs and the outputs that they should give."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import mindspore
import numpy as np
from mindspore import Tensor, nn

from tools.mindir.networks import NETWORKS
from tools.mindir.snippets import INPUTS, Array, Snippet, draw_input

DATA_SETS = 3


def leaves(result: Any) -> Iterator[Array]:
    if isinstance(result, dict):
        yield from leaves(list(result.values()))
    elif isinstance(result, tuple | list):
        for item in result:
            yield from leaves(item)
    elif isinstance(result, Tensor):
        yield result.asnumpy().copy()
    elif result is not None:
        yield np.asarray(result, "float32" if isinstance(result, float) else None)


def randomize(cell: nn.Cell, random: np.random.Generator) -> None:
    """Biases and statistics begin as zeros and ones, which would hide their misuse."""
    for name, parameter in cell.parameters_and_names():
        values = parameter.asnumpy()
        if values.dtype.kind != "f":
            continue
        if name.endswith(("variance", "running_var", "gamma")):
            values = random.uniform(0.5, 1.5, values.shape)
        else:
            fan_in = values.size // len(values) if values.ndim > 1 else 4
            values = random.standard_normal(values.shape) / np.sqrt(fan_in)
        parameter.set_data(Tensor(values, parameter.dtype))


def run_eagerly(cell: nn.Cell, *inputs: Array) -> Any:
    return cell(*map(Tensor, inputs))


def write_data(folder: Path, run: Callable[..., Any], inputs: Sequence[Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "inputs.npz", *inputs)
    np.savez(folder / "outputs.npz", *leaves(run(*(x.copy() for x in inputs))))


def write_model(folder: Path, cell: nn.Cell, declared: Sequence[Tensor]) -> None:
    mindspore.export(cell, *declared, file_name=str(folder / "model"), file_format="MINDIR")


def cell_of(snippet: Snippet, folder: Path) -> nn.Cell:
    """MindSpore compiles source text, which it reads from the cell's file."""
    folder.mkdir(parents=True, exist_ok=True)
    source = folder / f"{snippet.name}.py"
    source.write_text(snippet.module())
    spec = importlib.util.spec_from_file_location(snippet.name, source)
    assert spec and spec.loader
    module = sys.modules[snippet.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Net()


def declare(name: str, example: Array) -> Tensor:
    tensor, shape = Tensor(example), INPUTS[name][1]
    return Tensor(shape=shape, dtype=tensor.dtype) if None in shape else tensor


def export_snippet(snippet: Snippet, folder: Path) -> None:
    random = np.random.default_rng(0)
    cell = cell_of(snippet, folder)
    randomize(cell, random)
    names = snippet.inputs()
    data_sets = [[draw_input(name, random) for name in names] for _ in range(DATA_SETS)]
    reference = cell_of(snippet.reference, folder) if snippet.reference else cell
    run = snippet.run_in_numpy if snippet.has_aliases() else partial(run_eagerly, reference)
    for number, inputs in enumerate(data_sets):
        write_data(folder / f"data_{number}", run, inputs)
    write_model(folder, cell, list(map(declare, names, data_sets[0])))


def export_network(name: str, folder: Path) -> None:
    random = np.random.default_rng(0)
    make_cell, draw_inputs = NETWORKS[name]
    cell = make_cell()
    randomize(cell, random)
    inputs = draw_inputs(random)
    write_data(folder / "data_0", partial(run_eagerly, cell), inputs)
    write_model(folder, cell, list(map(Tensor, inputs)))
