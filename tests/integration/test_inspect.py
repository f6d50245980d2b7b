"""What `troupe inspect` and `troupe plan` tell a user before anything runs."""

import json

import pytest

from tests.python_support import TEST_DATA, succeed, troupe


def described(command, model, *flags):
    return json.loads(succeed(command, model, "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("model", "flags", "output", "shape"),
    [
        ("bert_legacy", [], 0, ["batch", "sequence", 48]),
        ("bert_dynamo", ["--shape", "input_ids=2x9"], 0, [2, 9, 48]),
        ("llama_dynamo", [], 1, ["batch", 2, "past_sequence + sequence", 8]),
    ],
)
def test_outputs_are_inferred(model, flags, output, shape):
    found = described("inspect", TEST_DATA / "models" / model / "model.onnx", *flags)
    assert (found["outputs"][output]["dtype"], found["outputs"][output]["shape"]) == (
        "float32",
        shape,
    )
    assert 0 < found["parameters"] < found["memory_bytes"] and found["flops"] > 0


def test_an_unknown_rank_is_null():
    found = described("inspect", TEST_DATA / "cases/if_branches_differ_in_rank/model.onnx")
    assert found["outputs"][0]["shape"] is None


def test_operators_are_counted_as_the_file_has_them_and_unsupported_ones_marked(tmp_path):
    model = tmp_path / "model.onnxtxt"
    model.write_text("""
        <ir_version: 8, opset_import: ["" : 17, "other" : 1]>
        g (int64 n, float[2] x) => (float[2] y) {
          z = Loop (n, "", x) <body = b (i, c, v) => (c, w) { w = Neg (v) }>
          y = other.Mystery (z)
        }""")
    found = described("inspect", model)["operators"]
    assert [tuple(each.values()) for each in found] == [
        ("Loop", 1, True),
        ("Neg", 1, True),
        ("other.Mystery", 1, False),
    ]
    assert "other.Mystery (unsupported)" in troupe("inspect", model).stdout


def test_a_plan_shows_each_kind_of_actor_and_the_arrows_of_each_branch():
    flags = ["--local", 3, "--placement", "random:2"]
    plan = described("plan", TEST_DATA / "programs/fibonacci.onnxtxt", *flags)
    actors = [actor for worker in plan["workers"] for actor in worker["actors"]]
    assert {actor["kind"] for actor in actors} == {"kernel", "switch", "gate", "exit", "done"}
    branches = {arrow["branch"] for actor in actors for arrow in actor["arrows"]}
    assert {"if true", "if false", "on return"} <= branches
