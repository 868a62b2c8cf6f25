"""The ops that factorise and solve, alone and in loops, on seeded random matrices."""

from collections.abc import Iterator

import numpy as np

from tests.jax.case import Case, node
from tests.jax.translate import graph_case
from tests.onnx.client import Array

Shape = tuple[int, ...]

# Up to 8 the server has plain loops, and Cholesky's gradient takes blocks of up to 96.
SIDES = [3, 9, 1, 8, 2, 40, 5, 230, 4, 17]
# Batches of a and of b, which broadcast.
BATCHES: list[tuple[Shape, Shape]] = [((), ()), ((2,), (2,)), ((), (3,)), ((2, 1), (3,)),
                                      ((3,), (2, 1)), ((2,), ()), ((1, 2), (2, 1))]


def with_eigenvalues(random: np.random.Generator, batch: Shape, values: Array) -> Array:
    """The symmetric part has them. The rest should be ignored."""
    q = np.linalg.qr(random.normal(size=(*batch, len(values), len(values))))[0]
    other = random.normal(size=q.shape) / 10
    return q * values @ q.mT + other - other.mT


def invertible(random: np.random.Generator, batch: Shape, side: int) -> Array:
    """Well conditioned, and in need of pivoting."""
    u, v = np.linalg.qr(random.normal(size=(2, *batch, side, side)))[0]
    return u * random.uniform(0.5, 2, side) @ v


def single_ops(seed: int) -> Iterator[Case]:
    random, side = np.random.default_rng(seed), SIDES[seed % len(SIDES)]
    batch, b_batch = BATCHES[seed % len(BATCHES)] if side < 100 else BATCHES[0]
    columns = [1, 3, 300 if side > 8 else 2][seed % 3]
    b = random.normal(size=(*b_batch, side, columns) if b_batch or columns > 1 else side)
    a = invertible(random, batch, side)

    def case(op: str, *inputs: Array, outputs: list[str] = ["y"], **attrs: bool) -> Case:
        named = dict(zip("ab", inputs))
        return graph_case(f"{op}{seed}", named, [node("y", op, list(named), **attrs)], outputs)

    yield case("Cholesky", with_eigenvalues(random, batch, random.uniform(0.2, 3, side)))
    yield case("Inverse", a)
    yield case("Solve", a, b)
    yield case("TriangularSolve", a / 4 + np.diag(random.choice([-1.5, 1.5], side)), b,
               lower=bool(random.integers(2)), transpose=bool(random.integers(2)))
    yield case("LogDet", a, outputs=["y:0", "y:1"])
    # An eigenvector's sign is arbitrary, and cancels in a product of two of its elements.
    x = with_eigenvalues(random, batch, np.arange(side) - side / 2 + random.uniform(0, 0.5, side))
    nodes = [node("y", "Eigh", ["x"]), node("flipped", "Reverse", ["y:1"], axis=-2),
             node("products", "Mul", ["y:1", "flipped"])]
    yield graph_case(f"Eigh{seed}", {"x": x}, nodes, ["y:0", "products"])


def recursion(seed: int) -> Case:
    """A covariance that every op changes at each step, and a state that a fixed matrix moves."""
    random, side = np.random.default_rng(seed), [2, 3, 10][seed % 3]
    inputs = {"start": with_eigenvalues(random, (), np.linspace(1, 3, side)),
              "q": np.diag(np.arange(1.0, side + 1)), "a": invertible(random, (), side),
              "x0": random.normal(size=(side, 1)), "data": random.normal(size=(5, side, 1))}
    body = [node("l", "Cholesky", ["p"]), node("white", "TriangularSolve", ["l", "row"]),
            node("moved", "Solve", ["a", "x"]), node("sum", "Add", ["moved", "white"]),
            node("x_next", "Tanh", ["sum"]), node("precision", "Inverse", ["p"]),
            node("p_next", "Add", ["precision", "q"]), node("volume", "LogDet", ["p"]),
            node("spectrum", "Eigh", ["p"]), node("terms", "Mul", ["volume:0", "spectrum:0"])]
    loop = node("sim", "Loop", [], body=body, scan={"row": "data"}, trace=["terms"],
                carry={"p": {"start": "start", "next": "p_next"},
                       "x": {"start": "x0", "next": "x_next"}})
    return graph_case(f"recursion{seed}", inputs, [loop], ["sim/x", "sim/p", "sim/trace/terms"])


def cases(seeds: range) -> Iterator[Case]:
    for seed in seeds:
        yield from single_ops(seed)
        yield recursion(seed)
