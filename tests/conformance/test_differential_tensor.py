"""Element-wise operators, data movement and reductions against ONNX Runtime.

Shapes are ragged, so that vectors have tails, and some are large enough to be split over threads.
"""

import math

import numpy as np
import pytest
from onnx import helper

from tests.conformance.random_model import RandomModel

OPSET = 21
NODES_IN_A_MODEL = 40
EVERY_SIZE = (np.uint8, np.float16, np.float32, np.int64)
COMMON = (np.float32, np.float32, np.float64, np.int32, np.int64)
pytestmark = pytest.mark.parametrize("seed", range(2))


class RandomTensors(RandomModel):
    def __init__(self, seed):
        super().__init__(seed, OPSET)

    def agree(self, tolerance=0):
        self.check(["--threads", 2], tolerance)

    def shape(self, least_rank=0, most_rank=5):
        room = self.pick(30, 300, 3_000, 3_000, 3_000, 80_000)
        sizes = []
        for axes_left in range(self.size(most_rank, least_rank), 0, -1):
            even_share = math.ceil(room ** (1 / axes_left))
            sizes.append(self.pick(1, self.size(4), self.size(2 * even_share), even_share))
            room = max(room // sizes[-1], 1)
        return self.random.permutation(sizes).astype(int).tolist()

    def within(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.pick(0, self.size(len(shape), 0)) :]
        return [self.pick(size, size, 1) for size in kept]

    def tensor(self, dtype, shape):
        if dtype == np.bool_:
            return np.asarray(self.random.random(shape) < 0.5)
        if np.issubdtype(dtype, np.floating):
            return np.asarray(self.random.normal(0, 3, shape), dtype)
        return np.asarray(self.random.integers(-100, 100, shape)).astype(dtype)

    def data(self, least_rank=1, most_rank=5, types=EVERY_SIZE):
        return self.tensor(self.pick(*types), self.shape(least_rank, most_rank))

    def axis(self, x):
        return self.size(x.ndim - 1, -x.ndim)

    def axes(self, x):
        chosen = self.random.permutation(x.ndim)[: self.size(x.ndim)]
        return np.array([axis - self.pick(0, x.ndim) for axis in chosen], np.int64)

    def indices(self, size, shape):
        return np.asarray(self.random.integers(-size, size, shape))


def test_functions_of_one_number(seed):
    r = RandomTensors(seed)
    names = """Abs Acos Asin Atan Ceil Celu Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsNaN
        LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Softplus Softsign
        Sqrt Tan Tanh ThresholdedRelu"""
    for name in names.split():
        r.add(name, [r.data(0, types=[np.float32])])
    r.agree(1e-5)


def test_broadcasting(seed):
    r = RandomTensors(seed)
    for _ in range(2 * NODES_IN_A_MODEL):
        dtype, shape = r.pick(*COMMON), r.shape()
        a, b, c = (r.tensor(dtype, r.within(shape)) for _ in range(3))
        p, q = (r.tensor(np.bool_, r.within(shape)) for _ in range(2))
        divisor = np.where(b == 0, 1, b).astype(dtype)
        r.add(
            *r.pick(
                (r.pick("Add", "Sub", "Mul"), [a, b]),
                (r.pick("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"), [a, b]),
                ("Div", [a, divisor]),
                ("Mod", [a.astype(np.int32), np.where(b > 0, 7, -5).astype(np.int32)]),
                ("Pow", [a, np.asarray(r.size(3, 0), dtype)]),
                (r.pick("Max", "Min"), [a, b, c]),
                (r.pick("And", "Or", "Xor"), [p, q]),
                ("Where", [p, a, b]),
            )
        )
    r.agree(1e-5)


def test_fused_chains(seed):
    r = RandomTensors(seed)
    for _ in range(NODES_IN_A_MODEL):
        shape = r.shape(1)
        values = [r.floats(shape)]
        for _ in range(r.size(20)):
            other = r.pick(r.pick(*values), None) or r.floats(
                r.within(shape), constant=r.pick(0, 1)
            )
            operands = r.pick([values[-1], other], [other, values[-1]])
            joined = r.node(r.pick("Add", "Sub", "Mul", "Max"), *operands)
            values.append(r.node(r.pick("Tanh", "Sigmoid", "Sin", "HardSigmoid"), joined))
        r.outputs.append(values[-1])
    r.agree(1e-4)


def test_casts(seed):
    r = RandomTensors(seed)
    types = [np.bool_, np.int8, np.uint8, np.int16, np.uint32, np.float16, *COMMON[1:]]
    for source in types:
        for target in types:
            x = r.data(0, 2, [source])
            if np.issubdtype(source, np.floating) and np.issubdtype(target, np.unsignedinteger):
                x = np.asarray(abs(x))
            r.add("Cast", [x], to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    r.agree()


def test_strided_copies(seed):
    r = RandomTensors(seed)
    for _ in range(NODES_IN_A_MODEL):
        x = r.data()
        r.add("Transpose", [x], perm=r.random.permutation(x.ndim).tolist())
        axes = r.axes(x)
        steps = np.array([r.pick(1, 1, 2, 3, -1, -2) for _ in axes])
        starts = np.array([r.pick(0, 1, -1, r.size(x.shape[axis], 0)) for axis in axes])
        ends = np.array([r.pick(-1, 2**62 * np.sign(step), r.size(99)) for step in steps])
        r.add("Slice", [x, starts, ends, axes, steps])
        small = r.tensor(x.dtype, r.within(list(x.shape)))
        r.add("Expand", [small, np.array(x.shape)])
        r.add(
            "Tile",
            [r.tensor(np.float32, [r.size(9) for _ in axes]), r.random.integers(1, 4, len(axes))],
        )
    r.agree()


def test_joining_and_parting(seed):
    r = RandomTensors(seed)
    for _ in range(NODES_IN_A_MODEL):
        x = r.data()
        axis = r.axis(x)
        cuts = np.sort(r.random.integers(0, x.shape[axis] + 1, r.size(3)))
        parts = np.split(x, cuts, axis)
        r.add("Concat", parts[::-1], axis=axis)
        r.add("Split", [x, np.array([part.shape[axis] for part in parts])], len(parts), axis=axis)
    r.agree()


def test_borders_and_blocks(seed):
    r = RandomTensors(seed)
    for _ in range(NODES_IN_A_MODEL):
        x = r.data(1, 4, COMMON)
        pads = np.array([r.size(min(size - 1, 5), 0) for size in x.shape * 2])
        r.add(
            "Pad",
            [x, pads, r.tensor(x.dtype, [])],
            mode=r.pick("constant", "reflect", "edge", "wrap"),
        )
        r.add(
            "Trilu",
            [r.data(2, 3, [np.float32, np.int64]), np.array(r.size(9, -9))],
            upper=r.pick(0, 1),
        )
        block = r.size(3)
        image = r.tensor(
            np.float32, [r.size(2), r.size(5) * block**2, r.size(9) * block, r.size(20) * block]
        )
        r.add("DepthToSpace", [image], blocksize=block, mode=r.pick("DCR", "CRD"))
        r.add("SpaceToDepth", [image], blocksize=block)
    r.agree()


def test_indices(seed):
    r = RandomTensors(seed)
    for _ in range(NODES_IN_A_MODEL // 2):
        x = r.data(types=COMMON)
        axis = r.axis(x)
        r.add("Gather", [x, r.indices(x.shape[axis], [r.size(3)] * r.size(2, 0))], axis=axis)
        places = r.indices(x.shape[axis], [r.size(size) for size in x.shape])
        r.add("GatherElements", [x, places], axis=axis)
        updates = r.tensor(x.dtype, places.shape)
        r.add(
            "ScatterElements",
            [x, places, updates],
            axis=axis,
            reduction=r.pick("add", "max", "min"),
        )
        named = x.shape[: r.size(x.ndim)]
        tuples = np.stack([r.indices(size, [2, 3]) for size in named], -1)
        r.add("GatherND", [x, tuples])
        r.add("ScatterND", [x, tuples[0, :1], r.tensor(x.dtype, [1, *x.shape[len(named) :]])])
        r.add("Compress", [x, r.tensor(np.bool_, [x.shape[axis]])], axis=axis)
        r.add("NonZero", [x > 0])
    r.agree(1e-4)


def test_reductions(seed):
    r = RandomTensors(seed)
    for _ in range(NODES_IN_A_MODEL):
        x = r.data(types=COMMON)
        keepdims = r.pick(0, 1)
        r.add(r.pick("ReduceMax", "ReduceMin"), [x, r.pick(r.axes(x), None)], keepdims=keepdims)
        r.add(r.pick("ArgMax", "ArgMin"), [x], axis=r.axis(x), select_last_index=r.pick(0, 1))
        # Whole numbers, whose sums do not depend on the order of adding.
        whole = np.round(x).astype(x.dtype)
        name = r.pick("ReduceSum", "ReduceMean", "ReduceL1", "ReduceSumSquare")
        r.add(name, [whole, r.pick(r.axes(x), None)], keepdims=keepdims)
        r.add("CumSum", [whole, np.array(r.axis(x))], exclusive=r.pick(0, 1), reverse=r.pick(0, 1))
        r.add(r.pick("ReduceL2", "ReduceLogSumExp"), [x.astype(np.float32), r.axes(x)])
    r.agree(1e-4)
