#!/usr/bin/env python3
"""Show which regions speak for a class with Grad-CAM, in one request.

Each channel of the last convolutional layer is weighted by the mean gradient of the class's logit.
"""

import sys

from classifier import Classifier, picture_parser_for, values
from client import Graph, Json
from pictures import write_heat_map


def last_feature_map(model: Classifier, image: Json) -> str:
    """The last tensor with a height and a width, so after its normalisation and activation."""
    names = [node["name"] for node in model.backwards() if len(node.get("shape", [])) == 4]
    g = Graph()
    g.inputs[model.input] = image
    # The graph cannot tell their sizes if the picture's are free.
    found = model.run(g, names, dryRun=True)["outputs"] if names else {}
    for name in names:
        if any(found[name]["shape"][axis] > 1 for axis in model.plane):
            return str(name)
    sys.exit("the model has no convolutional layer")


def main() -> None:
    parser = picture_parser_for(__doc__, "grad_cam.png")
    parser.add_argument("--layer", help="the node to look at (the last convolutional one)")
    options = parser.parse_args()
    model, g = Classifier(options), Graph()
    image = g.inputs[model.input] = model.image(options.image)
    layer = options.layer or last_feature_map(model, image)
    chosen, _ = model.choose(g, options.label)
    slope = g.add("Grad", model.logit_of(g, chosen), layer)
    importance = g.add("Mean", slope, axis=model.plane, keepDims=True)
    votes = model.channels_last(g, g.add("Mul", layer, importance))
    coarse = g.add("Relu", g.add("Sum", votes, axis=3, keepDims=True))
    heat = g.add("ResizeBilinear", coarse, size=model.size, halfPixelCenters=True)
    shades = model.shades(g, model.input)

    reply = model.run(g, [model.scores, chosen, heat, shades])
    print(model.verdict(values(reply, model.scores), int(values(reply, chosen)[0])), "at", layer)
    write_heat_map(options.out, values(reply, heat), values(reply, shades), model.size[1])


if __name__ == "__main__":
    main()
