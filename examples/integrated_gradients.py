#!/usr/bin/env python3
"""Share out a class's logit among the pixels with integrated gradients, in one loop.

It fades the picture to black and adds up the gradients on the way. It goes in that direction
so that its first step can pick the likeliest class.
"""

import math

from classifier import Classifier, picture_parser_for, values
from client import Graph
from pictures import write_heat_map


def main() -> None:
    parser = picture_parser_for(__doc__, "integrated_gradients.png")
    parser.add_argument("--steps", type=int, default=64, help="%(default)s")
    options = parser.parse_args()
    model, g = Classifier(options), Graph()
    image = g.inputs[model.input] = model.prepared(options.image)
    picture = g.input("picture", image)
    total = g.input("total", {"shape": image["shape"], "data": [0] * math.prod(image["shape"])})
    black, _ = model.black_and_span(g)
    chosen, asked = model.choose(g, options.label)
    logit = model.logit_of(g, chosen)
    stride = g.add("Div", g.add("Sub", picture, black), options.steps)
    share = g.add("Mul", g.add("Grad", logit, model.input), stride)
    carry = {model.input: g.add("Sub", model.input, stride), total: g.add("Add", total, share),
             asked: chosen}
    heat = g.add("Sum", total, axis=model.channel_axis)
    shades = model.shades(g, picture)

    # The last step is on black itself. Its gradient is not added, but its logit is traced.
    loop = {"steps": options.steps + 1, "carry": carry, "trace": [logit, model.scores]}
    reply = model.run(g, [chosen, heat, shades], iterate=loop)
    logits, shares = values(reply, logit, "trace"), values(reply, heat)
    print(model.verdict(values(reply, model.scores, "trace"), int(values(reply, chosen)[0])))
    print(f"the shares add up to {sum(shares):.3f}; with more steps they approach the logit's "
          f"rise over black, {logits[0] - logits[-1]:.3f}")
    write_heat_map(options.out, [abs(value) for value in shares], values(reply, shades),
                   model.size[1])


if __name__ == "__main__":
    main()
