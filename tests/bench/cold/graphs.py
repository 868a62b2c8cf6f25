"""Random graphs of 5 to 40 nodes with their gradients, as requests and in JAX."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.client import serialise
from tests.bench.cold.connection import Array, body_of

UNARY = ("Tanh", "Sigmoid", "Sin", "Cos", "Softplus", "Atan", "Softmax", "Mean", "MatMul")
BINARY = ("Add", "Sub", "Mul")

# A few milliseconds of products.
KNOWN = serialise({"nodes": [
    {"name": "a", "op": "RandomUniform", "attrs": {"shape": [512, 512], "seed": 1}},
    {"name": "b", "op": "MatMul", "inputs": ["a", "a"]},
    {"name": "c", "op": "Tanh", "inputs": ["b"]},
    {"name": "d", "op": "MatMul", "inputs": ["c", "a"]},
    {"name": "y", "op": "Mean", "inputs": ["d"]}]})


@dataclass(frozen=True)
class Graph:
    x: Array
    w: Array
    nodes: list[tuple[str, int, int]]  # an op and two earlier values, of which x is the first


def draw(seed: int) -> Graph:
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    rows, width = rng.randint(2, 24), rng.randint(2, 24)
    nodes = [(rng.choice(UNARY + 2 * BINARY), i, rng.randint(0, i))
             for i in range(rng.randint(5, 40))]
    return Graph(numbers.uniform(-1, 1, (rows, width)).astype(np.float32),
                 numbers.uniform(-0.3, 0.3, (width, width)).astype(np.float32), nodes)


def request(graph: Graph) -> bytes:
    names, nodes = ["x"], []
    for op, a, b in graph.nodes:
        name = f"n{len(names)}"
        if op == "Mean":  # is subtracted, to keep the shape
            nodes.append({"name": name + "/mean", "op": op, "inputs": [names[a]],
                          "attrs": {"axis": 1, "keepDims": True}})
        others = {"Mean": [name + "/mean"], "MatMul": ["w"]}.get(op, [names[b]] * (op in BINARY))
        nodes.append({"name": name, "op": "Sub" if op == "Mean" else op,
                      "inputs": [names[a], *others]})
        names.append(name)
    nodes.append({"name": "y", "op": "Sum", "inputs": [names[-1]]})
    return body_of({"x": graph.x, "w": graph.w},
                   {"nodes": nodes, "gradients": {"of": "y", "wrt": ["x", "w"]}})


def with_jax(graph: Graph) -> Array:
    """Return the gradient by x, from a function that is jitted for this call."""
    import jax  # late, since no process may fork once it is loaded
    import jax.numpy as jnp

    def total(x: Any, w: Any) -> Any:
        ops: dict[str, Any] = {
            "Tanh": jnp.tanh, "Sigmoid": jax.nn.sigmoid, "Sin": jnp.sin, "Cos": jnp.cos,
            "Softplus": jax.nn.softplus, "Atan": jnp.arctan, "Softmax": jax.nn.softmax,
            "Mean": lambda a: a - a.mean(1, keepdims=True), "MatMul": lambda a: a @ w,
            "Add": jnp.add, "Sub": jnp.subtract, "Mul": jnp.multiply}
        values = [x]
        for op, a, b in graph.nodes:
            values.append(ops[op](values[a], *[values[b]] * (op in BINARY)))
        return values[-1].sum()

    return np.asarray(jax.jit(jax.value_and_grad(total, (0, 1)))(graph.x, graph.w)[1][0])
