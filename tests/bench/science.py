"""Simulations and statistical models, written as their users would write them."""

import math
import random
from collections.abc import Sequence

from tests.bench.client import serialise
from tests.bench.graph import Graph
from tests.bench.job import Case
from tests.bench.tensors import Json, encode, noise, uniform
from tests.bench.workloads import Network

ODE_STEPS, ODE_STEP, ODE_START = 1000, 0.05, (0.97, 0.02, 0.01, 0.0)
WAVE_STEPS = 200
LSTM_FEATURES, LSTM_UNITS = 32, 128
EXAMPLES, EXAMPLE_WIDTHS = 256, (16, 32, 32, 4)


def doubles(values: Sequence[float], *shape: int) -> Json:
    return {"dtype": "float64", "shape": shape, "data": list(values)}


def with_gradient(inputs: Json, g: Graph, wrt: str, **fields: object) -> Case:
    return Case(serialise({"inputs": inputs, "nodes": g.nodes, "outputs": ["loss"],
                           "gradients": {"of": "loss", "wrt": [wrt]}, **fields}))


def epidemic(rng: random.Random) -> Case:
    """The misfit of an SEIRS model under the classical Runge-Kutta method, by its four rates."""
    g, body = Graph(), Graph("b")
    rates = g.op("Unpack", "rates")

    def slope(state: str) -> str:
        parts = body.op("Unpack", state)
        flows = [body.op("Multiply", f"{rates}:{i}", f"{parts}:{i}") for i in range(4)]
        flows[0] = body.op("Multiply", flows[0], f"{parts}:2")
        return body.op("Pack", *(body.op("Sub", flows[i - 1], flows[i]) for i in range(4)))

    def ahead(direction: str, share: float) -> str:
        return body.op("Add", "u", body.op("Multiply", direction, share * ODE_STEP))

    k = [slope("u")]
    for share in (0.5, 0.5, 1):
        k.append(slope(ahead(k[-1], share)))
    middle = body.op("Multiply", body.op("Add", k[1], k[2]), 2)
    after = ahead(body.op("Add", body.op("Add", k[0], middle), k[3]), 1 / 6)
    g.op("Loop", name="sim", steps=ODE_STEPS, carry={"u": {"start": "start", "next": after}},
         trace=["u"], body=body.nodes)
    g.op("Sum", g.op("SquaredDifference", "sim/trace/u", 0.25), name="loss")
    return with_gradient({"rates": doubles([r + rng.random() / 10 for r in (1, 0.4, 0.2, 0.02)], 4),
                          "start": doubles(ODE_START, 4)}, g, "rates", defaultFloat="float64")


def wave(rng: random.Random, side: int) -> Case:
    """Leapfrog steps from a bump, between fixed walls. The speed is in cells a step."""
    g, body = Graph(), Graph("b")
    axis = g.op("LinSpace", start=-8, stop=8, num=side)
    bump = g.op("Exp", g.op("Neg", g.op("Square", axis)))
    start = g.op("Multiply", g.op("Reshape", bump, shape=[side, 1]), bump)
    padded = body.op("PadV2", "u", paddings=[[1, 1], [1, 1]])
    around = body.op("AddN", *(body.op("Slice", padded, begin=corner, size=[side, side])
                               for corner in ([0, 1], [2, 1], [1, 0], [1, 2])))
    laplacian = body.op("Sub", around, body.op("Multiply", "u", 4))
    after = body.op("Add", body.op("Sub", body.op("Multiply", "u", 2), "before"),
                    body.op("Multiply", body.op("Square", "speed"), laplacian))
    g.op("Loop", name="sim", steps=WAVE_STEPS, body=body.nodes,
         carry={"u": {"start": start, "next": after}, "before": {"start": start, "next": "u"}})
    g.op("Sum", g.op("Square", "sim/u"), name="loss")
    speed = [0.5 + change for change in uniform(rng, side * side, 0.05)]
    return with_gradient({"speed": encode(speed, [side, side], b64=True)}, g, "speed",
                         encoding="b64")


