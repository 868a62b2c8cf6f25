#!/usr/bin/env python3
"""Draw a heat map of what speaks for a class in a picture, with one call of :explain."""

from pathlib import Path

import gradserve
from classifier import class_number, parser_for, picture_for

parser = parser_for(__doc__)
parser.add_argument("image", type=Path, help="a PNG or JPEG")
parser.add_argument("--class", dest="label", help="the label or number to explain (the likeliest)")
parser.add_argument("--method", help="such as saliency or grad_cam (integrated_gradients)")
parser.add_argument("--out", default="heat_map.png", help="%(default)s")
options = parser.parse_args()

model = gradserve.Client(options.url).model(options.model)
explanation = model.explain(picture_for(model, options.image, options), method=options.method,
                            target=options.label and class_number(model, options.label))
explanation.save(options.out)
print(f"{explanation.label[0] or explanation.target[0]}: wrote {options.out}")
