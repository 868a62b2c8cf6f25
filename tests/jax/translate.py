"""Runs the nodes of a request in JAX, so that a family can draw random graphs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from tests.jax.case import Case
from tests.onnx.client import Array, Arrays, Json


def triangular_solve(a: Array, b: Array, lower: bool = True, transpose: bool = False) -> Array:
    """With the broadcasting of jnp.linalg.solve."""
    return jnp.vectorize(
        lambda m, x: jax.scipy.linalg.solve_triangular(m, x, int(transpose), lower),
        signature="(n,n),(n)->(n)" if b.ndim == 1 else "(n,n),(n,k)->(n,k)")(a, b)


OPS: dict[str, Callable[..., Array]] = {
    "Add": jnp.add, "Sub": jnp.subtract, "Mul": jnp.multiply, "Div": jnp.divide,
    "Maximum": jnp.maximum, "Greater": jnp.greater, "Select": jnp.where, "Mod": jnp.mod,
    "Neg": jnp.negative, "Square": jnp.square, "Exp": jnp.exp, "Sin": jnp.sin, "Cos": jnp.cos,
    "Tanh": jnp.tanh, "Sigmoid": jax.nn.sigmoid, "Softplus": jax.nn.softplus,
    "Softmax": jax.nn.softmax, "StopGradient": jax.lax.stop_gradient,
    "Sum": jnp.sum, "Mean": jnp.mean, "Cumsum": jnp.cumsum, "MatMul": jnp.matmul,
    "Reshape": jnp.reshape, "Transpose": jnp.transpose, "BroadcastTo": jnp.broadcast_to,
    "Reverse": jnp.flip, "Unpack": jnp.unstack,
    "Cholesky": jnp.linalg.cholesky, "Inverse": jnp.linalg.inv, "Solve": jnp.linalg.solve,
    "TriangularSolve": triangular_solve, "Eigh": jnp.linalg.eigh,
    "LogDet": lambda x: jnp.linalg.slogdet(x)[::-1],
    "Einsum": lambda *tensors, equation: jnp.einsum(equation, *tensors),
    "Pack": lambda *tensors: jnp.stack(tensors),
    "Concat": lambda *tensors, axis: jnp.concatenate(tensors, axis),
    "Gather": lambda x, index: x[index],
    "Pad": lambda x, paddings: jnp.pad(x, paddings),
    "Slice": lambda x, begin, size: jax.lax.dynamic_slice(x, begin, size),
    "Conv2D": lambda x, weights, pad: jax.lax.conv_general_dilated(
        x, weights, (1, 1), pad.upper(), dimension_numbers=("NHWC", "HWIO", "NHWC")),
}


def names_in(value: Json) -> set[str]:
    """Every string in a node, cut down to the name of the node or input that it would refer to."""
    if isinstance(value, (dict, list)):
        parts = value.values() if isinstance(value, dict) else value
        return {name for part in parts for name in names_in(part)}
    return {value.split(":")[0].split("/")[0]} if isinstance(value, str) else set()


def derivative(node: Json, known: Arrays, before: list[Json]) -> Array:
    """Grad or Jvp by one name. The nodes that depend on it are run again, under JAX's tracer."""
    inputs = node["inputs"]

    def function(x: Array) -> Array:
        changed, values = {inputs["wrt"]}, {**known, inputs["wrt"]: x}
        for i, earlier in enumerate(before):
            if earlier["name"] != inputs["wrt"] and names_in(earlier) & changed:
                values |= results(earlier, values, before[:i])
                changed.add(earlier["name"])
        return values[inputs["of"]]

    if node["op"] == "Jvp":
        return jax.jvp(function, [known[inputs["wrt"]]], [known[inputs["dx"]]])[1]
    return jax.grad(lambda x: jnp.sum(function(x)))(known[inputs["wrt"]])


def loop(node: Json, known: Arrays, before: list[Json]) -> Arrays:
    """A scan over all the steps. Those after `until` change nothing, and trace zeros."""
    name, attrs = node["name"], node["attrs"]
    rows = {key: known[outer][:attrs.get("steps")] for key, outer in attrs.get("scan", {}).items()}

    def step(state: Any, row: Arrays) -> Any:
        carried, count, done = state
        values = run(attrs["body"], {**known, **carried, **row}, before)
        carried = {key: jnp.where(done, carried[key], values[carry["next"]])
                   for key, carry in attrs["carry"].items()}
        traced = {key: jnp.where(done, 0, values[key]) for key in attrs.get("trace", [])}
        return (carried, count + ~done, done | values.get(attrs.get("until"), False)), traced

    starts = {key: known[carry["start"]] for key, carry in attrs["carry"].items()}
    (last, count, _), traces = jax.lax.scan(step, (starts, jnp.int32(0), jnp.bool(False)), rows,
                                            length=attrs.get("steps"))
    return {**{f"{name}/{key}": value for key, value in last.items()}, f"{name}/steps": count,
            **{f"{name}/trace/{key}": value for key, value in traces.items()}}


def results(node: Json, known: Arrays, before: list[Json]) -> Arrays:
    name, op = node["name"], node["op"]
    if op == "Loop":
        return loop(node, known, before)
    if op in ("Grad", "Jvp"):
        return {name: derivative(node, known, before)}
    found = OPS[op](*(known[x] if isinstance(x, str) else x for x in node["inputs"]),
                    **node["attrs"])
    if isinstance(found, tuple):
        return {f"{name}:{i}": part for i, part in enumerate(found)}
    return {name: found}


def run(nodes: list[Json], known: Arrays, before: list[Json]) -> Arrays:
    """Nodes must be in order, with names that hide none. `before` has the enclosing graphs'."""
    values = dict(known)
    for i, node in enumerate(nodes):
        values |= results(node, values, before + nodes[:i])
    return values


def graph_case(name: str, inputs: Arrays, nodes: list[Json], outputs: list[str]) -> Case:
    def function(given: Arrays) -> list[Array]:
        values = run(nodes, {key: jnp.asarray(x) for key, x in given.items()}, [])
        return [values[output] for output in outputs]

    return Case(name, inputs, nodes, outputs, function)