def gaussian_process(rng: random.Random, points: int) -> Case:
    """The negative log likelihood of examples/gaussian_process.py, less its constant."""
    g = Graph()
    squares = g.op("Unpack", g.op("Square", g.op("Exp", "logs")))
    distances = g.op("SquaredDifference", g.op("ExpandDims", "t", dim=1), "t")
    correlations = g.op("Exp", g.op("Mul", g.op("Div", -0.5, f"{squares}:0"), distances))
    jitter = g.op("Mul", f"{squares}:2", g.op("Diag", g.op("OnesLike", "t")))
    factor = g.op("Cholesky", g.op("Add", g.op("Mul", f"{squares}:1", correlations), jitter))
    misfits = g.op("Mul", g.op("Square", g.op("TriangularSolve", factor, "y")), 0.5)
    volumes = g.op("Log", g.op("Einsum", factor, equation="ii->i"))
    g.op("Sum", g.op("Add", misfits, volumes), name="loss")
    times = [10 * i / points for i in range(points)]
    return with_gradient({
        "logs": doubles([rng.random() / 2, rng.random() / 2, -2], 3), "t": doubles(times, points),
        "y": doubles([math.sin(t) + rng.gauss(0, 0.1) for t in times], points)}, g, "logs")


def lstm_model(rng: random.Random) -> Json:
    """The gates are in PyTorch's order."""
    g, body = Network(rng, x=[-1, 1, LSTM_FEATURES]), Graph("b")
    recurrent = g.weight("recurrent_w", math.sqrt(3 / LSTM_UNITS), LSTM_UNITS, 4 * LSTM_UNITS)
    gates = body.op("SplitV", body.op("Add", "given", body.op("MatMul", "h", recurrent)),
                    numOrSizeSplits=4, axis=1)
    enter, keep, new, show = (body.op(activation, f"{gates}:{i}") for i, activation in
                              enumerate(("Sigmoid", "Sigmoid", "Tanh", "Sigmoid")))
    cell = body.op("Add", body.op("Multiply", keep, "c"), body.op("Multiply", enter, new))
    hidden = body.op("Multiply", show, body.op("Tanh", cell))
    zeros = g.op("Fill", shape=[1, LSTM_UNITS], value=0)
    g.op("Loop", name="lstm", scan={"given": g.dense("input", "x", LSTM_FEATURES, 4 * LSTM_UNITS)},
         carry={"h": {"start": zeros, "next": hidden}, "c": {"start": zeros, "next": cell}},
         trace=[hidden], body=body.nodes)
    return g.definition(g.op("Mean", f"lstm/trace/{hidden}", axis=0))


def lstm(rng: random.Random, steps: int) -> Case:
    return Case(serialise({"inputs": {"x": noise(rng, [steps, 1, LSTM_FEATURES])}, "outputs": ["y"],
                           "gradients": {"of": "y", "wrt": ["x"]}, "encoding": "b64"}))


def small_model(rng: random.Random) -> Json:
    g, x = Network(rng, x=[-1, EXAMPLE_WIDTHS[0]]), "x"
    for i in range(3):
        x = g.op("Tanh", g.dense(f"layer{i}", x, EXAMPLE_WIDTHS[i], EXAMPLE_WIDTHS[i + 1]))
    return g.definition(x)


def per_example(rng: random.Random) -> Case:
    g = Graph("e")
    losses = g.op("Mean", g.op("SquaredDifference", "y", "target"), axis=1)
    weights = [f"layer{i}_{part}" for i in range(3) for part in "wb"]
    g.nodes.append({"name": "each", "op": "Jacobian", "inputs": {"of": losses, "wrt": weights}})
    return Case(serialise({
        "inputs": {"x": noise(rng, [EXAMPLES, EXAMPLE_WIDTHS[0]]),
                   "target": noise(rng, [EXAMPLES, EXAMPLE_WIDTHS[-1]])},
        "nodes": g.nodes, "outputs": [f"each:{i}" for i in range(len(weights))],
        "encoding": "b64"}))
