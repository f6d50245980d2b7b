"""Products, normalisations and attention against ONNX Runtime, on shapes that reach tuned paths."""

import numpy as np
import pytest

from tests.conformance.random_model import RandomModel

CASES_OF_MODEL = 12
LOWEST = np.finfo(np.float32).min


def size(m):
    """Mostly near the edges of vectors and tiles."""
    return m.pick(1, 2, 6, 7, 16, 17, 48, 64, 65, m.between(1, 150))


def broadcast_part(m, shape):
    return [m.pick(n, n, 1) for n in shape[m.between(0, len(shape)) :]]


def matmul(m):
    rows, depth, columns = size(m), m.pick(size(m), 900), size(m)
    batch = m.integers(1, 3, m.between(0, 2))
    left = m.pick(*[[*broadcast_part(m, batch), rows, depth]] * 4, [depth])
    right = m.pick(*[[*broadcast_part(m, batch), depth, columns]] * 4, [depth])
    dtype = m.pick(np.float32, np.float32, np.float32, np.float64, np.int32, np.int64)
    bound = 100 if np.issubdtype(dtype, np.integer) else 1

    def operand(shape, constant):
        order = m.random.permutation(len(shape)).tolist()
        # ONNX Runtime 1.32 fuses a Transpose into a product with a vector wrongly.
        if len(right) == 1 or m.pick(True, False):
            return m.floats(shape, -bound, bound, constant, dtype)
        stored = m.floats(
            [shape[order.index(i)] for i in sorted(order)], -bound, bound, constant, dtype
        )
        return m.node("Transpose", stored, perm=order)

    return m.node("MatMul", operand(left, False), operand(right, m.pick(True, False)))


def gemm(m):
    rows, depth, columns = size(m), size(m), size(m)
    flips = m.integers(0, 1, 2)
    dtype = m.pick(np.float32, np.float32, np.float64)
    inputs = [
        m.floats([depth, rows] if flips[0] else [rows, depth], dtype=dtype),
        m.floats(
            [columns, depth] if flips[1] else [depth, columns], -1, 1, m.pick(True, False), dtype
        ),
        m.floats(broadcast_part(m, [rows, columns]), -1, 1, m.pick(True, False), dtype),
    ]
    scales = {"alpha": m.pick(1.0, -0.5), "beta": m.pick(1.0, 0.0, 2.0)}
    return m.node("Gemm", *inputs[: m.between(2, 3)], transA=flips[0], transB=flips[1], **scales)


def layer(m):
    """A product with a weight, and whatever it might absorb, in any order."""
    shape = [m.between(1, 3), size(m), size(m)]
    depth = size(m)
    x = m.floats([*shape[:2], depth])

    def product():
        return m.node("MatMul", x, m.floats([depth, shape[2]], -0.3, 0.3, constant=True))

    steps = [
        lambda y: m.node("Add", m.floats(shape[2:], constant=True), y),
        lambda y: m.node("Add", y, m.floats(broadcast_part(m, shape))),
        lambda y: m.node(m.pick("Mul", "Div"), y, m.floats([], 0.5, 2, constant=True)),
        lambda y: m.node(m.pick("Relu", "Tanh", "Sigmoid", "Gelu"), y),
        lambda y: m.node("Mul", y, m.node("Sigmoid", y)),
        lambda y: m.node(m.pick("Mul", "Add"), product(), y),
    ]
    y = product()
    for _ in range(m.between(1, 4)):
        y = m.pick(*steps)(y)
    return y


def softmax(m):
    shape = m.random.permutation([size(m), *m.integers(1, 5, m.between(1, 3))]).tolist()
    x = m.floats(shape, -30, 30, dtype=m.pick(np.float32, np.float64))
    return m.node(m.pick("Softmax", "LogSoftmax"), x, axis=m.between(-len(shape), len(shape) - 1))


