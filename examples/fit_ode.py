#!/usr/bin/env python3
"""Fit the rates of an ODE to noisy counts with scipy.optimize, differentiating through its solver.

The populations u of prey and predators follow the equations of Lotka and Volterra,

    du[0]/dt = u[0] (birth - predation u[1]),    du[1]/dt = u[1] (feeding u[0] - death).

An inner Loop takes Runge-Kutta steps from one count to the next, and an outer one records each
count. The server returns the residuals with their Jacobian, which also gives the standard errors.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from arrays import run
from client import Json

Vector = NDArray[np.float64]

NAMES = ["birth", "death", "predation", "feeding"]
TRUE_RATES = np.array([1.1, 0.8, 0.4, 0.1])
START = np.array([10.0, 5.0])
COUNTS, STEPS_BETWEEN, DT = 40, 25, 0.01
NOISE = 0.05  # of the logarithm of a count


def node(name: str, op: str, *inputs: object, **attrs: object) -> Json:
    return {"name": name, "op": op, "inputs": inputs, "attrs": attrs}


def slope(name: str, u: str) -> list[Json]:
    """The right side of the ODE. To fit another, change this and the nodes that it reads."""
    return [node(f"{name}_others", "Reverse", u),
            node(f"{name}_met", "Mul", "coupling", f"{name}_others"),
            node(f"{name}_growth", "Add", "alone", f"{name}_met"),
            node(name, "Mul", u, f"{name}_growth")]


def advanced(name: str, rate: str, time: float) -> list[Json]:
    return [node(f"{name}_change", "Mul", rate, time), node(name, "Add", "u", f"{name}_change")]


RUNGE_KUTTA = [
    *slope("k1", "u"),
    *advanced("u2", "k1", DT / 2), *slope("k2", "u2"),
    *advanced("u3", "k2", DT / 2), *slope("k3", "u3"),
    *advanced("u4", "k3", DT), *slope("k4", "u4"),
    node("k", "AddN", "k1", "k2", "k2", "k3", "k3", "k4"),
    *advanced("u_next", "k", DT / 6),
]
INTERVAL = node("interval", "Loop", steps=STEPS_BETWEEN, body=RUNGE_KUTTA,
                carry={"u": {"start": "count", "next": "u_next"}})
SIMULATION = [
    node("signed", "Mul", "rates", [1, -1, -1, 1]),
    node("alone", "Slice", "signed", begin=0, size=2),
    node("coupling", "Slice", "signed", begin=2, size=2),
    node("sim", "Loop", steps=COUNTS, body=[INTERVAL], trace=["count"],
         carry={"count": {"start": "start", "next": "interval/u"}}),
    node("predicted", "Log", "sim/trace/count"),
]
RESIDUALS = [
    *SIMULATION,
    node("errors", "Sub", "predicted", "observed"),
    node("residuals", "Reshape", "errors", shape=[-1]),
    node("jacobian", "Jacobian", "residuals", "rates"),
]


def main() -> None:
    exact = run({"nodes": SIMULATION}, rates=TRUE_RATES, start=START)[0]["predicted"]
    observed = exact + NOISE * np.random.default_rng(0).standard_normal(exact.shape)

    def ask(rates: Vector, name: str) -> Vector:
        """Only what `name` needs is computed."""
        request = {"nodes": RESIDUALS, "outputs": [name]}
        return run(request, rates=rates, start=START, observed=observed)[0][name]

    fit = least_squares(lambda rates: ask(rates, "residuals"), [1, 1, 0.3, 0.15],
                        lambda rates: ask(rates, "jacobian"), bounds=(0, np.inf))
    if not fit.success:
        raise SystemExit(fit.message)
    errors = NOISE * np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
    for name, rate, error, true in zip(NAMES, fit.x, errors, TRUE_RATES):
        print(f"{name:9} = {rate:.3f} +- {error:.3f}, in truth {true}")


if __name__ == "__main__":
    main()
