#!/usr/bin/env python3
"""Fine-tune a classifier's last layer on FOLDER/LABEL/*.png or .jpg, and store the result.

The frozen layers run once for each picture. One request then replaces their result with the whole
batch and trains in a loop of Adam, and a PUT stores the model's copy with the new weights.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import gradserve
from classifier import class_number, logits_of, parser_for, picture_for


def last_layer(graph: dict[str, Any], scores: str) -> tuple[str, dict[str, list[int]]]:
    """Return what the last layer with a matrix or a filter reads, and the weights from there on."""
    reads = {node["name"]: node["inputs"] or [] for node in graph["nodes"]}
    shapes = {w["name"]: w["shape"] for w in graph["weights"] if w["dtype"] == "float32"}
    names = [scores]
    trained: dict[str, list[int]] = {}
    for name in names:
        entries = reads.get(name, [])
        sources = [entry for entry in (entries.values() if isinstance(entries, dict) else entries)
                   if isinstance(entry, str)]
        trained |= {source: shapes[source] for source in sources if source in shapes}
        if any(len(shape) > 1 for shape in trained.values()):
            return next(source for source in sources if source not in shapes), trained
        names += [source for source in sources if source not in names]
    sys.exit("the model has no layer to train")


parser = parser_for(__doc__)
parser.add_argument("folder", type=Path, help="with a folder for each label or class number")
parser.add_argument("name", help="of the new model")
parser.add_argument("--steps", type=int, default=200, help="%(default)s")
parser.add_argument("--rate", type=float, default=0.01, help="%(default)s")
options = parser.parse_args()
client = gradserve.Client(options.url)
model = client.model(options.model)
files = sorted(file for file in options.folder.glob("*/*")
               if file.suffix.lower() in (".png", ".jpg", ".jpeg"))
if not files:
    sys.exit(f"there are no pictures in {options.folder}/LABEL/")
pictures = [{model.inputs[0].name: picture_for(model, file, options)} for file in files]
chosen = model.explain(pictures[0], method="saliency")
layer, shapes = last_layer(model.graph, chosen.of)
features = np.concatenate([model.run(inputs=picture, outputs=layer)[layer] for picture in pictures])

# A node would replace a tensor of the model that has its name, hence the underscores.
inputs = {layer: features, "_t": 1, "_rate": options.rate,
          "_truth": [class_number(model, file.parent.name) for file in files]}
nodes = [f"_scores = {logits_of(chosen)}",
         "_loss = -mean(gather(log_softmax(_scores), _truth, axis=1, batch_dims=1))",
         "_accuracy = mean(argmax(_scores, axis=1) == _truth)",
         "_t_next = _t + 1"]
carry = {"_t": "_t_next"}
for n, (weight, shape) in enumerate(shapes.items()):
    inputs[f"_m{n}"] = inputs[f"_v{n}"] = np.zeros(shape, np.float32)
    carry |= {weight: f"_w{n}_next", f"_m{n}": f"_m{n}_next", f"_v{n}": f"_v{n}_next"}
    nodes += [f"_g{n} = grad(_loss, `{weight}`)",
              f"_m{n}_next = 0.9 * _m{n} + 0.1 * _g{n}",
              f"_v{n}_next = 0.999 * _v{n} + 0.001 * _g{n}**2",
              f"_w{n}_next = `{weight}` - _rate * _m{n}_next / (1 - 0.9**_t)"
              f" / (sqrt(_v{n}_next / (1 - 0.999**_t)) + 1e-8)"]
tuned = model.run(nodes, inputs, outputs=list(shapes),
                  iterate={"steps": options.steps, "carry": carry, "trace": ["_loss", "_accuracy"]})
for when, step in ("before", 0), ("after", -1):
    print(f"{when}: loss {tuned.trace['_loss'][step]:.4f}, "
          f"{tuned.trace['_accuracy'][step]:.0%} of {len(files)} pictures right")

client.put(options.name, base=options.model, inputs=tuned)
print(f"stored {options.name}, with new {' and '.join(shapes)}")
