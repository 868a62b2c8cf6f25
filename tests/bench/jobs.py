"""What is measured. A job is a row of JOBS, with a function that makes its requests."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.bench.tensors import Json, encode, uniform


@dataclass(frozen=True)
class Case:
    """A request, and for some tensors of its reply, the value at a given flat index."""

    body: Json
    expected: dict[tuple[str, str], Callable[[int], float]]


@dataclass(frozen=True)
class Job:
    name: str
    make: Callable[[random.Random], Case] | None  # None sends GET
    connections: int
    path: str = "/v1/run"
    bodies: int = 2  # posted in rotation, so that no request repeats its predecessor's numbers
    flops: int = 0  # of one request, to report GFLOP/s
    baseline: str = ""  # an earlier job, to report the ratio of their rates


def chain_at(x: float) -> tuple[float, float]:
    """Return asinh(atan(sigmoid(x)) * x + floor(x)) and its derivative."""
    s = 1 / (1 + math.exp(-x))
    inner = math.atan(s) * x + math.floor(x)
    slope = math.atan(s) + x * s * (1 - s) / (1 + s * s)
    return math.asinh(inner), slope / math.hypot(1, inner)


def chain(rng: random.Random, count: int, b64: bool = False) -> Case:
    x = uniform(rng, count, 4)
    body = {
        "inputs": {"x": encode(x, [count], b64)},
        "nodes": [
            {"name": "s", "op": "Sigmoid", "inputs": ["x"]},
            {"name": "a", "op": "Atan", "inputs": ["s"]},
            {"name": "p", "op": "Multiply", "inputs": ["a", "x"]},
            {"name": "f", "op": "Floor", "inputs": ["x"]},
            {"name": "t", "op": "Add", "inputs": ["p", "f"]},
            {"name": "y", "op": "Asinh", "inputs": ["t"]},
        ],
        "gradients": {"of": "y", "wrt": ["x"]},
        **({"encoding": "b64"} if b64 else {}),
    }
    return Case(body, {("outputs", "y"): lambda i: chain_at(x[i])[0],
                       ("gradients", "x"): lambda i: chain_at(x[i])[1]})


def product(rng: random.Random, size: int) -> Case:
    a, b = uniform(rng, size * size, 1), uniform(rng, size * size, 1)
    body = {
        "inputs": {"a": encode(a, [size, size], b64=True), "b": encode(b, [size, size], b64=True)},
        "nodes": [{"name": "y", "op": "MatMul", "inputs": ["a", "b"]}],
        "encoding": "b64",
    }

    def element(index: int) -> float:
        row, column = divmod(index, size)
        return math.fsum(a[row * size + k] * b[k * size + column] for k in range(size))

    return Case(body, {("outputs", "y"): element})


JOBS = [
    Job("healthz", None, connections=64, path="/healthz", bodies=0),
    Job("chain-12", partial(chain, count=12), connections=64, bodies=16, baseline="healthz"),
    Job("chain-30k-json", partial(chain, count=30_000), connections=8),
    Job("chain-1m-b64", partial(chain, count=1_000_000, b64=True), connections=4),
    Job("product-512", partial(product, size=512), connections=4, flops=2 * 512**3),
]
