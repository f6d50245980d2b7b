"""Decoders of two layers that differ in how they treat positions, and what they should give."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

VOCABULARY, WIDTH, PAIRS = 64, 16, 8

_LAYER = """
  q{n} = MatMul (x{n}, to_query{n})
  k{n} = MatMul (x{n}, to_key{n})
  v{n} = MatMul (x{n}, to_value{n})
  a{n}, "present.{n}.key", "present.{n}.value" = com.microsoft.GroupQueryAttention
      <num_heads = 1, kv_num_heads = 1, do_rotary = 1> (q{n}, k{n}, v{n},
      "past_key_values.{n}.key", "past_key_values.{n}.value", last, total32, cos, sin)
  x{next} = Add (x{n}, a{n})
"""
_DECODER = """
<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
decoder (int64[b,{step}] input_ids, int64[b,t] attention_mask, int64[b,{step}] position_ids,
    {pasts}) => (float[b,{step},64] logits, {presents})
    <int64 zero = {{0}}, int64 one = {{1}}, int64 limit = {{{limit}}},
     int64[1] first_axis = {{0}}, int64[1] second_axis = {{1}}, float unit = {{1}}> {{
  sum = ReduceSum <keepdims = 0> (attention_mask, second_axis)
  less = Sub (sum, one)
  last = Cast <to = 6> (less)
  sizes = Shape (attention_mask)
  total = Gather (sizes, one)
  total32 = Cast <to = 6> (total)
  words = Gather (embedding, input_ids)
  {positions}
  {layers}
  logits = MatMul (x2, to_logits)
}}"""

_PLAIN = "x0 = Identity (words)\n"
_SHORT_TABLES = "cos = Identity (short_cos)\nsin = Identity (short_sin)\n"
_FROM_FREQUENCIES = """
  places = Range (zero, total, one)
  column = Unsqueeze (places, second_axis)
  real_places = Cast <to = 1> (column)
  angles = Mul (real_places, frequencies)
  cos = Cos (angles)
  sin = Sin (angles)
"""
_STRETCH = """
  real_length = Cast <to = 1> (length)
  real_limit = Cast <to = 1> (limit)
  stretch = Div (real_length, real_limit)
  factors = Pow (stretch, exponents)
  stretched = Div (short_frequencies, factors)
