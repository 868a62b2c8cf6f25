"""The graphs that are measured, as requests and as stored models."""

import math
import random

from tests.bench.client import serialise
from tests.bench.graph import Graph
from tests.bench.job import Case
from tests.bench.tensors import Json, encode, noise, uniform

MLP_WIDTHS = (256, 384, 384, 16)
MLP_ROWS, TRAINING_ROWS = 32, 256
TOKENS, WIDTH, HEADS, HIDDEN, EPSILON = 128, 256, 4, 1024, 1e-5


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
        "outputs": ["y"],
        "gradients": {"of": "y", "wrt": ["x"]},
        **({"encoding": "b64"} if b64 else {}),
    }
    return Case(serialise(body), {"outputs/y": lambda i: chain_at(x[i])[0],
                                  "gradients/x": lambda i: chain_at(x[i])[1]})


def posted_product(rng: random.Random, size: int) -> Case:
    a, b = uniform(rng, size * size, 1), uniform(rng, size * size, 1)
    body = {
        "inputs": {"a": encode(a, [size, size], b64=True), "b": encode(b, [size, size], b64=True)},
        "nodes": [{"name": "y", "op": "MatMul", "inputs": ["a", "b"]}],
        "encoding": "b64",
    }

    def element(index: int) -> float:
        row, column = divmod(index, size)
        return math.fsum(a[row * size + k] * b[k * size + column] for k in range(size))

    return Case(serialise(body), {"outputs/y": element})


def chained_products(rng: random.Random, size: int, count: int) -> Case:
    """The columns of b sum to about 1, so the mean stays near scale / 2 for any generator."""
    scale = 2 + rng.random()
    g = Graph()
    a = g.op("Multiply", g.uniform(size, size), "scale")
    b = g.op("Multiply", g.uniform(size, size), 2 / size)
    for _ in range(count):
        a = g.op("MatMul", a, b)
    body = {"inputs": {"scale": encode([scale], [1], b64=False)}, "nodes": g.nodes,
            "outputs": [g.op("Mean", a, name="y")]}
    return Case(serialise(body), {"outputs/y": lambda _: scale / 2}, tolerance=0.01)


class Network(Graph):
    """A model to store. A layer called L has the weights L_w and L_b."""

    def __init__(self, rng: random.Random, **shapes: list[int]) -> None:
        super().__init__()
        self.rng = rng
        self.inputs = {name: {"dtype": "float32", "shape": shape} for name, shape in shapes.items()}

    def weight(self, name: str, bound: float, *shape: int) -> str:
        self.inputs[name] = noise(self.rng, shape, bound)
        return name

    def dense(self, layer: str, x: str, before: int, after: int) -> str:
        kernel = self.weight(f"{layer}_w", math.sqrt(3 / before), before, after)
        return self.op("Add", self.op("MatMul", x, kernel), self.weight(f"{layer}_b", 0.1, after))

    def normalised(self, layer: str, x: str) -> str:
        centred = self.op("Sub", x, self.op("Mean", x, axis=-1, keepDims=True))
        variance = self.op("Mean", self.op("Square", centred), axis=-1, keepDims=True)
        unit = self.op("Multiply", centred, self.op("Rsqrt", self.op("Add", variance, EPSILON)))
        scaled = self.op("Multiply", unit, self.weight(f"{layer}_w", 1, WIDTH))
        return self.op("Add", scaled, self.weight(f"{layer}_b", 0.1, WIDTH))

    def definition(self, result: str) -> Json:
        self.op("Identity", result, name="y")
        return {"inputs": self.inputs, "nodes": self.nodes}


def mlp_model(rng: random.Random) -> Json:
    g, x = Network(rng, x=[-1, MLP_WIDTHS[0]]), "x"
    for i in range(3):
        x = g.op("Tanh", g.dense(f"layer{i}", x, MLP_WIDTHS[i], MLP_WIDTHS[i + 1]))
    return g.definition(x)


def mlp(rng: random.Random) -> Case:
    return Case(serialise({
        "inputs": {"x": noise(rng, [MLP_ROWS, MLP_WIDTHS[0]])},
        "outputs": ["y"], "gradients": {"of": "y", "wrt": ["x"]}, "encoding": "b64"}))


def training_step(rng: random.Random) -> Case:
    g = Graph()
    loss = g.op("Mean", g.op("SquaredDifference", "y", "target", name="errors"), name="loss")
    weights = [f"layer{i}_{part}" for i in range(3) for part in "wb"]
    return Case(serialise({
        "inputs": {"x": noise(rng, [TRAINING_ROWS, MLP_WIDTHS[0]]),
                   "target": noise(rng, [TRAINING_ROWS, MLP_WIDTHS[-1]])},
        "nodes": g.nodes, "outputs": [loss],
        "gradients": {"of": loss, "wrt": weights}, "encoding": "b64"}))


def transformer_model(rng: random.Random) -> Json:
    g = Network(rng, x=[TOKENS, WIDTH])
    first = g.normalised("norm1", "x")
    q, k, v = (g.op("Reshape", g.dense(layer, first, WIDTH, WIDTH), shape=[TOKENS, HEADS, -1])
               for layer in "qkv")
    scores = g.op("Multiply", g.op("Einsum", q, k, equation="qhd,khd->hqk"), (HEADS / WIDTH) ** 0.5)
    mixed = g.op("Einsum", g.op("Softmax", scores), v, equation="hqk,khd->qhd")
    x = g.op("Add", "x", g.dense("out", g.op("Reshape", mixed, shape=[TOKENS, -1]), WIDTH, WIDTH))
    up = g.dense("up", g.normalised("norm2", x), WIDTH, HIDDEN)
    gate = g.op("Add", g.op("Erf", g.op("Multiply", up, 0.5**0.5)), 1)
    gelu = g.op("Multiply", g.op("Multiply", up, 0.5), gate)
    return g.definition(g.op("Add", x, g.dense("down", gelu, HIDDEN, WIDTH)))


def transformer(rng: random.Random) -> Case:
    return Case(serialise({"inputs": {"x": noise(rng, [TOKENS, WIDTH])}, "outputs": ["y"],
                           "encoding": "b64"}))
