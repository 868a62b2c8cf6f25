"""Loops as a scientist writes them, against JAX as it is written by hand."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from tests.jax.case import Case, node
from tests.onnx.client import Array, Arrays, Json


def runge_kutta(steps: int) -> Case:
    """The generalised Lotka-Volterra equations, du/dt = u (rates + interactions u)."""
    dt = 10 / steps
    inputs = {"u0": np.array([1.2, 0.7]), "rates": np.array([1.1, -0.9]),
              "interactions": np.array([[-0.05, -0.8], [0.6, -0.02]])}

    def slope_nodes(name: str, u: str) -> list[Json]:
        return [node(f"{name}_met", "Einsum", ["interactions", u], equation="ij,j->i"),
                node(f"{name}_growth", "Add", ["rates", f"{name}_met"]),
                node(name, "Mul", [u, f"{name}_growth"])]

    def advance_nodes(name: str, slope: str, time: float) -> list[Json]:
        return [node(f"{name}_change", "Mul", [slope, time]),
                node(name, "Add", ["u", f"{name}_change"])]

    body = slope_nodes("k1", "u")
    for stage, time in ((2, dt / 2), (3, dt / 2), (4, dt)):
        body += advance_nodes(f"u{stage}", f"k{stage - 1}", time)
        body += slope_nodes(f"k{stage}", f"u{stage}")
    body += [node("k", "AddN", ["k1", "k2", "k2", "k3", "k3", "k4"]),
             *advance_nodes("u_next", "k", dt / 6)]

    def function(x: Arrays) -> list[Array]:
        def slope(u: Array) -> Array:
            return u * (x["rates"] + x["interactions"] @ u)

        def step(u: Array, _: None) -> tuple[Array, Array]:
            k1 = slope(u)
            k2 = slope(u + dt / 2 * k1)
            k3 = slope(u + dt / 2 * k2)
            return u + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(u + dt * k3)), u

        return list(jax.lax.scan(step, x["u0"], length=steps))

    loop = node("sim", "Loop", [], steps=steps, body=body, trace=["u"],
                carry={"u": {"start": "u0", "next": "u_next"}})
    return Case(f"runge_kutta{steps}", inputs, [loop], ["sim/u", "sim/trace/u"], function)


def wave(side: int, steps: int) -> Case:
    """Leapfrog steps of the damped wave equation, with a speed for each cell."""
    random = np.random.default_rng(side)
    inputs = {"u0": random.normal(size=(side, side)), "damping": np.asarray(0.99),
              "speed": random.uniform(0.1, 0.2, (side, side))}
    corners = [(0, 1), (2, 1), (1, 0), (1, 2)]
    body = [node("padded", "Pad", ["u"], paddings=[[1, 1], [1, 1]]),
            *(node(f"side{i}", "Slice", ["padded"], begin=corner, size=[side, side])
              for i, corner in enumerate(corners)),
            node("centre", "Mul", ["u", -4]),
            node("laplacian", "AddN", ["centre", "side0", "side1", "side2", "side3"]),
            node("force", "Mul", ["speed", "laplacian"]),
            node("velocity", "Sub", ["u", "previous"]),
            node("damped", "Mul", ["velocity", "damping"]),
            node("u_next", "AddN", ["u", "damped", "force"])]

    def function(x: Arrays) -> list[Array]:
        def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            u, previous = state
            padded = jnp.pad(u, 1)
            laplacian = sum(padded[i:i + side, j:j + side] for i, j in corners) - 4 * u
            return (u + (u - previous) * x["damping"] + x["speed"] * laplacian, u), None

        return [jax.lax.scan(step, (x["u0"], x["u0"]), length=steps)[0][0]]

    loop = node("sim", "Loop", [], steps=steps, body=body, carry={
        "u": {"start": "u0", "next": "u_next"}, "previous": {"start": "u0", "next": "u"}})
    return Case(f"wave{side}x{steps}", inputs, [loop], ["sim/u"], function)


def cases(_: range) -> Iterator[Case]:
    yield runge_kutta(1000)
    yield wave(17, 50)
    yield wave(256, 139)  # its carries pass 128 MiB, so that a gradient has to recompute them
