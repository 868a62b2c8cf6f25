"""A tiny random classifier that stands in for `emotion`, and what the image examples make of it."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gradserve
from tests.manual.pages import ROOT

LABELS = ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]
SIDE, STRIDE, FILTERS = 64, 4, 4
FEATURES = (SIDE // STRIDE) ** 2 * FILTERS
MAPS = f"maps = tanh(conv2d(input_1, filters, strides={STRIDE}, pad='same'))"
LOGITS = f"reshape(maps, [-1, {FEATURES}]) @ matrix"
# The second gives its scores no name.
GRAPHS = {"emotion": [MAPS, f"logits = {LOGITS}", "Identity = softmax(logits)"],
          "nameless": [MAPS, f"Identity = softmax({LOGITS})"]}


def store_classifier(url: str, name: str = "emotion") -> None:
    """Its input and its output have the real model's names and shapes."""
    chance = np.random.RandomState(0)
    gradserve.Client(url).put(
        name, GRAPHS[name], labels=LABELS, input_1=gradserve.Spec([-1, SIDE, SIDE, 1]),
        filters=chance.normal(0, 0.5, (3, 3, 1, FILTERS)).astype(np.float32),
        matrix=chance.normal(0, 0.02, (FEATURES, len(LABELS))).astype(np.float32))


def label_of(url: str, model: str, file: Path) -> str:
    scores = gradserve.Client(url).model(model)(gradserve.Picture(file, range=[-1, 1]))
    return LABELS[int(scores.argmax())]


def claims(url: str, model: str, scratch: Path) -> dict[str, bool]:
    def example(name: str, *arguments: str | Path) -> str:
        script = ROOT / f"examples/{name}.py"
        return subprocess.check_output([sys.executable, script, *arguments], cwd=scratch, text=True)

    holds = {}
    example("draw_faces", scratch, "--count", "2")
    face = scratch / "happy/0.png"
    label = label_of(url, model, face)
    holds["explain.py explains the likeliest class"] = example(
        "explain", model, face, "--url", url).startswith(label)
    holds["it explains the class that is asked for"] = example(
        "explain", model, face, "--url", url, "--class", "0").startswith(LABELS[0])
    label_of(url, model, scratch / "heat_map.png")  # the server refuses a broken PNG

    attack = [model, str(face), "--url", url, "--epsilon", "64"]
    example("adversarial", *attack)
    holds["the class changes"] = label_of(url, model, scratch / "adversarial.png") != label
    goal = LABELS[LABELS.index(label) - 1]
    example("adversarial", *attack, "--class", goal)
    holds[f"it becomes {goal}"] = label_of(url, model, scratch / "adversarial.png") == goal

    example("fine_tune", model, scratch, "tuned", "--url", url)
    for file in scratch.glob("*/*.png"):
        holds[f"the tuned model knows {file}"] = label_of(url, "tuned", file) == file.parent.name
    return holds


def check_image_examples(url: str) -> list[str]:
    problems = []
    for model in GRAPHS:
        store_classifier(url, model)
        with tempfile.TemporaryDirectory() as scratch:
            problems += [f"with {model}, it is not true that {claim}"
                         for claim, holds in claims(url, model, Path(scratch)).items() if not holds]
    return problems