"""

# Each defines x0, cos and sin. All of these change something beyond `limit` tokens.
LENGTH_DEPENDENT = {
    "an If picks the tables": _PLAIN
    + """is_long = Greater (total, limit)
    cos, sin = If (is_long) <
      then_branch = long () => (float[?,8] a, float[?,8] b) {
        a = Identity (long_cos)
        b = Identity (long_sin) },
      else_branch = short () => (float[?,8] c, float[?,8] d) {
        c = Identity (limited_cos)
        d = Identity (limited_sin) }>""",
    "a Where picks the frequencies": _PLAIN
    + """highest = ReduceMax <keepdims = 0> (position_ids)
    is_short = Less (highest, limit)
    frequencies = Where (is_short, short_frequencies, long_frequencies)"""
    + _FROM_FREQUENCIES,
    "an index picks the frequencies": _PLAIN
    + """laps = Div (less, limit)
    index = Min (laps, one)
    frequencies = Gather (both_frequencies, index)"""
    + _FROM_FREQUENCIES,
    "dynamic scaling": _PLAIN
    + "length = Max (total, limit)"
    + _STRETCH
    + "frequencies = Identity (stretched)"
    + _FROM_FREQUENCIES,
    "dynamic scaling in an If": _PLAIN
    + """is_long = Greater (total, limit)
    frequencies = If (is_long) <
      then_branch = long () => (float[8] stretched) { length = Identity (total)"""
    + _STRETCH
    + "}, else_branch = short () => (float[8] same) { same = Identity (short_frequencies) }>"
    + _FROM_FREQUENCIES,
    "a scale of the embedding": _SHORT_TABLES
    + "length = Max (total, limit)"
    + _STRETCH
    + "x0 = Mul (words, stretch)",
}

# Each has rows for only `limit` positions.
LIMITED = {
    "rotary": _PLAIN + "cos = Identity (limited_cos)\nsin = Identity (limited_sin)",
    "learned": _SHORT_TABLES
    + """rows = Gather (limited_embedding, position_ids)
    x0 = Add (words, rows)""",
    "counted from the mask": _SHORT_TABLES
    + """counts = CumSum (attention_mask, one)
    step = Shape <start = 1> (input_ids)
    start = Sub (total, step)
    end = Unsqueeze (total, first_axis)
    own = Slice (counts, start, end, second_axis)
    places = Sub (own, one)
    rows = Gather (limited_embedding, places)
    x0 = Add (words, rows)""",
    "by element": _SHORT_TABLES
    + """flat = Constant <value_ints = [-1, 1]> ()
    column = Reshape (position_ids, flat)
    rows = GatherElements (limited_embedding, column)
    x0 = Add (words, rows)""",
    "sliced from the end": _SHORT_TABLES
    + """spare = Sub (limit, total)
    start = Unsqueeze (spare, first_axis)
    end = Unsqueeze (limit, first_axis)
    bias = Slice (limited_embedding, start, end, first_axis)
    idle = Sub (bias, bias)
    rows = Gather (idle, position_ids)
    x0 = Add (words, rows)""",
    "sliced": _SHORT_TABLES
    + """step = Shape <start = 1> (input_ids)
    start = Sub (total, step)
    end = Unsqueeze (total, first_axis)
    rows = Slice (limited_embedding, start, end, first_axis)
    x0 = Add (words, rows)""",
}

# These count in floats, or ask about the step, and yet a token's keys never change.
STEADY = {
    "tables": _PLAIN + _SHORT_TABLES,
    "a range of floats": _PLAIN
    + """real_total = Cast <to = 1> (total)
    start = Sub (unit, unit)
    places = Range (start, real_total, unit)
    column = Unsqueeze (places, second_axis)
    angles = Mul (column, short_frequencies)
    cos = Cos (angles)
    sin = Sin (angles)""",
    "an offset in floats": _PLAIN
    + """back = Neg (total)
    from_the_end = Range (back, zero, one)
    column = Unsqueeze (from_the_end, second_axis)
    real_column = Cast <to = 1> (column)
    real_total = Cast <to = 1> (total)
    places = Add (real_column, real_total)
    angles = Mul (places, short_frequencies)
    cos = Cos (angles)
    sin = Sin (angles)""",
    "a test for a prompt": _SHORT_TABLES
    + """step = Shape <start = 1> (input_ids)
    is_prompt = Greater (step, one)
    x0 = Where (is_prompt, words, words)""",
}


def _weights(limit: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    sizes = {"embedding": (VOCABULARY, WIDTH), "to_logits": (WIDTH, VOCABULARY)}
    sizes |= {f"to_{part}{n}": (WIDTH, WIDTH) for part in ("query", "key", "value") for n in "01"}
    weights = {name: random.normal(0, 0.6, size) for name, size in sizes.items()}
    weights["limited_embedding"] = random.normal(0, 0.6, (limit, WIDTH))
    short = 100 ** -(np.arange(PAIRS) / PAIRS)
    for name, frequencies, rows in [
        ("short", short, 1000),
        ("long", short / 3, 1000),
        ("limited", short, limit),
    ]:
        angles = np.outer(np.arange(rows), frequencies)
        weights |= {f"{name}_cos": np.cos(angles), f"{name}_sin": np.sin(angles)}
        weights[f"{name}_frequencies"] = frequencies
    weights["both_frequencies"] = np.stack([short, short / 3])
    weights["exponents"] = np.linspace(1, 8, PAIRS)
    return weights


def write_decoder(folder: Path, positions: str, limit: int, step: str = "s") -> Path:
    caches = [f"{n}.{part}" for n in range(2) for part in ("key", "value")]
    text = _DECODER.format(
        step=step,
        limit=limit,
        pasts=", ".join(f'float[b,1,p,16] "past_key_values.{name}"' for name in caches),
        presents=", ".join(f'float[b,1,t,16] "present.{name}"' for name in caches),
        positions=positions,
        layers="".join(_LAYER.format(n=n, next=n + 1) for n in range(2)),
    )
    model = onnx.parser.parse_model(text)
    for name, array in _weights(limit).items():
        if name in text:
            model.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def random_prompt(length: int) -> list[int]:
    return [int(token) for token in np.random.default_rng(1).integers(VOCABULARY, size=length)]


def greedy_afresh(model: Path, prompt: Sequence[int], count: int) -> list[int]:
    """What ONNX Runtime gives when it is fed the whole sequence for every token."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    pasts = session.get_inputs()[3:]
    empty = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in pasts
    }
    tokens = list(prompt)
    for _ in range(count):
        ids = np.array([tokens])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs["position_ids"] = np.arange(ids.size)[None]
        tokens.append(int(session.run(["logits"], inputs | empty)[0][0, -1].argmax()))
    return tokens[len(prompt) :]
