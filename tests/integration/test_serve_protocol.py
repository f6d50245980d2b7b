"""troupe serve as Triton's own client, and a person with curl, see it."""

import gzip
import json
from urllib.parse import quote

import numpy as np
import onnx
import pytest
import tritonclient.http as triton
from onnx import TensorProto, helper
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

from tests.python_support import TEST_DATA, assert_agree, run_onnxruntime, troupe
from tests.python_support.server import INFER, Server

ODD_FLOATS = [np.nan, np.inf, -np.inf, -0.0]
VALUES = {
    "BOOL": [True, False, False, True, True, False],
    **{
        name: [np.iinfo(name.lower()).min, np.iinfo(name.lower()).max, 0, 1, 2, 100]
        for name in (f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    },
    "FP16": [*ODD_FLOATS, 65504, 6e-8],
    "BF16": [*ODD_FLOATS, 3e38, 0.1],
    "FP32": [*ODD_FLOATS, 3.4028235e38, 1e-45],
    "FP64": [*ODD_FLOATS, 0.1 + 0.2, 5e-324],
    "BYTES": [b"", b"NaN", 'é "quoted" \\'.encode(), b"a\0b\n", b'"data": [', "🎭".encode()],
}
PLACES = {"one process": [], "workers": ["--local", 2, "--placement", "random:1"]}


def array_of(datatype, rows=2):
    return np.array(VALUES[datatype], triton_to_np_dtype(datatype)).reshape(2, 3)[:rows]


def saved(path, nodes, inputs, outputs):
    graph = helper.make_graph(nodes, "served", inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def saved_text(folder, text):
    (folder / "model.onnxtxt").write_text('<ir_version: 8, opset_import: ["" : 17]>\n' + text)
    return folder / "model.onnxtxt"


@pytest.fixture(scope="module", params=PLACES.values(), ids=PLACES)
def server(request, tmp_path_factory):
    """It transposes one input of each datatype, which is named after it."""

    def ports(suffix, shape):
        types = {name: helper.np_dtype_to_tensor_dtype(array_of(name).dtype) for name in VALUES}
        return [helper.make_tensor_value_info(name + suffix, types[name], shape) for name in VALUES]

    nodes = [helper.make_node("Transpose", [name], [f"{name}.T"]) for name in VALUES]
    path = tmp_path_factory.mktemp("serve") / "model.onnx"
    saved(path, nodes, ports("", [None, 3]), ports(".T", [3, None]))
    with Server(path, *request.param) as running:
        running.wait_until_ready()
        yield running


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


def triton_inputs(arrays, binary=True):
    # The client sends BF16 only as binary.
    return [
        triton.InferInput(name, list(array.shape), name).set_data_from_numpy(
            array, binary or name == "BF16"
        )
        for name, array in arrays.items()
    ]


def assert_same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype == object:
        assert [s.encode() if isinstance(s, str) else s for s in got.flat] == list(want.flat)
    else:
        assert got.tobytes() == want.tobytes()


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert [client.is_model_ready(*each) for each in [["m"], ["m", "1"], ["m", "2"], ["mm"]]] == [
        True,
        True,
        False,
        False,
    ]
    version = troupe("--version").stdout.split()[1]
    about = {"name": "troupe", "version": version, "extensions": ["binary_tensor_data"]}
    assert client.get_server_metadata() == about
    assert client.get_model_metadata("m", "1") == client.get_model_metadata("m")
    assert client.get_model_metadata("m") == {
        "name": "m",
        "versions": ["1"],
        "platform": "onnx_onnxv1",
        "inputs": [{"name": name, "datatype": name, "shape": [-1, 3]} for name in VALUES],
        "outputs": [{"name": f"{name}.T", "datatype": name, "shape": [3, -1]} for name in VALUES],
    }
    with pytest.raises(InferenceServerException, match=r"\[404\].*/v2/models/m\b"):
        client.get_model_metadata("other")


@pytest.mark.parametrize("rows", [2, 0])
@pytest.mark.parametrize("binary_out", [True, False])
@pytest.mark.parametrize("binary_in", [True, False])
def test_every_datatype_comes_back_bit_for_bit(client, binary_in, binary_out, rows):
    arrays = {name: array_of(name, rows) for name in VALUES}
    outputs = [
        triton.InferRequestedOutput(f"{name}.T", binary_out or name == "BF16") for name in VALUES
    ]
    result = client.infer("m", triton_inputs(arrays, binary_in), outputs=outputs)
    for name, array in arrays.items():
        assert_same(result.as_numpy(f"{name}.T"), array.T)


@pytest.mark.parametrize("packing", [None, "gzip", "deflate"])
def test_megabytes_with_the_clients_defaults(client, packing):
    arrays = {name: array_of(name) for name in VALUES}
    arrays["FP32"] = np.random.default_rng(0).random((100_000, 3), np.float32)
    arrays["INT64"] = np.zeros((100_000, 3), np.int64)
    arrays["BYTES"][0, 0] = b"\xff\xfe not UTF-8"
    packings = {"request_compression_algorithm": packing, "response_compression_algorithm": packing}
    result = client.infer("m", triton_inputs(arrays), "1", request_id='a "1"', **packings)
    assert result.get_response()["id"] == 'a "1"'
    for name, array in arrays.items():
        assert_same(result.as_numpy(f"{name}.T"), array.T)


def test_only_the_outputs_asked_for_come_and_in_that_order(client):
    arrays = {name: array_of(name) for name in VALUES}
    arrays["BYTES"][0, 0] = b"\xff"
    outputs = [triton.InferRequestedOutput("INT8.T", False), triton.InferRequestedOutput("BOOL.T")]
    assert client.infer("m", triton_inputs(arrays), outputs=outputs).get_response()["outputs"] == [
        {"name": "INT8.T", "datatype": "INT8", "shape": [3, 2], "data": [-128, 1, 127, 2, 0, 100]},
        {
            "name": "BOOL.T",
            "datatype": "BOOL",
            "shape": [3, 2],
            "parameters": {"binary_data_size": 6},
        },
    ]
    as_json = [triton.InferRequestedOutput("BYTES.T", False)]
    with pytest.raises(InferenceServerException, match=r"\[400\].*not UTF-8"):
        client.infer("m", triton_inputs(arrays), outputs=as_json)


def chunked(body):
    return (body[start : start + 100] for start in range(0, len(body), 100))


@pytest.mark.parametrize(
    ("headers", "packed"),
    [
        ({"Content-Type": "application/x-www-form-urlencoded"}, lambda body: body + b" " * 9000),
        ({"Content-Type": "multipart/form-data"}, bytes),
        ({"Content-Type": "application/json; charset=utf-8"}, lambda body: b"\xef\xbb\xbf" + body),
        ({"Range": "bytes=0-3", "Accept-Encoding": "br, gzip"}, bytes),
        ({"Range": "nonsense", "Expect": "100-continue"}, bytes),
        ({}, lambda body: body.replace(b"\n", b"\r\n")),
        ({}, chunked),
        ({"Content-Encoding": "GZIP"}, lambda body: chunked(gzip.compress(body))),
    ],
)
def test_nested_json_however_it_is_sent(server, headers, packed):
    data = {name: [[1, 0, 1.0], [0, 0, 1]] for name in VALUES}
    data["BYTES"] = [["a", "b", "c"], ["d", "e", "f"]]
    data["BF16"] = [[1.5, "NaN", np.nan], ["-Infinity", "Infinity", -0.0]]
    inputs = [
        {"data": rows, "name": name, "datatype": name, "shape": [2, 3.0]}
        for name, rows in data.items()
    ]
    body = json.dumps({"inputs": inputs, "id": None}, indent="\t").encode()
    answer = server.ask(INFER, packed(body), headers)
    assert answer.status == 200, answer.body
    got = {output["name"]: output["data"] for output in answer.json["outputs"]}
    assert got.pop("BYTES.T") == list("adbecf")
    assert got.pop("BF16.T") == [1.5, "-Infinity", "NaN", "Infinity", "NaN", -0.0]
    assert list(got.values()) == [[1, 0, 0, 0, 1, 1]] * 12
    assert answer.json.keys() == {"model_name", "model_version", "outputs"}


def test_a_real_model_agrees_with_onnx_runtime():
    model = TEST_DATA / "models/bert_dynamo/model.onnx"
    ids = np.arange(14).reshape(2, 7)
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids % 2}
    inputs = [triton.InferInput(n, [2, 7], "INT64").set_data_from_numpy(a) for n, a in feed.items()]
    with (
        Server(model, "--local", 2, "--placement", "pipeline") as running,
        triton.InferenceServerClient(running.address, concurrency=4) as connected,
    ):
        names = [output["name"] for output in connected.get_model_metadata("m")["outputs"]]
        expected = run_onnxruntime(model, feed)
        for pending in [connected.async_infer("m", inputs) for _ in range(8)]:
            result = pending.get_result()
            assert_agree([result.as_numpy(name) for name in names], expected)


def test_names_stay_text(tmp_path):
    name = b'a/ready "b"\\\n%41?{\xff'
    shown = name.decode(errors="replace")
    ports = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, [])] for n in ('x"@\n', 'y"@\n')]
    path = saved(tmp_path / "model.onnx", [helper.make_node("Neg", ['x"@\n'], ['y"@\n'])], *ports)
    path.write_bytes(path.read_bytes().replace(b'"@\n', b'"\xfe\n'))
    with Server(path, name=name) as running:
        for route in (f"/v2/models/{quote(name)}", f"/v2/models/{quote(shown, safe='')}"):
            metadata = running.ask(route).json
            assert metadata["name"] == shown
            assert metadata["inputs"] == [{"name": 'x"\ufffd\n', "datatype": "FP32", "shape": []}]
            answer = running.ask(
                f"{route}/infer", {"inputs": [metadata["inputs"][0] | {"data": 2}]}
            ).json
            assert answer["outputs"] == [metadata["outputs"][0] | {"data": [-2]}]
        assert "\ufffd\r\nX: y" in running.ask("/%ff%0d%0aX:%20y").json["error"]
        label = r'model="a/ready \"b\"\\\n%41?{' + '\ufffd"'
        line = f'troupe_requests_total{{{label},route="infer",code="200"}} 2'
        assert line in running.ask("/metrics").body.decode().split("\n")