def normalization(m):
    groups = m.between(1, 3)
    shape = [m.between(1, 3), groups * m.between(1, 4), m.between(2, 5), 4 + size(m)]
    axis = m.between(1, 3)
    x = m.floats(shape, 1, 3)

    def rows():
        return m.floats(shape[axis:], constant=m.pick(True, False))

    def channels():
        return m.floats(shape[1:2])

    return m.pick(
        lambda: m.node("LayerNormalization", x, rows(), rows(), axis=axis),
        lambda: m.node("RMSNormalization", x, rows(), axis=axis - 4, epsilon=0.1),
        lambda: m.node("InstanceNormalization", x, channels(), channels()),
        lambda: m.node("GroupNormalization", x, channels(), channels(), num_groups=groups),
        lambda: m.node("LpNormalization", x, axis=axis, p=m.between(1, 2)),
        lambda: m.node("MeanVarianceNormalization", x, axes=m.pick([0, 2, 3], [1, 3], [2, 3])),
    )()


def rotary_embedding(m):
    batch, heads, length, pairs = m.between(1, 2), m.between(1, 4), size(m), m.between(1, 40)
    head = 2 * pairs + m.pick(0, 0, 6)
    x = m.floats(m.pick([batch, heads, length, head], [batch, length, heads * head]))
    positions = m.pick([], [m.given(m.random.integers(0, 200, [batch, length]))])
    cache = [200, pairs] if positions else [batch, length, pairs]
    attributes = {
        "num_heads": heads,
        "rotary_embedding_dim": 2 * pairs,
        "interleaved": m.between(0, 1),
    }
    return m.node("RotaryEmbedding", x, m.floats(cache), m.floats(cache), *positions, **attributes)


def attention(m):
    batch, key_heads, queries, keys = m.between(1, 2), m.between(1, 3), size(m), size(m)
    heads, key_size, value_size = key_heads * m.between(1, 3), size(m), size(m)
    attributes = {"is_causal": m.between(0, 1), "softcap": m.pick(0.0, 2.0)}
    shapes = [
        (heads, queries, key_size),
        (key_heads, keys, key_size),
        (key_heads, keys, value_size),
    ]
    if m.pick(True, False):
        inputs = [m.floats([batch, *shape]) for shape in shapes]
    else:
        inputs = [m.floats([batch, length, count * width]) for count, length, width in shapes]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    mask = m.random.uniform(-1, 1, [*broadcast_part(m, [batch, heads]), queries, keys])
    mask[..., 0] = 1
    inputs += m.pick(lambda: [], lambda: [m.given(mask > 0)], lambda: [m.given(mask.astype("f"))])()
    return m.node("Attention", *inputs, **attributes)


def written_out_attention(m):
    batch, heads, queries, keys, width = m.between(1, 2), m.between(1, 3), size(m), size(m), size(m)
    query = m.node("Transpose", m.floats([batch, queries, heads, width]), perm=[0, 2, 1, 3])
    key = m.node("Transpose", m.floats([m.pick(1, batch), keys, heads, width]), perm=[0, 2, 3, 1])
    scores = m.node("Mul", m.node("MatMul", query, key), m.floats([], 0.1, 1, constant=True))
    for _ in range(m.between(0, 2)):
        shape = broadcast_part(m, [batch, heads, queries, keys])
        if m.pick(True, False):
            scores = m.node("Add", scores, m.floats(shape))
        else:
            visible = m.given(m.random.uniform(size=shape) < m.pick(0.1, 0.9))
            scores = m.node("Where", visible, scores, m.given(LOWEST, constant=True))
    out = m.node("MatMul", m.node("Softmax", scores), m.floats([batch, heads, keys, size(m)]))
    return m.node("Transpose", out, perm=m.pick([0, 2, 1, 3], [2, 0, 1, 3], [0, 1, 3, 2]))


FAMILIES = [
    (matmul, 21, 6),
    (gemm, 21, 3),
    (layer, 21, 5),
    (softmax, 11, 1),
    (softmax, 21, 1),
    (normalization, 23, 3),
    (rotary_embedding, 23, 2),
    (attention, 23, 4),
    (written_out_attention, 21, 4),
]


@pytest.mark.parametrize(
    ("family", "opset", "seed"),
    [(family, opset, seed) for family, opset, seeds in FAMILIES for seed in range(seeds)],
)
def test_agrees_with_onnxruntime(family, opset, seed):
    model = RandomModel(seed, opset)
    for _ in range(CASES_OF_MODEL):
        model.outputs.append(family(model))
    model.check(["--threads", 1 + seed % 2])
