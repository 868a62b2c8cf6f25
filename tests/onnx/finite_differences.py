"""Checks the gradients of ONNX ops against finite differences in float64.

The models are the ONNX project's tests of single ops, with float64 for float32. Their inputs move a
little first, since many were chosen to sit on a kink.
"""

import argparse
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from tests.onnx.client import Array, Arrays, Refused, run, send

TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
NUDGE, STEP, TOLERANCE = 1e-3, 1e-7, 1e-5
# The gradient of these is that of the float model, by design.
STRAIGHT_THROUGH = re.compile("Quantize|Dequantize|QLinear|Cast")
# Transforms have only float32. They are at most quadratic, so a central difference of 1 is exact.
TRANSFORMS = {"DFT", "STFT"}
# These inputs give sizes, or settings that count as constants.
SETTINGS = {"Resize": 1, "Upsample": 1, "Range": 0, "OneHot": 2, "Dropout": 1}
RANDOM = re.compile("bernoulli|training_dropout(?!_zero)")


def make_float64(model: Any) -> None:
    for value in [*model.graph.input, *model.graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.DOUBLE
    for node in (node for attribute in model.graph.node[0].attribute for node in attribute.g.node):
        if node.op_type == "Constant" and node.attribute[0].t.data_type == TensorProto.FLOAT:
            value = node.attribute[0].t
            value.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(value).astype(float)))


def read_inputs(folder: Path, graph: Any) -> Arrays:
    return {value.name: numpy_helper.to_array(
        onnx.load_tensor(folder / f"test_data_set_0/input_{i}.pb")).astype(
            onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))
        for i, value in enumerate(graph.input)}


def agrees(model_url: str, inputs: Arrays, wrt: list[str], step: float) -> bool | None:
    """Compares the slopes along one random direction. None if there is nothing to compare."""
    random = np.random.default_rng(0)

    def noise(x: Array) -> Array:
        return np.asarray(random.standard_normal(x.shape), x.dtype)

    def moved(distance: float) -> Arrays:
        return inputs | {name: np.asarray(inputs[name] + distance * direction[name])
                         for name in wrt}

    def loss(distance: float) -> float:
        outputs = run(model_url, moved(distance))[0]
        return float(sum(np.sum(outputs[name].astype(float) * dy)
                         for name, dy in cotangents.items()))

    direction = {name: noise(inputs[name]) for name in wrt}
    inputs = moved(NUDGE)
    direction = {name: noise(inputs[name]) for name in wrt}
    cotangents = {name: noise(y) for name, y in run(model_url, inputs)[0].items()
                  if y.dtype.kind == "f" and np.isfinite(y).all()}
    if not cotangents:
        return None
    gradients = run(model_url, inputs, cotangents, wrt)[1]
    terms = np.concatenate([np.ravel(gradients[name] * direction[name]) for name in wrt])
    difference = (loss(step) - loss(-step)) / (2 * step)
    return bool(abs(terms.sum() - difference) <= TOLERANCE * (1 + np.linalg.norm(terms)))


def check(url: str, folder: Path, model: Any) -> bool | None:
    (node,) = model.graph.node
    if node.op_type not in TRANSFORMS:
        make_float64(model)
    inputs = read_inputs(folder, model.graph)
    wrt = [name for name in dict.fromkeys(node.input[:SETTINGS.get(node.op_type)])
           if name and inputs[name].dtype.kind == "f"]
    types = {value.type.tensor_type.elem_type for value in model.graph.output}
    if not wrt or not types & {TensorProto.FLOAT, TensorProto.DOUBLE}:
        return None
    model_url = f"{url}/v1/models/differences"
    try:
        send(f"{model_url}/model.onnx", "PUT", model.SerializeToString())
    except Refused:
        return None
    return agrees(model_url, inputs, wrt, 1 if node.op_type in TRANSFORMS else STEP)


def is_plain(graph: Any) -> bool:
    types = {value.type.tensor_type.elem_type for value in graph.input}
    return (len(graph.node) == 1 and not STRAIGHT_THROUGH.search(graph.node[0].op_type)
            and types <= {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT32,
                          TensorProto.INT64, TensorProto.BOOL})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--each", type=int, default=1000, help="the most tests of one op")
    options = parser.parse_args()
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for path in sorted(TESTS.glob("*/model.onnx")):
        model = onnx.load(path)
        op = model.graph.node[0].op_type
        if (not is_plain(model.graph) or RANDOM.search(path.parent.name)
                or len(verdicts[op]) >= options.each):
            continue
        try:
            verdict, why = check(options.url, path.parent, model), "the slopes differ"
        except Refused as error:
            verdict, why = False, str(error)
        if verdict is not None:
            verdicts[op].append(verdict)
        if verdict is False:
            print(f"wrong {path.parent.name}: {why}", flush=True)
    every = [verdict for some in verdicts.values() for verdict in some]
    print(f"{sum(every)} of {len(every)} tests of {sum(map(bool, verdicts.values()))} ops agree")
    return not every or not all(every)


if __name__ == "__main__":
    sys.exit(main())
