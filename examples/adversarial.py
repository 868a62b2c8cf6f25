#!/usr/bin/env python3
"""Find a nearly identical picture that the classifier takes for something else, in one loop.

It moves each pixel by one of its 256 levels along the gradient's sign until the class changes.
"""

import sys

from classifier import Classifier, picture_parser_for, values
from client import Graph
from pictures import write_png


def main() -> None:
    parser = picture_parser_for(__doc__, "adversarial.png", "to reach (any other)")
    parser.add_argument("--epsilon", type=int, default=8, help="levels that a pixel may move (8)")
    parser.add_argument("--steps", type=int, default=100, help="at most (100)")
    options = parser.parse_args()
    model, g = Classifier(options), Graph()
    image = g.inputs[model.input] = model.prepared(options.image)
    black, span = model.black_and_span(g)
    level = g.add("Div", span, 255)

    # The chosen class's lead over its best rival must turn positive if it is the goal, and
    # negative if it is the original.
    chosen, asked = model.choose(g, options.label)
    hidden = g.add("OneHot", chosen, depth=model.classes, onValue=1e30, dtype="float32")
    rival = g.add("Max", g.add("Sub", model.logits, hidden))
    lead = g.add("Sub", model.logit_of(g, chosen), rival)
    progress = lead if options.label else g.add("Neg", lead)
    done = g.add("Greater", progress, 0)

    # Whole levels, so that the PNG is exactly the picture that fooled the model.
    original, levels = (g.add("Round", g.add("Div", g.add("Sub", name, black), level))
                        for name in (g.input("original", image), model.input))
    direction = g.add("Sign", g.add("Mul", g.add("Grad", progress, model.input), level))
    change = g.add("ClipByValue", g.add("Sub", g.add("Add", levels, direction), original),
                   clipValueMin=-options.epsilon, clipValueMax=options.epsilon)
    moved = g.add("ClipByValue", g.add("Add", original, change), clipValueMin=0, clipValueMax=255)
    carry = {model.input: g.add("Add", g.add("Mul", moved, level), black), asked: chosen}
    distance = g.add("Max", g.add("Abs", g.add("Sub", levels, original)))
    shades = model.shades(g, model.input)

    loop = {"steps": options.steps, "carry": carry, "until": done, "trace": [model.scores]}
    reply = model.run(g, [done, distance, shades], iterate=loop)
    trace = values(reply, model.scores, "trace")
    for when, scores in ("before", trace[:model.classes]), ("after", trace[-model.classes:]):
        print(f"{when}: {model.verdict(scores, scores.index(max(scores)))}")
    if not values(reply, done)[0]:
        sys.exit("none was found; raise --epsilon or --steps")
    write_png(options.out, values(reply, shades), model.size[1], model.channels)
    print(f"wrote {options.out}; after {reply['steps'] - 1} steps no pixel has moved by more than "
          f"{values(reply, distance)[0]:.0f} of 255")
    if model.crops:
        print('it is cropped already, so send it with "fit": "stretch"')


if __name__ == "__main__":
    main()
