#!/usr/bin/env python3
"""Find a nearly identical picture that the classifier takes for something else, in one loop.

It moves each pixel by one of its 256 levels along the gradient's sign until the class changes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import gradserve
from classifier import class_number, logits_of, parser_for, picture_for
from pictures import write_png

parser = parser_for(__doc__)
parser.add_argument("image", type=Path, help="a PNG or JPEG")
parser.add_argument("--class", dest="label", help="the label or number to reach (any other)")
parser.add_argument("--epsilon", type=int, default=8, help="levels that a pixel may move (8)")
parser.add_argument("--steps", type=int, default=100, help="at most (100)")
parser.add_argument("--out", type=Path, default="adversarial.png", help="%(default)s")
options = parser.parse_args()
model = gradserve.Client(options.url).model(options.model)
x = model.inputs[0].name

# The server prepares the picture, and shows what it makes of black and of white.
with tempfile.TemporaryDirectory() as folder:
    write_png(dark := Path(folder, "black"), [0], 1, 1)
    write_png(light := Path(folder, "white"), [1], 1, 1)
    image, black, white = (model.run(inputs={x: picture_for(model, file, options)}, outputs=x)[x]
                           for file in (options.image, dark, light))
level = (white - black) / 255
chosen = model.explain(image, method="saliency",
                       target=options.label and class_number(model, options.label))

# A node would replace a tensor of the model that has its name, hence the underscores.
NODES = [
    f"_scores = {logits_of(chosen)}[0]",
    # The chosen class's lead must turn positive if it is the goal, and otherwise negative.
    "_lead = _scores[_class] - max(where(arange(len(_scores)) == _class, -inf, _scores))",
    "_progress = _lead" if options.label else "_progress = -_lead",
    "_done = _progress > 0",
    # Whole levels, so that the PNG is exactly the picture that fooled the model.
    f"_levels = round((`{x}` - _black) / _level)",
    f"_moved = _levels + sign(grad(_progress, `{x}`) * _level)",
    "_next = _black + _level * clip(clip(_moved, _first - _epsilon, _first + _epsilon), 0, 255)",
    "_best = argmax(_scores)",
]
first = np.round((image - black) / level)
result = model.run(NODES, {x: black + level * first}, outputs=["_done", "_levels"],
                   iterate={"steps": options.steps, "carry": {x: "_next"}, "until": "_done",
                            "trace": ["_best"]},
                   _class=chosen.target[0], _black=black, _level=level, _first=first,
                   _epsilon=options.epsilon)
classes, levels = result.trace["_best"], result["_levels"][0]
for when, number in ("before", classes[0]), ("after", classes[-1]):
    print(f"{when}: {model.labels[number] if number < len(model.labels) else number}")
if not result["_done"]:
    sys.exit("none was found; raise --epsilon or --steps")

pixels = levels if levels.shape[2] in (1, 3, 4) else np.moveaxis(levels, 0, 2)
write_png(options.out, (pixels / 255).ravel().tolist(), *pixels.shape[1:])
print(f"wrote {options.out}; after {len(classes) - 1} steps no pixel has moved by more than "
      f"{abs(levels - first).max():.0f} of 255")
if model.graph.get("picture", {}).get("margin", 1) > 1:
    print('it is cropped already, so send it with "fit": "stretch"')
