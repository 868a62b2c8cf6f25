#!/usr/bin/env python3
"""Train a softmax classifier on the Iris data, with every gradient computed by gradserve.

The measurements in iris.csv are Edgar Anderson's, as published by R. A. Fisher (1936) in "The use
of multiple measurements in taxonomic problems", Annals of Eugenics 7, 179-188.
The server's key, if it has one, is read from GRADSERVE_API_KEY.
"""

import argparse
import random
import sys
from pathlib import Path

import numpy as np

import gradserve

HELD_OUT, GOAL = 30, 0.95
STEPS, LEARNING_RATE, MOMENTUM = 200, 0.5, 0.9

# Only what a reply needs is computed, so one graph serves to train and to test.
NODES = [
    "logits = x @ weights + bias",
    "loss = -mean(sum(one_hot(species, depth=3) * log_softmax(logits), axis=1))",
    "accuracy = mean(argmax(logits, axis=1) == species)",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", nargs="?", help="of the server (GRADSERVE_URL)")
client = gradserve.Client(parser.parse_args().url)

_header, *rows = Path(__file__).with_name("iris.csv").read_text().splitlines()
random.Random(0).shuffle(rows)
table = np.array([row.split(",") for row in rows])
x, species = table[:, :-1].astype(np.float32), np.unique(table[:, -1], return_inverse=True)[1]
x = (x - x[HELD_OUT:].mean(0)) / x[HELD_OUT:].std(0)
training = {"x": x[HELD_OUT:], "species": species[HELD_OUT:]}
held_out = {"x": x[:HELD_OUT], "species": species[:HELD_OUT]}

parameters = {"weights": np.zeros((4, 3), np.float32), "bias": np.zeros(3, np.float32)}
velocity = {name: np.zeros_like(value) for name, value in parameters.items()}
for step in range(STEPS):
    result = client.run(NODES, training | parameters, outputs="loss",
                        gradients={"of": "loss", "wrt": list(parameters)})
    for name, slope in result.gradients.items():
        velocity[name] = MOMENTUM * velocity[name] - LEARNING_RATE * slope
        parameters[name] += velocity[name]
    if step % 40 == 0:
        print(f"step {step:3}: loss {result['loss']:.4f}")

for name, flowers in ("training", training), ("held-out", held_out):
    accuracy = client.run(NODES, flowers | parameters)["accuracy"]
    print(f"accuracy on {len(flowers['x'])} {name} rows: {accuracy:.1%}")
    if accuracy < GOAL:
        sys.exit(f"that is below {GOAL:.0%}")
