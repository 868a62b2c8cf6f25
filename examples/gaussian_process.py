#!/usr/bin/env python3
"""Fit a Gaussian process's hyperparameters with scipy.optimize, by its marginal likelihood."""

import numpy as np
from scipy.optimize import minimize

import gradserve

# K is the covariance of the measurements y at the times t, and the loss their negative log density.
LOSS = [
    "length, amplitude, noise = unpack(exp(logs))",
    "K = amplitude**2 * exp(-((t[:, None] - t) / length)**2 / 2) + noise**2 * eye(t.shape[0])",
    "L = cholesky(K)",
    "loss = sum(triangular_solve(L, y)**2 / 2 + log(diagonal(L)) + log(2 * pi) / 2)",
]

times = np.linspace(0, 10, 200)
measured = np.sin(times) + np.random.RandomState(0).normal(0, 0.1, len(times))
loss = gradserve.Client().objective(LOSS, wrt="logs", t=times, y=measured)
# The bounds keep K positive definite. Otherwise its factor, and so the loss, would be NaN.
fit = minimize(loss.value_and_grad, np.zeros(3), jac=True, bounds=[(-5, 5)] * 3)
if not fit.success:
    raise SystemExit(fit.message)
length, amplitude, noise = np.exp(fit.x)
print(f"length = {length:.2f}, amplitude = {amplitude:.2f}, noise = {noise:.3f}")
print(f"log marginal likelihood = {-fit.fun:.2f}")
