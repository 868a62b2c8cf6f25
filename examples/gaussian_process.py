#!/usr/bin/env python3
"""Fit a Gaussian process's hyperparameters with scipy.optimize, by its marginal likelihood.

The covariance of the measurements y at the times t is

    K[i, j] = amplitude^2 exp(-(t[i] - t[j])^2 / (2 length^2)),   plus noise^2 where i = j.

With K = L L' and z = inverse(L) y, the negative log likelihood is the sum over i of

    z[i]^2 / 2 + log L[i, i] + log(2 pi) / 2.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from arrays import run

Vector = NDArray[np.float64]

# The inputs are the vectors t and y, and the logs of the length, the amplitude and the noise.
LOSS = {
    "nodes": [
        {"name": "scales", "op": "Exp", "inputs": ["logs"]},
        {"name": "squares", "op": "Square", "inputs": ["scales"]},
        {"name": "square", "op": "Unpack", "inputs": ["squares"]},
        {"name": "column", "op": "ExpandDims", "inputs": ["t"], "attrs": {"dim": 1}},
        {"name": "distances", "op": "SquaredDifference", "inputs": ["column", "t"]},
        {"name": "rate", "op": "Div", "inputs": [-0.5, "square:0"]},
        {"name": "exponents", "op": "Mul", "inputs": ["rate", "distances"]},
        {"name": "correlations", "op": "Exp", "inputs": ["exponents"]},
        {"name": "signal", "op": "Mul", "inputs": ["square:1", "correlations"]},
        {"name": "ones", "op": "OnesLike", "inputs": ["t"]},
        {"name": "identity", "op": "Diag", "inputs": ["ones"]},
        {"name": "noise", "op": "Mul", "inputs": ["square:2", "identity"]},
        {"name": "K", "op": "Add", "inputs": ["signal", "noise"]},
        {"name": "L", "op": "Cholesky", "inputs": ["K"]},
        {"name": "z", "op": "TriangularSolve", "inputs": ["L", "y"]},
        {"name": "zz", "op": "Square", "inputs": ["z"]},
        {"name": "misfits", "op": "Mul", "inputs": ["zz", 0.5]},
        {"name": "diagonal", "op": "Einsum", "inputs": ["L"], "attrs": {"equation": "ii->i"}},
        {"name": "volumes", "op": "Log", "inputs": ["diagonal"]},
        {"name": "varying", "op": "Add", "inputs": ["misfits", "volumes"]},
        {"name": "terms", "op": "Add", "inputs": ["varying", math.log(2 * math.pi) / 2]},
        {"name": "loss", "op": "Sum", "inputs": ["terms"]},
    ],
    "gradients": {"of": "loss", "wrt": ["logs"]},
}


def measurements(count: int) -> tuple[Vector, Vector]:
    """Times, and a smooth curve at those times with noise of 0.1."""
    times = np.linspace(0, 10, count)
    return times, np.sin(times) + np.random.RandomState(0).normal(0, 0.1, count)


def loss_and_gradient(logs: Vector, times: Vector, measured: Vector) -> tuple[float, Vector]:
    outputs, gradients = run(LOSS, logs=logs, t=times, y=measured)
    return float(outputs["loss"]), gradients["logs"]


if __name__ == "__main__":
    # The bounds keep K positive definite. Otherwise its factor, and so the loss, would be NaN.
    fit = minimize(loss_and_gradient, np.zeros(3), measurements(200), "L-BFGS-B", jac=True,
                   bounds=[(-5, 5)] * 3)
    if not fit.success:
        raise SystemExit(fit.message)
    length, amplitude, noise = np.exp(fit.x)
    print(f"length = {length:.2f}, amplitude = {amplitude:.2f}, noise = {noise:.3f}")
    print(f"log marginal likelihood = {-fit.fun:.2f}")
