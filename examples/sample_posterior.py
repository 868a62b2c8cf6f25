#!/usr/bin/env python3
"""Sample a stored model's posterior through the umbridge client, by Hamiltonian Monte Carlo.

The model is a probit regression. An iris in iris.csv is virginica, and not versicolor, with the
probability Phi(w . x), where x holds 1 and the standardised length and width of its petals. Each
weight has a normal prior. Once the model is stored, the sampler knows it only through UM-Bridge.
"""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import umbridge
from numpy.typing import NDArray

import gradserve

Array = NDArray[np.float64]

NAMES = ["intercept", "petal length", "petal width"]
PRIOR_VARIANCE = 4
LOG_POSTERIOR = f"log_posterior = sum(log_ndtr(x @ w)) - w @ w / (2 * {PRIOR_VARIANCE})"
DRAWS, LEAPS, STEP = 1000, 3, 0.5


def signed_flowers() -> Array:
    """A row x for each virginica, and -x for each versicolor."""
    with Path(__file__).with_name("iris.csv").open(newline="") as file:
        rows = [row for row in csv.reader(file) if row[-1] in ("versicolor", "virginica")]
    petals = np.array([row[2:4] for row in rows], np.float64)
    x = np.column_stack([np.ones(len(rows)), (petals - petals.mean(0)) / petals.std(0)])
    return np.where([[row[-1] == "virginica"] for row in rows], x, -x)


class Posterior:
    """Any UM-Bridge model from one vector to the logarithm of its density."""

    def __init__(self, model: Any):
        self.model = model
        self.size: int = model.get_input_sizes()[0]

    def log_density(self, w: Array) -> float:
        return float(self.model([w.tolist()])[0][0])

    def gradient(self, w: Array) -> Array:
        return np.array(self.model.gradient(0, 0, [w.tolist()], [1]))

    def hessian(self, w: Array) -> Array:
        return np.array([self.model.apply_hessian(0, 0, 0, [w.tolist()], [1], unit)
                         for unit in np.eye(self.size).tolist()])


def find_mode(posterior: Posterior) -> Array:
    """By Newton's method, which suits a concave log density such as this one."""
    w = np.zeros(posterior.size)
    for _ in range(50):
        step = np.linalg.solve(posterior.hessian(w), posterior.gradient(w))
        w -= step
        if np.abs(step).max() < 1e-8:
            return w
    raise SystemExit("Newton's method found no mode")


def sample(posterior: Posterior) -> tuple[Array, float]:
    """Return the draws, and the share of proposals that were accepted."""
    random = np.random.default_rng(0)
    w = find_mode(posterior)
    # In these axes the posterior is about round, so one step size serves every direction.
    axes = np.linalg.cholesky(np.linalg.inv(-posterior.hessian(w)))
    density, force = posterior.log_density(w), axes.T @ posterior.gradient(w)
    draws, accepted = [], 0
    for _ in range(DRAWS):
        momentum = random.standard_normal(posterior.size)
        energy = momentum @ momentum / 2 - density
        new_w, new_force = w, force
        for _ in range(LEAPS):
            momentum += STEP / 2 * new_force
            new_w = new_w + STEP * axes @ momentum
            new_force = axes.T @ posterior.gradient(new_w)
            momentum += STEP / 2 * new_force
        new_density = posterior.log_density(new_w)
        if np.log(random.random()) < energy - (momentum @ momentum / 2 - new_density):
            w, density, force = new_w, new_density, new_force
            accepted += 1
        draws.append(w)
    return np.array(draws), accepted / DRAWS


def main() -> None:
    client = gradserve.Client()
    client.put("probit", LOG_POSTERIOR, w=gradserve.Spec([len(NAMES)]), x=signed_flowers())
    draws, share = sample(Posterior(umbridge.HTTPModel(client.url, "probit")))
    for name, weights in zip(NAMES, draws.T):
        print(f"{name:12} = {weights.mean():5.2f} +- {weights.std():.2f}")
    print(f"accepted {share:.0%} of {DRAWS} proposals")


if __name__ == "__main__":
    main()
