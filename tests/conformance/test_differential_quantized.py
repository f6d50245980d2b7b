"""Quantised operators against ONNX Runtime, to one step, with the rewrites and without."""

import numpy as np
import pytest

from tests.conformance.random_model import RandomModel
from tools.fused_llama import EXTRA

CASES_OF_MODEL = 8


class QuantizedModel(RandomModel):
    def __init__(self, seed, dtype):
        super().__init__(seed, opset=19)
        self.dtype = dtype

    def levels(self, *shape):
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(self.dtype)

    def scale(self, low=0.01, high=0.05):
        """With its zero point."""
        return [self.floats((), low, high, constant=True), self.given(self.levels(), True)]

    def tensor(self, *shape):
        return [self.given(self.levels(*shape)), *self.scale()]

    def weights_of(self, columns, *shape):
        # Seven bits, which ONNX Runtime's sums of pairs do not saturate on.
        codes = self.random.integers(-63, 64, shape).astype(np.int8)
        scales = self.floats(columns, 0.001, 0.002, constant=True)
        return [self.given(codes, True), scales, self.given(np.zeros(columns, np.int8), True)]

    def bias(self, count):
        return self.given(np.array(self.integers(-9000, 9000, count), np.int32), True)

    def image(self):
        return (self.size(2), self.size(70), self.size(9, 3), self.size(9, 3))

    def extra(self, operator, *inputs, **attributes):
        self.outputs.append(self.node(operator, *inputs, domain=EXTRA, **attributes))


def arithmetic(m):
    shape = m.image()
    other = m.pick(shape, (*shape[:2], 1, 1), shape[-1:], ())
    m.extra(m.pick("QLinearAdd", "QLinearMul"), *m.tensor(*shape), *m.tensor(*other), *m.scale())


def activation(m):
    x = m.tensor(*m.image())
    m.extra("QLinearSigmoid", *x, *m.scale(0.003, 0.01))
    m.extra("QLinearLeakyRelu", *x, *m.scale(), alpha=0.2)
    shares = [m.given(np.float32(1 / 256), True), m.given(m.dtype(np.iinfo(m.dtype).min), True)]
    m.extra("QLinearSoftmax", *x, *shares, axis=m.between(1, 3), opset=m.pick(11, 13))


def pool(m):
    x = m.tensor(*m.image())
    m.extra("QLinearGlobalAveragePool", *x, *m.scale(), channels_last=0)
    window = {"kernel_shape": [3, 2], "strides": m.integers(1, 2, 2), "pads": m.integers(0, 1, 4)}
    m.extra("QLinearAveragePool", *x, *m.scale(), count_include_pad=m.pick(0, 1), **window)


def selection(m):
    shape = m.image()
    parts = [name for _ in range(m.size(3)) for name in m.tensor(*shape)]
    m.extra("QLinearConcat", *m.scale(), *parts, axis=m.between(0, 3))
    condition = m.given(m.random.random(shape) < 0.5)
    m.extra("QLinearWhere", condition, *m.tensor(*shape), *m.tensor(*shape), *m.scale())


def product(m):
    rows, depth, columns, turned = m.size(40), m.size(90), m.size(150), m.pick(0, 1)
    matrix = m.weights_of(columns, *((columns, depth) if turned else (depth, columns)))
    operands = [*m.tensor(rows, depth), *matrix, m.pick("", m.bias(columns))]
    m.extra("QGemm", *operands, *m.pick([], m.scale()), transB=turned, alpha=m.pick(1.0, 0.5))

    b, scales, zeros = m.weights_of(columns, depth, columns)
    addend = m.floats(columns, constant=True)
    a, a_scale, a_zero = m.tensor(2, rows, depth)
    m.extra("MatMulIntegerToFloat", a, b, a_scale, scales, a_zero, zeros, addend)
    m.extra("DynamicQuantizeMatMul", m.floats((rows, depth)), b, scales, zeros, addend)


def convolution(m):
    groups, each, filters = m.pick((1, m.size(20), m.size(80)), (m.size(80), 1, 1), (3, 2, 5))
    kernel = [m.pick(1, 3, 5)] * 2
    x = m.tensor(m.size(2), groups * each, m.size(18, 9), m.size(18, 9))
    w = m.weights_of(groups * filters, groups * filters, each, *kernel)
    window = {
        "strides": m.integers(1, 2, 2),
        "dilations": m.integers(1, 2, 2),
        "pads": m.integers(0, 2, 4),
    }
    bias = m.bias(groups * filters)
    m.outputs.append(m.node("QLinearConv", *x, *w, *m.scale(), bias, group=groups, **window))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("flags", ["--threads 2", "--no-rewrites"])
@pytest.mark.parametrize("family", [arithmetic, activation, pool, selection, product, convolution])
def test_agrees_with_onnxruntime_to_a_step(family, flags, dtype):
    model = QuantizedModel(0, dtype)
    for _ in range(CASES_OF_MODEL):
        family(model)
    for node, got, want in model.run_both(flags.split()):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), node
        tolerance = 1e-4 if want.dtype == np.float32 else 1
        np.testing.assert_allclose(got.astype(float), want, atol=tolerance, err_msg=str(node))
