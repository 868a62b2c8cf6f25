"""A case: a converted model, inputs for it, and what the model's own framework makes of them.

A generator is a module of this package, named keras_*.py or tensorflow_*.py, that has

    COUNT = 200  # how many seeds a full run takes, from 0
    def generate(seed: int, folder: Path) -> Case

It builds a model, has converter.convert() write it to the folder, and returns the framework's
values. It raises Unusable for a seed that the framework or the converter turns down. A module
without `generate` is a helper.

On disk a case is a folder GENERATOR-SEED, which a server can take as its folder of models:

    model/model.json   with its shards, as the converter wrote them
    case.json          `description`, the `request` to run the model, and the `reply` that is right
"""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = Any
Array = Any  # of NumPy, which checking does without

MODEL = "model"
CASE_FILE = "case.json"
LOSS = "differential/loss"


class Unusable(Exception):
    """The framework or the converter fails on this model, so there is nothing to compare."""


@dataclass
class Case:
    """Tensors go by their names in gradserve.

    `gradients`, by input, are those of the sum of outputs[name] * cotangents[name] over all the
    cotangents. A model without gradients leaves both empty.
    """

    description: str
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    cotangents: dict[str, Array] = field(default_factory=dict)
    gradients: dict[str, Array] = field(default_factory=dict)


def number_json(value: Array) -> Json:
    if value.dtype.kind in "biu":
        return value.item()
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    # A float32 prints with the fewest digits that tell it from its neighbours.
    return float(str(value)) if value.dtype.name == "float32" else float(value)


def tensor_json(array: Array) -> Json:
    values = list(array.reshape(-1))
    if array.dtype.kind == "c":
        values = [part for value in values for part in (value.real, value.imag)]
    return {"dtype": array.dtype.name, "shape": list(array.shape),
            "data": [number_json(value) for value in values]}


def tensors_json(arrays: dict[str, Array]) -> Json:
    return {name: tensor_json(array) for name, array in arrays.items()}


def request_json(case: Case) -> Json:
    request: Json = {"inputs": tensors_json(case.inputs), "outputs": list(case.outputs)}
    if not case.gradients:
        return request
    nodes, sums = [], []
    for i, (output, cotangent) in enumerate(case.cotangents.items()):
        weights, product, total = (f"{LOSS}/{part}_{i}" for part in ("dy", "product", "sum"))
        request["inputs"][weights] = tensor_json(cotangent)
        nodes += [{"name": product, "op": "Mul", "inputs": [output, weights]},
                  {"name": total, "op": "Sum", "inputs": [product]}]
        sums.append(total)
    request["nodes"] = [*nodes, {"name": LOSS, "op": "AddN", "inputs": sums}]
    request["gradients"] = {"of": LOSS, "wrt": list(case.gradients)}
    return request


def write_case(case: Case, folder: Path) -> None:
    reply = {"outputs": tensors_json(case.outputs), "gradients": tensors_json(case.gradients)}
    # The C tests read single quotes as double ones.
    document = {"description": case.description.replace("'", ""), "request": request_json(case),
                "reply": reply}
    (folder / CASE_FILE).write_text(json.dumps(document, separators=(",", ":")) + "\n")


def read_case(folder: Path) -> Json:
    return json.loads((folder / CASE_FILE).read_text())
