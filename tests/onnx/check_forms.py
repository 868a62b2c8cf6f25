"""Compares each model of forms.py with ONNX Runtime, and its gradient with finite differences."""

import re
import sys
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tests.onnx.client import OUTPUT_TOLERANCE, Arrays, Refused, relative_error, run, send
from tests.onnx.finite_differences import STEP, agrees
from tests.onnx.forms import FORMS


def parsed(name: str, float_type: str) -> Any:
    inputs, statements = FORMS[name]
    text = f'<ir_version: 10, opset_import: ["": 21]> {name}({inputs}) => (T[] y) {{{statements}}}'
    return onnx.parser.parse_model(re.sub(r"\bT\b", float_type, text))


def draw(model: Any) -> Arrays:
    random = np.random.default_rng(0)
    shapes = {x.name: [size.dim_value for size in x.type.tensor_type.shape.dim]
              for x in model.graph.input}
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def fault_of(model_url: str, name: str) -> str | None:
    model = parsed(name, "float")
    inputs = draw(model)
    send(f"{model_url}/model.onnx", "PUT", model.SerializeToString())
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]
    error = relative_error(run(model_url, inputs)[0]["y"], wanted)
    if error > OUTPUT_TOLERANCE:
        return f"the output is off by {error:.1e}"
    send(f"{model_url}/model.onnx", "PUT", parsed(name, "double").SerializeToString())
    doubles = {name: x.astype(float) for name, x in inputs.items()}
    return None if agrees(model_url, doubles, list(doubles), STEP) else "the slopes differ"


def main() -> int:
    onnxruntime.set_default_logger_severity(3)
    right = 0
    for name in FORMS:
        try:
            fault = fault_of(f"{sys.argv[1]}/v1/models/form", name)
        except Refused as error:
            fault = str(error)
        right += fault is None
        if fault:
            print(f"wrong {name}: {fault}", flush=True)
    print(f"{right} of {len(FORMS)} forms agree")
    return right < len(FORMS)


if __name__ == "__main__":
    sys.exit(main())
