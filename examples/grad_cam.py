#!/usr/bin/env python3
"""Show which regions speak for a class with Grad-CAM, in one request.

Each channel of the last convolutional layer is weighted by the mean gradient of the class's logit.
"""

import sys

from classifier import Classifier, picture_parser_for, values
from client import Graph
from pictures import write_heat_map


def last_feature_map(model: Classifier) -> str:
    """The last tensor with a height and a width, so after its normalisation and activation."""
    for node in model.backwards():
        shape = node.get("shape", [])
        if len(shape) == 4 and shape[1:3] != [1, 1]:
            return str(node["name"])
    sys.exit("the model has no convolutional layer")


def main() -> None:
    parser = picture_parser_for(__doc__, "grad_cam.png")
    parser.add_argument("--layer", help="the node to look at (the last convolutional one)")
    options = parser.parse_args()
    model, g = Classifier(options), Graph()
    layer = options.layer or last_feature_map(model)
    g.inputs[model.input] = model.image(options.image)
    chosen, _ = model.choose(g, options.label)
    slope = g.add("Grad", model.logit_of(g, chosen), layer)
    importance = g.add("Mean", slope, axis=[1, 2], keepDims=True)
    coarse = g.add("Relu", g.add("Sum", g.add("Mul", layer, importance), axis=3, keepDims=True))
    heat = g.add("ResizeBilinear", coarse, size=model.shape[1:3], halfPixelCenters=True)

    reply = model.run(g, [model.scores, chosen, heat, model.input])
    print(model.verdict(values(reply, model.scores), int(values(reply, chosen)[0])), "at", layer)
    write_heat_map(options.out, values(reply, heat), model.shades(values(reply, model.input)),
                   model.shape[2])


if __name__ == "__main__":
    main()
