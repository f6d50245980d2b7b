"""Convolutions, pools and resampling against ONNX Runtime, on shapes that reach the tuned paths."""

import numpy as np
import pytest

from tests.conformance.random_model import RandomModel

OPSET = 21
NODES_OF_MODEL = 12  # A model holds many cases, because starting a process costs more than one.


class VisionModel(RandomModel):
    def filters(self, shape, constant=True):
        bound = 2 / np.sqrt(np.prod(shape[1:]))
        return self.floats(shape, -bound, bound, constant)

    def declared_shape(self, name):
        """Half of the images leave their batch and their sizes open."""
        shape = self.inputs[name].shape
        if len(shape) < 3 or self.pick(True, False):
            return shape
        return [size if axis == 1 else f"{name}_{axis}" for axis, size in enumerate(shape)]

    def image_sizes(self, rank, least=1):
        return self.integers(least, least + (150, 24, 6)[rank - 1], rank)


def window_attributes(m, rank, dilates=True):
    """With padding below the kernel's size, which ONNX Runtime demands of pools."""
    kernel = m.integers(1, 4, rank)
    attributes = {"kernel_shape": kernel, "strides": m.integers(1, 3, rank)}
    if min(np.subtract(kernel, attributes["strides"])) >= 0 and m.pick(True, False):
        return attributes | {"auto_pad": m.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [m.between(0, size - 1) for size in kernel * 2]
    return attributes | {"pads": pads, "dilations": m.integers(1, 2 if dilates else 1, rank)}


def conv(m):
    rank = m.between(1, 3)
    attributes = window_attributes(m, rank)
    groups, channels, filters = m.pick(
        (1, m.between(1, 40), m.between(1, 80)),
        (m.between(2, 4), m.between(1, 12), m.between(1, 20)),
        (m.between(2, 50), 1, 1),
    )
    constant = m.pick(True, False)
    x = m.floats([m.between(1, 2), groups * channels, *m.image_sizes(rank, 7)])
    w = m.filters([groups * filters, channels, *attributes["kernel_shape"]], constant)
    bias = m.pick([], [m.floats([groups * filters], constant=m.pick(True, False))])
    return m.node("Conv", x, w, *bias, group=groups, **attributes)


def conv_3x3(m):
    channels, filters = 16 * m.between(1, 6), 16 * m.between(1, 9)
    x = m.floats([m.between(1, 2), channels, *m.integers(3, 36, 2)])
    return m.node("Conv", x, m.filters([filters, channels, 3, 3]), pads=m.integers(0, 2, 4))


def conv_transpose(m):
    rank = m.between(1, 3)
    attributes = window_attributes(m, rank)
    if "pads" in attributes:
        attributes["output_padding"] = [m.between(0, step - 1) for step in attributes["strides"]]
    groups, channels, filters = m.pick(1, 1, 3), m.between(1, 20), m.between(1, 30)
    x = m.floats([m.between(1, 2), groups * channels, *m.image_sizes(rank, 4)])
    w = m.filters([groups * channels, filters, *attributes["kernel_shape"]], m.pick(True, False))
    bias = m.floats([groups * filters], constant=True)
    return m.node("ConvTranspose", x, w, bias, group=groups, **attributes)


def deform_conv(m):
    kernel, sizes = m.integers(1, 3, 2), m.image_sizes(2, 3)
    groups, offset_groups = m.between(1, 2), m.between(1, 2)
    taps, outputs = offset_groups * np.prod(kernel), np.subtract(sizes, kernel) + 3
    return m.node(
        "DeformConv",
        m.floats([2, 8, *sizes]),
        m.filters([6, 8 // groups, *kernel]),
        m.floats([2, 2 * taps, *outputs], -3, 3),
        m.floats([6]),
        m.floats([2, taps, *outputs]),
        pads=[1] * 4,
        group=groups,
        offset_group=offset_groups,
    )


def col2im(m):
    rank = m.between(2, 3)
    block, strides, counts = (np.array(m.integers(1, 4, rank)) for _ in range(3))
    x = m.floats([2, 3 * np.prod(block), np.prod(counts)])
    image = m.given((counts - 1) * strides + block, m.pick(True, False))
    return m.node("Col2Im", x, image, m.given(block, True), strides=strides.tolist())


def lrn(m):
    x = m.floats([2, m.between(1, 20), *m.image_sizes(2)])
    return m.node("LRN", x, size=m.pick(1, 3, 5), alpha=0.5, beta=m.pick(0.75, 0.4))


def max_roi_pool(m):
    corners = np.sort(m.random.uniform(-4, 30, [5, 2, 2]), axis=1).reshape(5, 4)
    regions = m.given(np.float32(np.column_stack([m.integers(0, 1, 5), corners])))
    x = m.floats([2, 3, *m.image_sizes(2, 4)])
    return m.node("MaxRoiPool", x, regions, pooled_shape=m.integers(1, 7, 2), spatial_scale=0.5)


def pool(m):
    rank = m.between(1, 3)
    attributes = window_attributes(m, rank)
    if "pads" in attributes:
        attributes["ceil_mode"] = m.between(0, 1)
    shape = [m.between(1, 2), m.between(1, 9), *m.image_sizes(rank, 7)]
    operator = m.pick("MaxPool", "MaxPool", "AveragePool", "LpPool")
    if operator == "AveragePool":
        return m.node(operator, m.floats(shape), count_include_pad=m.between(0, 1), **attributes)
    if operator == "LpPool":
        return m.node(operator, m.floats(shape), p=m.between(1, 3), **attributes)
    x = m.floats(shape, -100, 100, dtype=m.pick(np.float32, np.float64, np.int8))
    y = m.node(operator, x, storage_order=m.between(0, 1), **attributes)
    if m.pick(True, False):
        m.nodes[-1].output.append(f"{y}_indices")
        m.outputs.append(f"{y}_indices")
    return y


def resize(m):
    shape = [1, m.between(1, 3), *m.integers(2, 30, 2)]
    mode = m.pick("nearest", "linear", "cubic")
    transform = m.pick("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    attributes = {"mode": mode, "coordinate_transformation_mode": transform}
    if mode == "nearest":
        attributes["nearest_mode"] = m.pick("floor", "ceil", "round_prefer_floor")
    elif transform == "half_pixel":
        attributes["antialias"] = attributes["exclude_outside"] = m.between(0, 1)
    if transform == "align_corners" or m.pick(True, False):
        target = ["", m.given([*shape[:2], *m.integers(2, 50, 2)], m.pick(True, False))]
    else:
        target = [m.given(np.float32([1, 1, m.pick(0.5, 0.75, 2), m.pick(0.6, 1.5, 3)]), True)]
    return m.node("Resize", m.floats(shape), "", *target, **attributes)


def grid_sample(m):
    rank = m.between(2, 3)
    return m.node(
        "GridSample",
        m.floats([2, 3, *m.image_sizes(rank, 2)]),
        m.floats([2, *m.image_sizes(rank), rank], -2, 2),
        mode=m.pick("linear", "nearest", "cubic" if rank == 2 else "linear"),
        padding_mode=m.pick("zeros", "border", "reflection"),
        align_corners=m.between(0, 1),
    )


def roi_align(m):
    corners = np.sort(m.random.uniform(-4, 30, [5, 2, 2]), axis=1).reshape(5, 4)
    return m.node(
        "RoiAlign",
        m.floats([2, 3, *m.image_sizes(2, 4)]),
        m.given(np.float32(corners)),
        m.given(m.integers(0, 1, 5)),
        output_height=m.between(1, 7),
        output_width=m.between(1, 7),
        sampling_ratio=m.between(0, 3),
        spatial_scale=m.pick(1.0, 0.5),
        coordinate_transformation_mode=m.pick("half_pixel", "output_half_pixel"),
    )


def non_max_suppression(m):
    count = m.between(1, 200)
    limits = [m.between(1, 50)], np.float32([m.pick(0.1, 0.5)]), np.float32([0.3])
    return m.node(
        "NonMaxSuppression",
        m.floats([2, count, 4], 0, 1),
        m.floats([2, 3, count], 0, 1),
        *(m.given(limit, True) for limit in limits),
        center_point_box=m.between(0, 1),
    )


def network(m):
    """A chain of the blocks that real networks are made of, for the rewrites to work on."""
    rank = m.pick(1, 2, 2)
    channels = m.pick(16, 24, 32)
    ones = [1] * rank

    def convolve(x, size, groups=1, inputs=channels):
        w = m.filters([channels, inputs // groups, *[size] * rank])
        return m.node("Conv", x, w, group=groups, pads=[size // 2] * 2 * rank)

    def normalize(x):
        statistics = [m.floats([channels], 0.5, 1, constant=True) for _ in range(4)]
        return m.node("BatchNormalization", x, *statistics)

    def activate(x):
        name = m.pick("Relu", "HardSwish", "LeakyRelu", "Gelu", "Clip", "silu")
        if name == "silu":
            return m.node("Mul", x, m.node("Sigmoid", x))
        bounds = [0, m.pick(1, 6)] if name == "Clip" else []
        return m.node(name, x, *(m.given(np.float32(bound), True) for bound in bounds))

    def gate(x):
        return m.node("Sigmoid", convolve(m.node("GlobalAveragePool", x), 1))

    def padded(x):
        amounts = m.given([0, 0, *ones, 0, 0, *[2] * rank], True)
        return convolve(m.node("Pad", x, amounts), 1)

    blocks = [
        lambda x: activate(m.node("Add", normalize(convolve(x, 3)), x)),
        lambda x: activate(convolve(x, m.pick(3, 5), groups=channels)),
        lambda x: convolve(m.node("Concat", x, convolve(x, 1), axis=1), 1, inputs=2 * channels),
        lambda x: m.node("Mul", x, gate(x)),
        lambda x: m.node(m.pick("Mul", "Sub"), x, m.floats([channels, *ones], constant=True)),
        lambda x: m.node(m.pick("MaxPool", "AveragePool"), x, kernel_shape=[2] * rank),
        lambda x: m.node("Resize", x, "", m.given(np.float32([1, 1, *ones[1:], 2]), True)),
        lambda x: m.node("Softmax", x, axis=1),
        lambda x: activate(m.node("ConvTranspose", x, m.filters([channels] * 2 + [3] * rank))),
        normalize,
        padded,
    ]
    x = convolve(m.floats([m.between(1, 2), 3, *m.integers(8, 20, rank)]), 3, inputs=3)
    for _ in range(5):
        x = m.pick(*blocks)(x)
    return x


FAMILIES = [
    (conv, 6),
    (conv_3x3, 2),
    (conv_transpose, 2),
    (deform_conv, 1),
    (col2im, 1),
    (lrn, 1),
    (max_roi_pool, 1),
    (pool, 4),
    (resize, 4),
    (grid_sample, 2),
    (roi_align, 1),
    (non_max_suppression, 1),
    (network, 8),
]


@pytest.mark.parametrize(
    ("family", "seed"), [(family, seed) for family, seeds in FAMILIES for seed in range(seeds)]
)
def test_agrees_with_onnxruntime(family, seed):
    model = VisionModel(seed, OPSET)
    for _ in range(NODES_OF_MODEL):
        model.outputs.append(family(model))
    model.check(["--threads", 1 + seed % 2])
