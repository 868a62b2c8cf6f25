"""What the examples for image classifiers share: their flags, pictures and classes."""

import argparse
import sys
from pathlib import Path

import gradserve

# By the function that an output applies to scores which have no name of their own.
INVERSES = {None: "`{0}`", "Softmax": "log(maximum(`{0}`, 1e-37))",
            "Sigmoid": "log(maximum(`{0}`, 1e-37) / maximum(1 - `{0}`, 1e-7))"}


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", help="the name of an image classifier on the server")
    parser.add_argument("--url", help="of the server (GRADSERVE_URL)")
    parser.add_argument("--range", nargs=2, type=float, metavar=("BLACK", "WHITE"),
                        help="the pixel values that the model was trained on (its own, or -1 1)")
    parser.add_argument("--size", nargs=2, type=int, metavar=("HEIGHT", "WIDTH"),
                        help="if the model leaves it free (its own, or 224 224)")
    return parser


def picture_for(model: gradserve.Model, file: Path,
                options: argparse.Namespace) -> gradserve.Picture:
    """Flags win over what the model's own settings say of its pictures."""
    own = model.graph.get("picture", {})
    free = (model.inputs[0].shape or [-1] * 4)[1:].count(-1) > 1 and "size" not in own
    return gradserve.Picture(file, range=options.range or own.get("range", [-1, 1]),
                             size=options.size or ([224, 224] if free else None))


def logits_of(explanation: gradserve.Explanation) -> str:
    """A formula for the scores that :explain chose, since a confident softmax is flat."""
    return INVERSES[explanation.before].format(explanation.of)


def class_number(model: gradserve.Model, label: str) -> int:
    if label in model.labels:
        return model.labels.index(label)
    if not label.isdecimal():
        sys.exit(f"there is no class {label}; there are {', '.join(model.labels[:20])}")
    return int(label)