def test_ports_that_need_not_or_cannot_be_sent_are_left_out(tmp_path):
    text = """g (float[2] x, float step = {1}) => (seq(float) items, float[2] y) {
        items = SequenceConstruct (x)
        y = Add (x, step)
    }"""
    x = {"name": "x", "datatype": "FP32", "shape": [2]}
    y = x | {"name": "y"}
    step = {"name": "step", "datatype": "FP32", "shape": [], "data": [10]}
    with Server(saved_text(tmp_path, text)) as running:
        metadata = running.ask("/v2/models/m").json
        assert (metadata["inputs"], metadata["outputs"]) == ([x], [y])
        for more, want in [([], [2, 3]), ([step], [11, 12])]:
            answer = running.ask(INFER, {"inputs": [x | {"data": [1, 2]}, *more]})
            assert answer.json["outputs"] == [y | {"data": want}]
        assert 'output "items"' in running.log()


@pytest.mark.parametrize(
    ("text", "flags", "status", "cause"),
    [
        ("g (seq(float) s) => (int64 n) { n = SequenceLength (s) }", [], 1, "cannot carry"),
        ("g (float[1] x) => (float[1] y) { y = Frobnicate (x) }", [], 1, "Frobnicate"),
        ("nonsense", [], 1, "model.onnxtxt"),
        ("", ["--listen", "8000"], 2, "HOST:PORT"),
        ("", ["--listen", "127.0.0.1:65536"], 2, "HOST:PORT"),
        ("", ["--timeout", "nan"], 2, "--timeout"),
        ("", ["--max-body", "0"], 2, "--max-body"),
        ("", ["--token-file", ""], 2, "--token-file"),
    ],
)
def test_what_could_never_serve_ends_with_its_cause(text, flags, status, cause, tmp_path):
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    done = troupe("serve", saved_text(tmp_path, text), *listen, *flags)
    assert (done.returncode, cause in done.stderr) == (status, True), done.stderr


