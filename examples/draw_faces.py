#!/usr/bin/env python3
"""Draw simple faces to try the other examples on, as FOLDER/EXPRESSION/NUMBER.png."""

import argparse
import math
import random
from pathlib import Path

from pictures import write_png

SIDE = 96
# The mouth's curve, half its width and half its height, and the slant of the brows.
EXPRESSIONS = {"happy": (-1.1, 0.42, 0.09, 0.0), "sad": (1.2, 0.3, 0.04, 0.5),
               "surprise": (0.0, 0.16, 0.2, 0.1)}


def oval(x: float, y: float, width: float, height: float) -> float:
    """1 inside and 0 outside, with a soft edge."""
    return 0.5 - 0.5 * math.tanh(40 * min(width, height) * (math.hypot(x / width, y / height) - 1))


def shade_at(x: float, y: float, expression: str) -> float:
    curve, width, height, slant = EXPRESSIONS[expression]
    side, lips = abs(x) - 0.34, y - 0.5 - curve * x * x
    strokes = [
        (oval(x, y, 0.85, 1.05), 0.8 - 0.3 * x * x - 0.1 * y * y),
        (oval(side, y + 0.42 - slant * side + side * side, 0.2, 0.04), 0.2),
        (oval(side, y + 0.2, 0.16, 0.08), 0.95),
        (oval(side, y + 0.2, 0.07, 0.07), 0.1),
        (oval(x, y - 0.2, 0.14, 0.04), 0.45),
        (oval(x, lips, width, height + 0.03), 0.2),
        (oval(x, lips, width * 0.8, 0.06) if expression == "happy" else 0, 1.0),
    ]
    shade = 0.15
    for cover, ink in strokes:
        shade += cover * (ink - shade)
    return shade


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=6, help="of each expression (6)")
    options = parser.parse_args()
    chance = random.Random(0)
    for expression in EXPRESSIONS:
        (options.folder / expression).mkdir(parents=True, exist_ok=True)
        for number in range(options.count):
            unit = SIDE / 2 * chance.uniform(0.85, 1.05)
            left, top = (SIDE / 2 + chance.uniform(-4, 4) for _ in range(2))
            shades = [shade_at((x - left) / unit, (y - top) / unit, expression)
                      + chance.gauss(0, 0.01) for y in range(SIDE) for x in range(SIDE)]
            write_png(options.folder / expression / f"{number}.png", shades, SIDE, 1)


if __name__ == "__main__":
    main()
