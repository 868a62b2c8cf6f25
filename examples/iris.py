#!/usr/bin/env python3
"""Train a softmax classifier on the Iris data, with every gradient computed by gradserve.

The measurements in iris.csv are Edgar Anderson's, as published by R. A. Fisher (1936) in "The use
of multiple measurements in taxonomic problems", Annals of Eugenics 7, 179-188.
The server's key, if it has one, is read from GRADSERVE_API_KEY.
"""

import argparse
import csv
import random
import statistics
import sys
from pathlib import Path
from typing import Any

from client import DEFAULT_URL, Json, call

Flower = tuple[list[float], int]  # measurements and species

SPECIES = ["setosa", "versicolor", "virginica"]
MEASUREMENTS = 4
HELD_OUT = 30
STEPS, LEARNING_RATE, MOMENTUM = 200, 0.5, 0.9
GOAL = 0.95

# Only what a reply needs is computed, so one graph serves to train and to predict.
NODES = [
    {"name": "product", "op": "MatMul", "inputs": ["x", "weights"]},
    {"name": "logits", "op": "Add", "inputs": ["product", "bias"]},
    {"name": "guess", "op": "ArgMax", "inputs": ["logits"], "attrs": {"axis": 1}},
    {"name": "log_p", "op": "LogSoftmax", "inputs": ["logits"]},
    {"name": "truth", "op": "OneHot", "inputs": ["species"], "attrs": {"depth": len(SPECIES)}},
    {"name": "picked", "op": "Multiply", "inputs": ["truth", "log_p"]},
    {"name": "per_row", "op": "Sum", "inputs": ["picked"], "attrs": {"axis": 1}},
    {"name": "likelihood", "op": "Mean", "inputs": ["per_row"]},
    {"name": "loss", "op": "Neg", "inputs": ["likelihood"]},
]


def load() -> tuple[list[Flower], list[Flower]]:
    """Return training and held-out flowers, standardised by the training ones alone."""
    with Path(__file__).with_name("iris.csv").open(newline="") as file:
        _header, *rows = csv.reader(file)
    random.Random(0).shuffle(rows)
    table = [[float(cell) for cell in row[:-1]] for row in rows]
    columns = [statistics.NormalDist.from_samples(c) for c in zip(*table[HELD_OUT:])]
    flowers = [
        ([column.zscore(x) for column, x in zip(columns, values)], SPECIES.index(row[-1]))
        for values, row in zip(table, rows)
    ]
    return flowers[HELD_OUT:], flowers[:HELD_OUT]


def run(url: str, flowers: list[Flower], model: Json, **fields: Any) -> Json:
    inputs = {"x": [x for x, _ in flowers], "species": [species for _, species in flowers], **model}
    return call(url, "POST", "/v1/run", {"inputs": inputs, "nodes": NODES, **fields})


def train(url: str, flowers: list[Flower]) -> Json:
    """Return the parameters as tensors, after gradient descent with momentum."""
    model: Json = {
        "weights": {"shape": [MEASUREMENTS, len(SPECIES)],
                    "data": [0.0] * (MEASUREMENTS * len(SPECIES))},
        "bias": {"shape": [len(SPECIES)], "data": [0.0] * len(SPECIES)},
    }
    velocity = {name: [0.0] * len(tensor["data"]) for name, tensor in model.items()}
    for step in range(STEPS):
        reply = run(url, flowers, model, outputs=["loss"],
                    gradients={"of": "loss", "wrt": list(model)})
        for name, tensor in model.items():
            for i, slope in enumerate(reply["gradients"][name]["data"]):
                velocity[name][i] = MOMENTUM * velocity[name][i] - LEARNING_RATE * slope
                tensor["data"][i] += velocity[name][i]
        if step % 40 == 0:
            print(f"step {step:3}: loss {reply['outputs']['loss']['data'][0]:.4f}")
    return model


def accuracy(url: str, flowers: list[Flower], model: Json) -> float:
    guesses = run(url, flowers, model, outputs=["guess"])["outputs"]["guess"]["data"]
    return statistics.fmean(guess == species for guess, (_, species) in zip(guesses, flowers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default=DEFAULT_URL, help="%(default)s")
    url = parser.parse_args().url
    training, held_out = load()
    model = train(url, training)
    worst = 1.0
    for name, flowers in ("training", training), ("held-out", held_out):
        score = accuracy(url, flowers, model)
        print(f"accuracy on {len(flowers)} {name} rows: {score:.1%}")
        worst = min(worst, score)
    if worst < GOAL:
        sys.exit(f"that is below {GOAL:.0%}")


if __name__ == "__main__":
    main()
