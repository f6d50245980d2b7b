"""Recurrent layers, Einsum, quantised operators, transforms and TopK against ONNX Runtime.

Each test puts many random nodes into one model. About half of the weights are constants, so both
the packed and the plain form of an operator run.
"""

import numpy as np
import pytest

from tests.conformance.random_model import RandomModel
from tests.python_support import difference

NODES_IN_A_MODEL = 40
pytestmark = pytest.mark.parametrize("seed", range(3))


class RandomNodes(RandomModel):
    def __init__(self, seed, opset=21):
        super().__init__(seed, opset)

    def maybe(self, value):
        return self.pick(value, None)

    def normal(self, *shape, scale=1.0, dtype=np.float32):
        return np.asarray(self.random.normal(0, scale, shape), dtype)

    def scales(self, *shape):
        return np.asarray(self.random.uniform(0.01, 0.05, shape), np.float32)

    def any_of(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return np.asarray(self.random.integers(limits.min, limits.max + 1, shape), dtype)

    def weight_bytes(self, dtype, *shape):
        """Without VNNI, ONNX Runtime saturates on signed weights of more than 7 bits."""
        return np.asarray(self.any_of(dtype, *shape) // (2 if dtype == np.int8 else 1))

    def compare(self, tolerance=0.0, levels=0):
        """Quantised outputs may be `levels` apart, since ties depend on the order of scaling."""
        problems = []
        for node, got, want in self.run_both():
            origin = node.doc_string
            if levels and got.dtype == want.dtype:
                assert np.sum(got != want) <= 1 + want.size / 100, origin
                problem = difference(got.astype(float), want.astype(float), 0, levels)
            else:
                problem = difference(got, want, tolerance, tolerance)
            if problem:
                problems.append(f"{origin}: {problem}")
        assert not problems, "\n".join(problems)


@pytest.mark.parametrize("operator,gates,functions", [("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
def test_recurrent_layers(seed, operator, gates, functions):
    r = RandomNodes(seed)
    for _ in range(NODES_IN_A_MODEL):
        steps, batch, features, hidden = r.size(6), r.size(9), r.size(40), r.size(70)
        direction = r.pick("forward", "reverse", "bidirectional")
        ways = 2 if direction == "bidirectional" else 1
        attributes = {"hidden_size": hidden, "direction": direction, "clip": r.maybe(0.7)}
        if r.pick(True, False):
            names = [r.pick("Sigmoid", "Tanh", "Softsign") for _ in range(ways * functions)]
            names[0] = r.pick("HardSigmoid", "ScaledTanh")
            attributes |= {
                "activations": names,
                "activation_alpha": [0.3] * len(names),
                "activation_beta": [0.6] * len(names),
            }
        inputs = [
            r.normal(steps, batch, features),
            r.normal(ways, gates * hidden, features, scale=0.2),
            r.normal(ways, gates * hidden, hidden, scale=0.1),
            r.maybe(r.normal(ways, 2 * gates * hidden, scale=0.3)),
            r.maybe(r.random.integers(1, steps + 1, batch).astype(np.int32)),
            r.maybe(r.normal(ways, batch, hidden)),
        ]
        if operator == "GRU":
            attributes["linear_before_reset"] = r.pick(0, 1)
        if operator == "LSTM":
            attributes["input_forget"] = r.pick(0, 1)
            inputs += [r.maybe(r.normal(ways, batch, hidden)), r.maybe(r.normal(ways, 3 * hidden))]
        r.add(operator, inputs, max(2, functions), **attributes)
    r.compare(1e-4)


def test_einsum(seed):
    r = RandomNodes(seed)
    for _ in range(2 * NODES_IN_A_MODEL):
        sizes = {letter: r.size(9) for letter in "abcde"}
        batch = r.pick([], [2], [3, 2])
        dots = "..." if batch else ""
        dtype = r.pick(np.float32, np.float64, np.int32, np.int64)
        terms = ["".join(r.random.choice(list(sizes), r.size(3))) for _ in range(r.size(4))]
        used = sorted(set("".join(terms)))
        result = "".join(r.random.permutation(used)[: r.size(len(used), 0)])
        equation = ",".join(dots + term for term in terms) + r.pick("", f"->{dots}{result}")
        # Whole numbers make the sums exact in any order.
        shapes = [batch + [sizes[letter] for letter in term] for term in terms]
        r.add(
            "Einsum",
            [r.normal(*s, scale=2).round().astype(dtype) for s in shapes],
            equation=equation,
        )
    r.compare()


def product_operands(r):
    rows, depth, columns = r.size(r.pick(8, 150)), r.size(200), r.size(r.pick(64, 200))
    left, right = r.pick(([], []), ([3], []), ([2, 1], [3]), ([], [2]))
    a_type, b_type = r.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    per_column = () if right else r.pick((), (columns,))
    a = r.any_of(a_type, *left, rows, depth)
    b = r.weight_bytes(b_type, *right, depth, columns)
    return a, r.any_of(a_type), b, r.weight_bytes(b_type, *per_column)


def convolution_operands(r, x_type, w_type):
    rank, groups = r.size(3), r.pick(1, 1, 2, 5)
    channels, filters = r.pick((1, 1), (r.size(9), r.size(9)))
    kernel = [r.size(3) for _ in range(rank)]
    attributes = {
        "group": groups,
        "strides": [r.size(2) for _ in kernel],
        "dilations": [r.size(2) for _ in kernel],
        "pads": [r.size(2, 0) for _ in kernel * 2],
    }
    x = r.any_of(x_type, r.size(2), groups * channels, *[r.size(36 // rank, 5) for _ in kernel])
    return x, r.weight_bytes(w_type, groups * filters, channels, *kernel), attributes


def test_integer_sums_are_exact(seed):
    r = RandomNodes(seed)
    for _ in range(NODES_IN_A_MODEL):
        a, a_zero, b, b_zero = product_operands(r)
        r.add("MatMulInteger", [a, b, r.maybe(a_zero), r.maybe(b_zero)])
        x, w, attributes = convolution_operands(r, np.uint8, np.uint8)
        zeros = [r.maybe(r.any_of(np.uint8)), r.any_of(np.uint8)]
        r.add("ConvInteger", [x, w, *zeros], **attributes)
    r.compare()


def test_requantised_products(seed):
    r = RandomNodes(seed)
    for _ in range(NODES_IN_A_MODEL):
        a, a_zero, b, b_zero = product_operands(r)
        right = [b, r.scales(*b_zero.shape), b_zero]
        r.add("QLinearMatMul", [a, r.scales(), a_zero, *right, r.scales() * 50, r.any_of(a.dtype)])
        x, w, attributes = convolution_operands(r, a.dtype, b.dtype)
        per_filter = r.pick((), (len(w),))
        right = [w, r.scales(*per_filter), np.full(per_filter, r.weight_bytes(w.dtype))]
        result = [r.scales() * 20, r.any_of(x.dtype)]
        bias = r.maybe(r.any_of(np.int16, len(w)).astype(np.int32))
        r.add("QLinearConv", [x, r.scales(), a_zero, *right, *result, bias], **attributes)
    r.compare(levels=1)


def test_quantisation(seed):
    r = RandomNodes(seed)
    for _ in range(NODES_IN_A_MODEL):
        shape = [r.size(r.pick(4, 40), 2) for _ in range(r.size(3))]
        axis, block = r.size(len(shape) - 1, -len(shape)), r.size(9)
        blocks = list(shape)
        blocks[axis] = -(-shape[axis] // block)
        parameters, attributes = r.pick(
            ([], {}), ([shape[axis]], {"axis": axis}), (blocks, {"axis": axis, "block_size": block})
        )
        if np.prod(parameters) == 1:
            parameters, attributes = [], {}
        dtype = r.pick(np.uint8, np.int8, np.uint16, np.int16)
        scale, zero = r.scales(*parameters), r.any_of(dtype, *parameters)
        r.add("QuantizeLinear", [r.normal(*shape, scale=3), scale, zero], **attributes)
        r.add("DequantizeLinear", [r.any_of(dtype, *shape), scale, r.maybe(zero)], **attributes)
        r.add("DynamicQuantizeLinear", [r.normal(*shape) + r.pick(-5, 0, 5)], outputs=3)
    r.compare(1e-6)


def test_transforms(seed):
    r = RandomNodes(seed)
    for _ in range(NODES_IN_A_MODEL):
        parts, inverse, dtype = r.pick(1, 2), r.pick(0, 1), r.pick(np.float32, np.float64)
        shape = [r.size(3) for _ in range(r.size(3, 2))]
        axis = r.size(len(shape) - 1)
        shape[axis] = r.size(130, 2)
        one_sided = r.pick(0, 1) if parts == 1 and not inverse else 0
        signal = r.normal(*shape, parts, scale=0.1, dtype=dtype)
        inputs = [signal, r.maybe(np.int64(r.size(130, 2))), np.int64(axis)]
        r.add("DFT", inputs, inverse=inverse, onesided=one_sided)
        length = r.size(70, 2)
        signal = r.normal(r.size(3), length + r.size(200, 0), 1, scale=0.1, dtype=dtype)
        window = r.maybe(r.normal(length, dtype=dtype))
        r.add(
            "STFT", [signal, np.int64(r.size(40)), window, np.int64(length)], onesided=r.pick(0, 1)
        )
    r.compare(1e-4)


def test_top_k(seed):
    r = RandomNodes(seed)
    for _ in range(NODES_IN_A_MODEL):
        shape = [r.size(4) for _ in range(r.size(3))]
        axis = r.size(len(shape) - 1, -len(shape))
        shape[axis] = r.size(r.pick(10, 2000))
        # Rounding makes ties.
        x = r.normal(*shape, scale=30).round().astype(r.pick(np.float32, np.float64, np.int64))
        k = np.array([r.size(r.pick(1, shape[axis]))])
        r.add("TopK", [x, k], outputs=2, axis=axis, largest=r.pick(0, 1))
    r.compare()
