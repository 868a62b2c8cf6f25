#!/usr/bin/env python3
"""Fit the rates of an ODE to noisy counts with scipy.optimize, differentiating through its solver.

The populations u of prey and predators follow the equations of Lotka and Volterra,

    du[0]/dt = u[0] (birth - predation u[1]),    du[1]/dt = u[1] (feeding u[0] - death).

An inner Loop takes Runge-Kutta steps from one count to the next, and an outer one records each
count. The server returns the residuals with their Jacobian, which also gives the standard errors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

import gradserve

NAMES = ["birth", "death", "predation", "feeding"]
TRUE_RATES = np.array([1.1, 0.8, 0.4, 0.1])
COUNTS, STEPS_BETWEEN = 40, 25
GIVEN = {"start": [10, 5], "dt": 0.01}
NOISE = 0.05  # of the logarithm of a count


def slope(u: str) -> str:
    """The right side of the ODE."""
    return f"({u}) * (rates[:2] * [1, -1] + rates[2:] * [-1, 1] * ({u})[::-1])"


INTERVAL = {"name": "interval", "op": "Loop", "attrs": {
    "steps": STEPS_BETWEEN,
    "carry": {"u": {"start": "count", "next": "u_next"}},
    "body": [f"k1 = {slope('u')}",
             f"k2 = {slope('u + dt / 2 * k1')}",
             f"k3 = {slope('u + dt / 2 * k2')}",
             f"k4 = {slope('u + dt * k3')}",
             "u_next = u + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)"]}}
SIMULATION = {"name": "sim", "op": "Loop", "attrs": {
    "steps": COUNTS, "body": [INTERVAL], "trace": ["count"],
    "carry": {"count": {"start": "start", "next": "interval/u"}}}}

client = gradserve.Client()


def ask(rates: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    """Only what `name` needs is computed."""
    nodes: list[Any] = [
        SIMULATION, "logs = ravel(log(`sim/trace/count`))", "slopes = jacobian(logs, rates)"]
    return client.run(nodes, GIVEN, rates=rates, outputs=name)[name]


observed = np.random.default_rng(0).normal(ask(TRUE_RATES, "logs"), NOISE)
fit = least_squares(lambda rates: ask(rates, "logs") - observed, [1, 1, 0.3, 0.15],
                    lambda rates: ask(rates, "slopes"), bounds=(0, np.inf))
if not fit.success:
    raise SystemExit(fit.message)
errors = NOISE * np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
for name, rate, error, true in zip(NAMES, fit.x, errors, TRUE_RATES):
    print(f"{name:9} = {rate:.3f} +- {error:.3f}, in truth {true}")
