"""Random chains of products, and of what hands their pieces on or must join them."""

import math

import numpy as np
import pytest

from tests.conformance.random_model import RandomModel

CHAINS_OF_MODEL = 8
LINKS_OF_CHAIN = 7


class Chains(RandomModel):
    def declared_shape(self, name):
        return ["rows", *self.inputs[name].shape[1:]]

    def sizes(self, *numbers):
        return self.given(np.array(numbers, np.int64), constant=True)

    def axis(self, shape):
        """Its number, and that as a model may write it."""
        axis = self.between(0, len(shape) - 1)
        return axis, self.pick(axis, axis - len(shape))


def product(m, x, shape):
    columns = m.pick(2, 6, 12, 24, 35, 48)
    bound = shape[-1] ** -0.5
    matrix = m.floats([shape[-1], columns], -bound, bound, constant=True)
    if len(shape) == 2 and m.pick(True, False):
        bias = m.floats(m.pick([], [columns], [1, columns]), constant=True)
        return m.node("Gemm", x, matrix, bias, alpha=0.5), [shape[0], columns]
    return m.node("MatMul", x, matrix), [*shape[:-1], columns]


def split_axis(m, x, shape):
    factor = m.pick(*(n for n in range(1, shape[-1] + 1) if shape[-1] % n == 0))
    parts = [factor, shape[-1] // factor]
    if m.pick(True, False):
        asked = m.sizes(*[0] * (len(shape) - 1), *m.pick(parts, [-1, parts[1]], [factor, -1]))
    else:
        asked = m.node("Concat", m.node("Shape", x, end=-1), m.sizes(*parts), axis=0)
    return m.node("Reshape", x, asked), [*shape[:-1], *parts]


def flatten(m, x, shape):
    axis = m.between(1, len(shape) - 1)
    return m.node("Flatten", x, axis=axis), [math.prod(shape[:axis]), math.prod(shape[axis:])]


def transpose(m, x, shape):
    order = m.random.permutation(len(shape)).tolist()
    return m.node("Transpose", x, perm=order), [shape[axis] for axis in order]


def add_and_drop_axis(m, x, shape):
    axis = m.sizes(m.axis(shape)[0])
    return m.node("Squeeze", m.node("Tanh", m.node("Unsqueeze", x, axis)), axis), shape


def broadcast(m, x, shape):
    other = m.floats([m.pick(n, 1) for n in shape[m.between(0, len(shape)) :]], constant=True)
    return m.node(m.pick("Add", "Mul", "Max"), *m.pick((x, other), (other, x))), shape


def rejoin(m, x, shape):
    mixed = m.node("MatMul", x, m.floats([shape[-1]] * 2, -0.2, 0.2, constant=True))
    return m.node("Add", mixed, x), shape


def concatenate(m, x, shape):
    axis, written = m.axis(shape)
    longer = [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]]
    return m.node("Concat", x, m.node("Neg", x), axis=written), longer


def cut(m, x, shape):
    axis, written = m.axis(shape)
    first = m.between(0, shape[axis] - 1)
    shorter = [*shape[:axis], shape[axis] - first, *shape[axis + 1 :]]
    return m.node("Slice", x, m.sizes(first), m.sizes(1 << 30), m.sizes(written)), shorter


def softmax(m, x, shape):
    return m.node("Softmax", x, axis=m.axis(shape)[1]), shape


def normalize(m, x, shape):
    axis, written = m.axis(shape)
    scale = m.floats(shape[axis:], constant=True)
    operator = m.pick("LayerNormalization", "RMSNormalization")
    return m.node(operator, x, scale, axis=written, epsilon=0.1), shape


def square(m, x, shape):
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    products = m.node("MatMul", x, m.node("Transpose", x, perm=order))
    return m.node("Tanh", products), [*shape[:-1], shape[-2]]


LINKS = [product, split_axis, split_axis, flatten, transpose, transpose, add_and_drop_axis]
LINKS += [broadcast, rejoin, concatenate, cut, softmax, normalize, square]


@pytest.mark.parametrize("seed", range(24))
def test_chains(seed):
    m = Chains(seed, opset=23)
    rows = m.pick(1, 3, 4)
    for _ in range(CHAINS_OF_MODEL):
        shape = [rows, *m.pick([32], [2, 24])]
        x = m.floats(shape)
        for link in [product, *(m.pick(*LINKS) for _ in range(m.between(1, LINKS_OF_CHAIN)))]:
            x, shape = link(m, x, shape)
        m.outputs.append(product(m, x, shape)[0] if m.pick(True, False) else x)
    rewrites = ["--no-rewrites"] if seed % 4 == 0 else []
    m.check(["--local", 2 + seed % 3, "--threads", 1, "--placement", "tensor", *rewrites])
