#!/usr/bin/env python3
"""Fit y = a exp(-k t) with scipy.optimize, which gets the loss and its gradient from the server."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from arrays import run

TIMES = np.linspace(0, 4, 50)
MEASURED = 2.5 * np.exp(-1.3 * TIMES)
LOSS = {
    "nodes": [
        {"name": "kt", "op": "Mul", "inputs": ["k", "t"]},
        {"name": "growth", "op": "Exp", "inputs": ["kt"]},
        {"name": "curve", "op": "Div", "inputs": ["a", "growth"]},
        {"name": "errors", "op": "SquaredDifference", "inputs": ["curve", "y"]},
        {"name": "loss", "op": "Sum", "inputs": ["errors"]},
    ],
    "gradients": {"of": "loss", "wrt": ["a", "k"]},
}


def loss_and_gradient(guess: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    outputs, gradients = run(LOSS, a=guess[0], k=guess[1], t=TIMES, y=MEASURED)
    return float(outputs["loss"]), np.array([gradients["a"], gradients["k"]], np.float64)


if __name__ == "__main__":
    fit = minimize(loss_and_gradient, [1, 1], jac=True, method="L-BFGS-B")
    if not fit.success:
        raise SystemExit(fit.message)
    print(f"a = {fit.x[0]:.3f}, k = {fit.x[1]:.3f}")
