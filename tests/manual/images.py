"""A tiny random classifier that stands in for `emotion`, and what the image examples make of it."""

import base64
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.manual.pages import ROOT

sys.path.append(str(ROOT / "examples"))
from client import Graph, call  # noqa: E402

LABELS = ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]
SIDE, STRIDE, FILTERS = 64, 4, 4
FEATURES = (SIDE // STRIDE) ** 2 * FILTERS


def store_classifier(url: str) -> None:
    """Its input and its output have the real model's names and shapes."""
    chance, g = random.Random(0), Graph()

    def weight(name: str, shape: list[int], count: int, spread: float) -> str:
        data = [chance.gauss(0, spread) for _ in range(count)]
        return g.input(name, {"shape": shape, "data": data})

    g.inputs["input_1"] = {"shape": [-1, SIDE, SIDE, 1]}
    filters = weight("filters", [3, 3, 1, FILTERS], 9 * FILTERS, 0.5)
    maps = g.add("Tanh", g.add("Conv2D", "input_1", filters, strides=STRIDE, pad="same"))
    matrix = weight("matrix", [FEATURES, len(LABELS)], FEATURES * len(LABELS), 0.02)
    logits = g.add("MatMul", g.add("Reshape", maps, shape=[-1, FEATURES]), matrix)
    g.nodes.append({"name": "Identity", "op": "Softmax", "inputs": [logits]})
    call(url, "PUT", "/v1/models/emotion", {"inputs": g.inputs, "nodes": g.nodes, "labels": LABELS})


def label_of(url: str, model: str, file: Path) -> str:
    image = {"image": base64.b64encode(file.read_bytes()).decode(), "range": [-1, 1]}
    reply = call(url, "POST", f"/v1/models/{model}:run", {"inputs": {"input_1": image}})
    (scores,) = (tensor["data"] for tensor in reply["outputs"].values())
    return str(LABELS[scores.index(max(scores))])


def claims(url: str, scratch: Path) -> dict[str, bool]:
    def example(name: str, *arguments: str | Path) -> str:
        script = ROOT / f"examples/{name}.py"
        return subprocess.check_output([sys.executable, script, *arguments], cwd=scratch, text=True)

    holds = {}
    example("draw_faces", scratch, "--count", "2")
    face = scratch / "happy/0.png"
    label = label_of(url, "emotion", face)
    for name in "saliency", "grad_cam", "integrated_gradients":
        printed = example(name, "emotion", face, "--url", url)
        holds[f"{name} explains the likeliest class"] = printed.startswith(label)
        label_of(url, "emotion", scratch / f"{name}.png")  # the server refuses a broken PNG
    total, rise = map(float, re.findall(r"-?\d+\.\d+", printed.splitlines()[1]))
    holds[f"the integrated gradients, {total}, add up to {rise}"] = abs(total - rise) < 0.05

    attack = ["emotion", str(face), "--url", url, "--epsilon", "64"]
    example("adversarial", *attack)
    holds["the class changes"] = label_of(url, "emotion", scratch / "adversarial.png") != label
    goal = LABELS[LABELS.index(label) - 1]
    example("adversarial", *attack, "--class", goal)
    holds[f"it becomes {goal}"] = label_of(url, "emotion", scratch / "adversarial.png") == goal

    example("fine_tune", "emotion", scratch, "tuned", "--url", url)
    for file in scratch.glob("*/*.png"):
        holds[f"the tuned model knows {file}"] = label_of(url, "tuned", file) == file.parent.name
    return holds


def check_image_examples(url: str) -> list[str]:
    store_classifier(url)
    with tempfile.TemporaryDirectory() as scratch:
        return [f"it is not true that {claim}"
                for claim, holds in claims(url, Path(scratch)).items() if not holds]
