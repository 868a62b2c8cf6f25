#!/usr/bin/env python3
"""Show which pixels a class depends on: the size of its logit's gradient, in one request."""

from classifier import Classifier, picture_parser_for, values
from client import Graph
from pictures import write_heat_map


def main() -> None:
    options = picture_parser_for(__doc__, "saliency.png").parse_args()
    model, g = Classifier(options), Graph()
    g.inputs[model.input] = model.image(options.image)
    chosen, _ = model.choose(g, options.label)
    slope = g.add("Grad", model.logit_of(g, chosen), model.input)
    heat = g.add("Max", g.add("Abs", slope), axis=model.channel_axis)
    shades = model.shades(g, model.input)

    reply = model.run(g, [model.scores, chosen, heat, shades])
    print(model.verdict(values(reply, model.scores), int(values(reply, chosen)[0])))
    write_heat_map(options.out, values(reply, heat), values(reply, shades), model.size[1])


if __name__ == "__main__":
    main()
