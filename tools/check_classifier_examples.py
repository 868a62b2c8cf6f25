#!/usr/bin/env python3
"""Run the image examples on a tiny random classifier, and check what they produce."""

import argparse
import base64
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
sys.path.append(str(EXAMPLES))
from client import Graph, call  # noqa: E402

LABELS = ["happy", "sad", "surprise"]
SIDE, FILTERS = 24, 4
FEATURES = (SIDE // 2) ** 2 * FILTERS


def store_classifier(url: str) -> None:
    chance, g = random.Random(0), Graph()

    def weight(name: str, shape: list[int], count: int, spread: float) -> str:
        data = [chance.gauss(0, spread) for _ in range(count)]
        return g.input(name, {"shape": shape, "data": data})

    x = g.input("x", {"shape": [-1, SIDE, SIDE, 1]})
    filters = weight("filters", [3, 3, 1, FILTERS], 9 * FILTERS, 0.5)
    maps = g.add("Tanh", g.add("Conv2D", x, filters, strides=2, pad="same"))
    matrix = weight("matrix", [FEATURES, len(LABELS)], FEATURES * len(LABELS), 0.02)
    g.add("Softmax", g.add("MatMul", g.add("Reshape", maps, shape=[-1, FEATURES]), matrix))
    call(url, "PUT", "/v1/models/tiny", {"inputs": g.inputs, "nodes": g.nodes, "labels": LABELS})


def label_of(url: str, model: str, file: Path) -> str:
    image = {"image": base64.b64encode(file.read_bytes()).decode(), "range": [-1, 1]}
    reply = call(url, "POST", f"/v1/models/{model}:run", {"inputs": {"+x": image}})
    (scores,) = (tensor["data"] for tensor in reply["outputs"].values())
    return str(LABELS[scores.index(max(scores))])


def expect(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"it is not true that {claim}")


def check(url: str, scratch: Path) -> None:
    def example(name: str, *arguments: str | Path) -> str:
        script = EXAMPLES / f"{name}.py"
        return subprocess.check_output([script, *arguments], cwd=scratch, text=True)

    example("draw_faces", scratch, "--count", "2")
    face = scratch / "happy/0.png"
    label = label_of(url, "tiny", face)
    for name in "saliency", "grad_cam", "integrated_gradients":
        printed = example(name, "tiny", face, "--url", url)
        expect(printed.startswith(label), f"{name} explains the likeliest class")
        label_of(url, "tiny", scratch / f"{name}.png")  # the server refuses a broken PNG
    total, rise = map(float, re.findall(r"-?\d+\.\d+", printed.splitlines()[1]))
    expect(abs(total - rise) < 0.05, f"the integrated gradients, {total}, add up to {rise}")

    attack = ["tiny", str(face), "--url", url, "--epsilon", "64"]
    example("adversarial", *attack)
    expect(label_of(url, "tiny", scratch / "adversarial.png") != label, "the class changes")
    goal = LABELS[LABELS.index(label) - 1]
    example("adversarial", *attack, "--class", goal)
    expect(label_of(url, "tiny", scratch / "adversarial.png") == goal, f"it becomes {goal}")

    example("fine_tune", "tiny", scratch, "tuned", "--url", url)
    for file in scratch.glob("*/*.png"):
        expect(label_of(url, "tuned", file) == file.parent.name, f"the tuned model knows {file}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of the server")
    url = parser.parse_args().url
    store_classifier(url)
    with tempfile.TemporaryDirectory() as scratch:
        check(url, Path(scratch))
    print("The image examples work.")


if __name__ == "__main__":
    main()
