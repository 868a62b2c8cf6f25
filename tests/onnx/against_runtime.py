"""Compares a published ONNX model, and its optimised and quantised forms, with ONNX Runtime."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from tests.onnx.client import Arrays, relative_error, run, send

MODEL = "Xenova/all-MiniLM-L6-v2"
SIZES = [(1, 7), (3, 33)]
# A value within rounding of a step between two integers may land on either, and later layers spread
# the difference.
TOLERANCES = {"published": 1e-4, "optimised": 1e-4, "float16": 5e-3, "quantised": 2e-2}


def draw(batch: int, length: int) -> Arrays:
    random = np.random.default_rng(length)
    mask = np.ones((batch, length), np.int64)
    mask[1:, -2:] = 0
    return {"input_ids": random.integers(1000, 9000, mask.shape), "attention_mask": mask,
            "token_type_ids": random.integers(0, 2, mask.shape)}


def agrees(url: str, name: str, path: Path) -> bool:
    send(f"{url}/v1/models/{name}/model.onnx", "PUT", path.read_bytes())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    error = max(relative_error(run(f"{url}/v1/models/{name}", inputs)[0]["last_hidden_state"],
                               session.run(None, inputs)[0])
                for inputs in (draw(*size) for size in SIZES))
    print(f"{name}: {error:.1e}", flush=True)
    return error <= TOLERANCES[name]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{name}.onnx") for name in TOLERANCES}
        paths["published"] = Path(hf_hub_download(MODEL, "onnx/model.onnx"))
        optimised = optimize_model(str(paths["published"]), opt_level=0)
        optimised.save_model_to_file(str(paths["optimised"]))
        optimised.convert_float_to_float16(keep_io_types=True)
        optimised.save_model_to_file(str(paths["float16"]))
        quantize_dynamic(onnx.load(paths["published"]), paths["quantised"])
        return not all([agrees(sys.argv[1], name, path) for name, path in paths.items()])


if __name__ == "__main__":
    sys.exit(main())