def test_a_second_server_does_not_share_the_port(server):
    done = troupe("serve", TEST_DATA / "programs/fibonacci.onnxtxt", "--listen", server.address)
    assert (done.returncode, "already in use" in done.stderr) == (1, True), done.stderr


RAW = {"Inference-Header-Content-Length": "0"}


def ask_raw(folder, inputs, body):
    text = f"echo ({inputs}) => (y, z) {{ y = Identity (x) z = Shape (x) }}"
    with Server(saved_text(folder, text)) as running:
        return running.ask(INFER, body, RAW)


@pytest.mark.parametrize(
    ("inputs", "array"),
    [
        ("float[2,3] x", array_of("FP32")),
        ("float16[n,3] x", array_of("FP16")),
        ("int64[2,n] x, float other = {1}", array_of("INT64")),
        ("bool[n,3] x", array_of("BOOL", 0)),
        ("string[1] x", np.array([b"\xff{\0"], object)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_raw_request_is_the_only_input_and_gets_every_output_as_binary(inputs, array, tmp_path):
    answer = ask_raw(tmp_path, inputs, array[0] if array.dtype == object else array.tobytes())
    assert answer.status == 200, answer.body
    length = int(answer.headers["Inference-Header-Content-Length"])
    result = triton.InferenceServerClient.parse_response_body(answer.body, header_length=length)
    assert all("data" not in output for output in result.get_response()["outputs"])
    np.testing.assert_array_equal(result.as_numpy("y"), array, strict=True)
    assert tuple(result.as_numpy("z")) == array.shape


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ("float[n] x, float other", "1 input, not 2"),
        ("float[n,m] x", "more than one open size"),
        ("float[n,3] x", "takes 12 bytes, not 16"),
        ("float[2] x", "takes 8 bytes, not 16"),
        ("float[] x", "declare its type and rank"),
        ("string[2] x", "only one string"),
    ],
)
def test_a_raw_request_must_be_plain_from_its_size(inputs, cause, tmp_path):
    answer = ask_raw(tmp_path, inputs, bytes(16))
    assert (answer.status, cause in answer.json["error"]) == (400, True), answer.body


@pytest.mark.parametrize("none", [0, ""])
def test_a_sequence_id_of_nothing_is_no_sequence(none, tmp_path):
    request = {
        "inputs": [{"name": "x", "datatype": "INT32", "shape": [], "data": [3]}],
        "outputs": [{"name": "y", "parameters": {"classification": 0}}],
        "parameters": {"sequence_id": none, "sequence_start": False, "sequence_end": False},
    }
    with Server(saved_text(tmp_path, "minus (int32 x) => (int32 y) { y = Neg (x) }")) as running:
        assert running.ask(INFER, request).json["outputs"][0]["data"] == [-3]
