"""The package's types, its needs, and how it lives beside other libraries."""

import itertools
import subprocess
import sys

import pytest
import troupe

from tests.python.support import printed_by, python
from tests.python_support import TEST_DATA
from tests.python_support.commands import torch_python

CONVOLVE = """
    import numpy as np
    images, filters = np.ones((2, 8, 32, 32), "f"), np.ones((8, 8, 3, 3), "f")
    assert troupe.ops.Conv(images, filters).max() == 72
    assert troupe.ops.Conv(images[:1, :, :3, :3], filters).max() == 72
"""
RESNET = TEST_DATA / "models/resnet_dynamo/model.onnx"


def test_the_stub_describes_the_extension(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = silent\n")
    # pybind11 adds these: a mark, and constructors that only raise.
    (tmp_path / "allowed").write_text(
        r".*__pybind11_.*|.*\.(Function|Token|TokenQueue|Model)\.__init__"
    )
    flags = ["--mypy-config-file", "mypy.ini", "--allowlist", "allowed", "--concise"]
    done = python("-m", "mypy.stubtest", "troupe._core", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_what_is_public_is_listed():
    public = {name for name in vars(troupe) if not name.startswith("_")}
    assert public - {"backend"} == set(troupe.__all__)


def test_the_extension_exports_only_its_entry():
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", troupe._core.__file__]
    assert subprocess.check_output(command, text=True).split() == ["PyInit__core"]


def test_the_command_is_the_bundled_program():
    done = python("-c", "import troupe._program; troupe._program.main()", "--version")
    assert (done.returncode, troupe.__version__ in done.stdout) == (0, True)


def test_numpy_is_enough_and_other_features_name_their_extra():
    script = f"""
        import sys
        for name in ("onnx", "ml_dtypes", "tokenizers", "jinja2", "typing_extensions"):
            sys.modules[name] = None
        import troupe
        generator = troupe.Generator({str(TEST_DATA / "models/llama_dynamo")!r})
        print(len(list(generator.generate([1], max_tokens=2))))
        for call in (
            lambda: __import__("troupe.backend"),
            lambda: troupe.ops.Cast(1.0, to=16),
        ):
            try:
                call()
            except ImportError as error:
                print(error)
        """
    hint = "this needs {}: pip install 'troupe-runtime[{}]'".format
    want = ["2", hint("onnx", "onnx"), hint("ml_dtypes", "onnx")]
    assert printed_by(script) == want


@pytest.mark.parametrize("order", ["troupe, onnx, onnxruntime", "onnxruntime, onnx, troupe"])
def test_it_works_beside_onnx_runtime_and_leaves_openmp_alone(order):
    script = f"""
        import {order}, ctypes, os
        environment = dict(os.environ)
        openmp = ctypes.CDLL("libgomp.so.1")
        openmp.omp_set_num_threads(3)
        """
    check = f"""
        onnx.checker.check_model({str(RESNET)!r})
        sessions = [runtime.InferenceSession({str(RESNET)!r}) for runtime in (troupe, onnxruntime)]
        port = sessions[0].get_inputs()[0]
        feed = {{port.name: np.ones([1, *port.shape[1:]], "f")}}
        ours, theirs = (session.run(None, feed)[0] for session in sessions)
        print(np.allclose(ours, theirs, atol=1e-4), openmp.omp_get_max_threads())
        print(environment == os.environ)
        """
    assert printed_by(script, CONVOLVE, check) == ["True 3", "True"]


@pytest.mark.full
@pytest.mark.parametrize(
    "order",
    [
        ", ".join(names)
        for names in itertools.permutations(["troupe", "torch", "onnx, onnxruntime"])
    ],
)
def test_it_works_beside_pytorch_and_leaves_its_threads_alone(order):
    torch = torch_python()
    script = f"""
        import os, sys
        sys.path += {[folder for folder in sys.path if folder.endswith("site-packages")]!r}
        import {order}
        print(torch.get_num_threads())
        torch.set_num_threads(3)
        """
    check = """
        theirs = torch.conv2d(torch.from_numpy(images), torch.from_numpy(filters))
        print(torch.get_num_threads(), np.array_equal(troupe.ops.Identity(theirs), theirs))
        """
    alone = printed_by("import torch; print(torch.get_num_threads())", interpreter=torch)
    assert printed_by(script, CONVOLVE, check, interpreter=torch) == [*alone, "3 True"]
