#!/usr/bin/env python3
"""Fine-tune a classifier's last layer on FOLDER/LABEL/*.png or .jpg, and store the result.

The frozen layers run once for each picture. One request then replaces their result with the whole
batch and trains in a loop, and a PUT stores the model's copy with the new weights.
"""

import base64
import math
import sys
from pathlib import Path

from classifier import Classifier, parser_for, values
from client import Graph, Json, call

FIRST_DECAY, SECOND_DECAY = 0.9, 0.999


def last_layer(model: Classifier) -> tuple[str, list[str]]:
    """Return what the last layer with a matrix or a filter reads, and the weights from there on."""
    trained: list[str] = []
    for node in model.backwards():
        sources = model.sources(node["name"])
        weights = [name for name in sources
                   if name in model.weights and model.weights[name]["dtype"] == "float32"]
        trained += [name for name in weights if name not in trained]
        if any(len(model.weights[name]["shape"]) > 1 for name in weights):
            return next(name for name in sources if name not in model.weights), trained
    sys.exit("the model has no layer to train")


def features_of(model: Classifier, layer: str, files: list[Path]) -> Json:
    data = b""
    for file in files:
        g = Graph()
        g.inputs[model.input] = model.image(file)
        tensor = model.run(g, [layer], encoding="b64")["outputs"][layer]
        data += base64.b64decode(tensor["b64"])
    return {"shape": [len(files), *tensor["shape"][1:]], "b64": base64.b64encode(data).decode()}


def adam(g: Graph, loss: str, shapes: dict[str, list[int]], rate: float) -> dict[str, str]:
    """Add one step of Adam, and return what the loop must carry."""
    count = g.input("count", 1)
    carry = {count: g.add("Add", count, 1)}

    def average(name: str, shape: list[int], value: str, decay: float) -> str:
        state = g.input(name, {"shape": shape, "data": [0] * math.prod(shape)})
        carry[state] = g.add("Add", g.add("Mul", state, decay), g.add("Mul", value, 1 - decay))
        return g.add("Div", carry[state], g.add("Sub", 1, g.add("Pow", decay, count)))

    for weight, shape in shapes.items():
        slope = g.add("Grad", loss, weight)
        mean = average(f"mean/{weight}", shape, slope, FIRST_DECAY)
        square = average(f"square/{weight}", shape, g.add("Square", slope), SECOND_DECAY)
        direction = g.add("Div", mean, g.add("Add", g.add("Sqrt", square), 1e-8))
        carry[weight] = g.add("Sub", weight, g.add("Mul", direction, rate))
    return carry


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path, help="with a folder for each label or class number")
    parser.add_argument("name", help="of the new model")
    parser.add_argument("--steps", type=int, default=200, help="%(default)s")
    parser.add_argument("--rate", type=float, default=0.01, help="%(default)s")
    options = parser.parse_args()
    model, g = Classifier(options), Graph()
    files = sorted(file for file in options.folder.glob("*/*")
                   if file.suffix.lower() in (".png", ".jpg", ".jpeg"))
    if not files:
        sys.exit(f"there are no pictures in {options.folder}/LABEL/")
    truth = g.input("truth", [model.class_number(file.parent.name) for file in files])
    layer, weights = last_layer(model)
    g.inputs[layer] = features_of(model, layer, files)

    picked = g.add("Gather", g.add("LogSoftmax", model.logits), truth, axis=1, batchDims=1)
    loss = g.add("Neg", g.add("Mean", picked))
    accuracy = g.add("Mean", g.add("Equal", g.add("ArgMax", model.logits, axis=1), truth))
    carry = adam(g, loss, {name: model.weights[name]["shape"] for name in weights}, options.rate)
    loop = {"steps": options.steps, "carry": carry, "trace": [loss, accuracy]}
    reply = model.run(g, weights, iterate=loop)
    for when, step in ("before", 0), ("after", -1):
        print(f"{when}: loss {values(reply, loss, 'trace')[step]:.4f}, "
              f"{values(reply, accuracy, 'trace')[step]:.0%} of {len(files)} pictures right")

    call(model.url, "PUT", f"/v1/models/{options.name}",
         {"base": options.model, "inputs": reply["outputs"]})
    print(f"stored {options.name}, with new {' and '.join(weights)}")


if __name__ == "__main__":
    main()
