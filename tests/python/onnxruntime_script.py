"""A script as people write them for ONNX Runtime: SCRIPT CASE_FOLDER RESULT_FILE."""

import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime as ort

ort.set_default_logger_severity(3)
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
options.intra_op_num_threads = 2
options.inter_op_num_threads = 1
options.enable_cpu_mem_arena = False
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
wanted = ["CUDAExecutionProvider", "CPUExecutionProvider"]
providers = [name for name in wanted if name in ort.get_available_providers()]

session = ort.InferenceSession(Path(sys.argv[1]) / "model.onnx", options, providers=providers)
print(ort.get_device(), session.get_providers(), session.get_modelmeta().producer_name)
for port in session.get_inputs() + session.get_outputs():
    print(port.name, port.type, len(port.shape))

feed = {port.name: np.arange(14).reshape(2, 7) % 2 for port in session.get_inputs()}
hidden, pooled = session.run(None, feed)
(alone,) = session.run([session.get_outputs()[1].name], feed, ort.RunOptions())
hidden /= np.linalg.norm(hidden, axis=-1, keepdims=True)

later = []
done = threading.Event()


def on_done(outputs, results, error):
    results.extend(outputs)
    done.set()


session.run_async(None, feed, on_done, later)
done.wait()
np.savez(sys.argv[2], hidden, pooled, alone, *later)
