"""Decoders of two layers that differ in how their files spell cached attention."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

VOCABULARY, HEADS, SIZE = 64, 2, 16
WIDTH = HEADS * SIZE

_DECODER = """
<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]>
decoder (int64[b,s] input_ids, int64[b,t] attention_mask, int64[b,s] position_ids, PASTS)
    => (float[b,s,64] logits, PRESENTS)
    <int64 zero = {0}, int64 one = {1}, int64 five = {5}, float seen = {0}, float hidden = {-1e9},
     int64[1] first = {0}, int64[1] second = {1}, int64[1] third = {2}, int64[2] both = {0,1},
     int64[4] split = {0,0,-1,16}, int64[3] joined = {0,0,32}, int64[5] twice = {1,1,2,1,1},
     int64[4] all_heads = {0,2,-1,16}> {
  sizes = Shape (attention_mask)
  total = Gather (sizes, one)
  total32 = Cast <to = 6> (total)
  count = ReduceSum <keepdims = 0> (attention_mask, second)
  less = Sub (count, one)
  last = Cast <to = 6> (less)
  keys = Range (zero, total, one)
  row = Squeeze (position_ids, first)
  queries = Unsqueeze (row, second)
  ages = Sub (queries, keys)
  is_past = GreaterOrEqual (ages, zero)
  is_recent = Less (ages, five)
  is_in_window = And (is_past, is_recent)
  causal_square = Where (is_past, seen, hidden)
  causal = Unsqueeze (causal_square, both)
  words = Gather (embedding, input_ids)
  PLACES
  x0 = Add (words, places)
  LAYERS
  logits = MatMul (x2, to_logits)
}"""
_LAYER = """
  q# = MatMul (x#, to_query#)
  k# = MatMul (x#, to_key#)
  v# = MatMul (x#, to_value#)
  ATTENTION
  NEXT = Add (x#, a#)
"""
_BY_HEAD = "".join(
    f"{x}_split# = Reshape ({x}#, split)\n{x}_heads# = Transpose <perm = [0,2,1,3]> ({x}_split#)\n"
    for x in "qkv"
)
_CONCATENATED = _BY_HEAD + (
    "KEYS = Concat <axis = 2> (OLD_KEYS, k_heads#)\n"
    "VALUES = Concat <axis = 2> (OLD_VALUES, v_heads#)\n"
)
_JOINED = "\nturned# = Transpose <perm = [0,2,1,3]> (heads#)\na# = Reshape (turned#, joined)"
_STANDARD = """a#, KEYS, VALUES = Attention <q_num_heads = 2, kv_num_heads = {} {}>
    (q#, k#, v#, {}, OLD_KEYS, OLD_VALUES)"""
_MULTI_HEAD = """a#, KEYS, VALUES = com.microsoft.MultiHeadAttention <num_heads = 2 {}>
    (q#, k#, v#, {}, OLD_KEYS, OLD_VALUES)"""
_GROUPED = """a#, KEYS, VALUES = com.microsoft.GroupQueryAttention
    <num_heads = 2, kv_num_heads = 1 {}> (q#, k#, v#, OLD_KEYS, OLD_VALUES, last, total32)"""


def _decomposed(masking: str) -> str:
    return f"""{_CONCATENATED}
        columns# = Transpose <perm = [0,1,3,2]> (KEYS)
        scores# = MatMul (q_heads#, columns#)
        {masking}
        weights# = Softmax (masked#)
        heads# = MatMul (weights#, VALUES) {_JOINED}"""


def _repeated(name: str, cache: str) -> str:
    return f"""{name}_open# = Unsqueeze ({cache}, third)
        {name}_twice# = Expand ({name}_open#, twice)
        {name}_all# = Reshape ({name}_twice#, all_heads)
        """


# Each has its number of heads of keys, and its nodes.
PAGED = {
    "decomposed": (2, _decomposed("masked# = Add (scores#, causal)")),
    "decomposed, with a window": (
        2,
        _decomposed("masked# = Where (is_in_window, scores#, hidden)"),
    ),
    "Attention, causal": (1, _STANDARD.format(1, ", is_causal = 1, softcap = 2.0", "")),
    "Attention, with a window": (2, _STANDARD.format(2, ", scale = 0.1", "is_in_window")),
    "Attention, after Concat": (
        1,
        _CONCATENATED
        + _repeated("k", "KEYS")
        + _repeated("v", "VALUES")
        + "heads# = Attention (q_heads#, k_all#, v_all#, causal)"
        + _JOINED,
    ),
    "MultiHeadAttention, masked": (2, _MULTI_HEAD.format("", ", , causal")),
    "MultiHeadAttention, with a bias and padding": (
        2,
        "padding# = Cast <to = 6> (attention_mask)\n"
        + _MULTI_HEAD.format(", unidirectional = 1", "bias, padding#, "),
    ),
    "GroupQueryAttention": (1, _GROUPED.format("")),
    "GroupQueryAttention, with a window": (1, _GROUPED.format(", local_window_size = 20")),
}
SLIDING_CACHE = (1, _GROUPED.format(", local_window_size = 20, sliding_window_cache = 1"))

# By what `troupe plan` says of each.
LOOPED = {
    "is neither causal nor a sliding window": (
        2,
        _decomposed("""slopes# = Cast <to = 1> (ages)
            biased# = Sub (causal, slopes#)
            masked# = Add (scores#, biased#)"""),
    ),
    "is not known to treat each token alone": (
        1,
        _GROUPED.format("").replace("a#", "plain#", 1)
        + """
        largest# = ReduceMax (plain#)
        none# = Sub (largest#, largest#)
        a# = Add (plain#, none#)""",
    ),
    "for something other than attention of a known form": (
        2,
        _decomposed("squared# = Mul (scores#, scores#)\nmasked# = Add (squared#, causal)"),
    ),
}


_SPAN = """step = Shape <start = 1> (input_ids)
    end = Unsqueeze (total, first)
    start = Sub (end, step)
"""
POSITIONS = {
    "looked up": "places = Gather (positions, position_ids)",
    "sliced": _SPAN + "places = Slice (positions, start, end)",
    "sliced, and then looked up": _SPAN
    + "all = Slice (positions, first, end)\nplaces = Gather (all, position_ids)",
    "counted from the mask": _SPAN
    + """counts = CumSum (attention_mask, one)
    own = Slice (counts, start, end, second)
    places = Gather (positions, own)""",
}


def write_decoder(folder: Path, form: tuple[int, str], positions: str = "looked up") -> Path:
    key_heads, attention = form
    layers = ""
    for n in range(2):
        layer = _LAYER.replace("ATTENTION", attention).replace("NEXT", f"x{n + 1}")
        for word, name in [
            ("OLD_KEYS", "past_key_values.#.key"),
            ("OLD_VALUES", "past_key_values.#.value"),
            ("KEYS", "present.#.key"),
            ("VALUES", "present.#.value"),
        ]:
            layer = layer.replace(word, f'"{name}"')
        layers += layer.replace("#", str(n))
    text = _DECODER.replace("LAYERS", layers).replace("PLACES", POSITIONS[positions])
    for word, prefix, length in [("PASTS", "past_key_values", "p"), ("PRESENTS", "present", "t")]:
        ports = (
            f'float[b,{key_heads},{length},{SIZE}] "{prefix}.{n}.{part}"'
            for n in "01"
            for part in ("key", "value")
        )
        text = text.replace(word, ", ".join(ports))

    sizes: dict[str, tuple[int, ...]] = {
        "embedding": (VOCABULARY, WIDTH),
        "positions": (600, WIDTH),
    }
    sizes |= {"to_logits": (WIDTH, VOCABULARY), "bias": (3 * WIDTH,)}
    for layer in "01":
        sizes[f"to_query{layer}"] = (WIDTH, WIDTH)
        sizes[f"to_key{layer}"] = sizes[f"to_value{layer}"] = (WIDTH, key_heads * SIZE)
    model = onnx.parser.parse_model(text)
    random = np.random.default_rng(0)
    for name, size in sizes.items():
        model.graph.initializer.append(
            numpy_helper.from_array(random.normal(0, 0.4, size).astype(np.float32), name)
        )
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"
