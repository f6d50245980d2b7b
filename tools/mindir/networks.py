"""Full-size networks, and the programs that bench/mindir.py times."""

import sys
from collections.abc import Callable

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

from tools.mindir.snippets import Array

DEEPEST_RECURSION = 10_000
sys.setrecursionlimit(DEEPEST_RECURSION)
mindspore.set_recursion_limit(DEEPEST_RECURSION)


def normed_convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Cell:
    convolution = nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2)
    return nn.SequentialCell([convolution, nn.BatchNorm2d(outputs)])


class Bottleneck(nn.Cell):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.narrow = normed_convolution(inputs, width, 1)
        self.filter = normed_convolution(width, width, 3, stride)
        self.widen = normed_convolution(width, outputs, 1)
        is_same = inputs == outputs
        self.shortcut = nn.Identity() if is_same else normed_convolution(inputs, outputs, 1, stride)

    def construct(self, x: Tensor) -> Tensor:
        y = self.widen(ops.relu(self.filter(ops.relu(self.narrow(x)))))
        return ops.relu(y + self.shortcut(x))


class ResNet50(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        layers = [normed_convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "same")]
        channels = 64
        for width, count, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
            for block in range(count):
                layers.append(Bottleneck(channels, width, stride if block == 0 else 1))
                channels = 4 * width
        self.features = nn.SequentialCell(layers)
        self.classifier = nn.Dense(channels, 1000)

    def construct(self, image: Tensor) -> Tensor:
        return self.classifier(self.features(image).mean((2, 3)))


class BertLayer(nn.Cell):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Dense(width, width) for _ in range(4))
        self.attention_norm = nn.LayerNorm((width,), epsilon=1e-12)
        self.feed_forward = nn.SequentialCell(
            [nn.Dense(width, 4 * width), nn.GELU(approximate=False), nn.Dense(4 * width, width)]
        )
        self.output_norm = nn.LayerNorm((width,), epsilon=1e-12)

    def by_head(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], x.shape[1], self.heads, -1).transpose(0, 2, 1, 3)

    def construct(self, x: Tensor, penalties: Tensor) -> Tensor:
        queries, keys = self.by_head(self.query(x)), self.by_head(self.key(x))
        scores = ops.matmul(queries, keys.swapaxes(2, 3)) / queries.shape[3] ** 0.5 + penalties
        attended = ops.matmul(ops.softmax(scores), self.by_head(self.value(x)))
        x = self.attention_norm(x + self.mix(attended.transpose(0, 2, 1, 3).reshape(x.shape)))
        return self.output_norm(x + self.feed_forward(x))


class Bert(nn.Cell):
    """Four layers of BERT-base's size."""

    def __init__(self, width: int = 768) -> None:
        super().__init__()
        self.words = nn.Embedding(1000, width)
        self.positions = nn.Embedding(512, width)
        self.norm = nn.LayerNorm((width,), epsilon=1e-12)
        self.layers = nn.CellList([BertLayer(width, 12) for _ in range(4)])
        self.pooler = nn.Dense(width, width, activation="tanh")

    def construct(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = self.norm(self.words(ids) + self.positions(ops.arange(ids.shape[1])))
        penalties = (1.0 - mask[:, None, None, :]) * -10000.0
        for layer in self.layers:
            x = layer(x, penalties)
        return x, self.pooler(x[:, 0])


class Decay(nn.Cell):
    def construct(self, x: Tensor, trips: Tensor) -> Tensor:
        trip = ops.zeros_like(trips)
        while trip < trips:
            x = x * 0.5 + 1
            trip += 1
        return x


def sum_up_to(n: Tensor) -> Tensor:
    if n < 1:
        return n
    return sum_up_to(n - 1) + n


class Sum(nn.Cell):
    """On two cores, graph mode never returns from a function that calls itself twice."""

    def construct(self, n: Tensor) -> Tensor:
        return sum_up_to(n)


def _inputs_of_bert(random: np.random.Generator) -> list[Array]:
    return [random.integers(0, 1000, (2, 64)), (np.arange(64) < [[64], [41]]).astype("float32")]


def _inputs_of_decay(random: np.random.Generator) -> list[Array]:
    return [random.standard_normal(4, "float32"), np.array(10_000, "int32")]


NETWORKS: dict[str, tuple[type[nn.Cell], Callable[[np.random.Generator], list[Array]]]] = {
    "resnet50": (ResNet50, lambda random: [random.standard_normal((1, 3, 224, 224), "float32")]),
    "bert": (Bert, _inputs_of_bert),
    "decay": (
        Decay,
        _inputs_of_decay,
    ),
    "sum": (Sum, lambda _: [np.array(1972, "int32")]),
}
