"""A checkpoint that fits on none of its workers, and not on the launcher either."""

import json
import shutil

import ml_dtypes
import numpy as np
import pytest

from tests.python_support.containers import memory_limit
from tests.python_support.generation import generate_command
from tools.small_checkpoints import write_safetensors

MEGABYTE = 10**6
LAYERS, WIDTH, INNER, VOCABULARY = 21, 2048, 8192, 32000
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": LAYERS,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": 32,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 256,
}
PROMPT = [5, 6, 7]


def shapes_of_shards():
    table = (VOCABULARY, WIDTH)
    yield {"model.embed_tokens": table, "lm_head": table, "model.norm": (WIDTH,)}
    in_layer = {
        **{f"{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")},
        **{f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"},
        **{f"mlp.{name}_proj": (INNER, WIDTH) for name in ("gate", "up")},
        "mlp.down_proj": (WIDTH, INNER),
    }
    for layer in range(LAYERS):
        yield {f"model.layers.{layer}.{name}": shape for name, shape in in_layer.items()}


def random_bfloat16(random, shape):
    """Of either sign, and near 1 for a norm or 1/64 for a matrix."""
    exponent = 0x3F80 if len(shape) == 1 else 0x3C80
    bits = random.integers(2**16, size=shape, dtype=np.uint16) & 0x807F | exponent
    return bits.view(ml_dtypes.bfloat16)


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    random = np.random.default_rng(0)
    places = {}
    for number, shapes in enumerate(shapes_of_shards()):
        shard = {f"{name}.weight": random_bfloat16(random, shape) for name, shape in shapes.items()}
        write_safetensors(folder / f"{number}.safetensors", shard)
        places |= dict.fromkeys(shard, f"{number}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "config.json").write_text(json.dumps(CONFIG))
    yield folder
    shutil.rmtree(folder)


@pytest.mark.full
def test_three_gigabytes_run_on_four_workers_of_one(cluster, checkpoint, tmp_path):
    size = sum(shard.stat().st_size for shard in checkpoint.glob("*.safetensors"))
    assert size > 3000 * MEGABYTE
    # Each worker's cache has room for its packed weights, but not for what they are made of too.
    small_cache = f"--env=TROUPE_CACHE_BYTES={1000 * MEGABYTE}"
    workers = cluster.start_workers(4, *memory_limit(1024), small_cache)
    (tmp_path / "cache").mkdir()
    launcher_flags = [*memory_limit(300), f"--env=TROUPE_CACHE={tmp_path}/cache"]
    command = [*generate_command(checkpoint, PROMPT, 2), "--report", tmp_path / "report.json"]

    received = []
    for _ in range(2):
        status, log = cluster.run(workers, command, *launcher_flags)
        assert status == 0, log
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["launcher"]["peak_rss_bytes"] < 300 * MEGABYTE
        received.append(sum(each["weight_bytes_received"] for each in report["workers"]))
    assert received[0] == pytest.approx(size, rel=0.01)
    assert received[1] == 0
