"""Requests that upload ONNX models, run them at any size, explain them and replace them."""

import asyncio
import math
import random
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from tests.onnx.writer import FREE, INT64, declared, graph, model, node, weight
from tests.soak.calculus import SMOOTH
from tests.soak.client import Connection, Wrong
from tests.soak.shapes import check_recurrence, random_forcing
from tests.soak.traffic import Json, Kind, expect, numbers

# The table has 64 KiB, from which size the server maps a weight from a file.
TOKENS, WIDTH, CLASSES = 4096, 4, 3
UPLOAD = "PUT /v1/models/{}/model.onnx"


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return sum(x * y for x, y in zip(a, b))


class TextModel:
    """logits = head @ the mean over a text of tanh(table[token]). Each generation has weights of
    its own, and gives its number as a second output."""

    def __init__(self, generation: int) -> None:
        self.generation = generation
        self.table, self.head = array("f", numbers(TOKENS * WIDTH)), numbers(CLASSES * WIDTH)

    def file(self) -> bytes:
        return model(graph(
            [declared("tokens", [FREE, FREE], INT64)],
            [node("vectors", "Gather", "table", "tokens"), node("bent", "Tanh", "vectors"),
             node("pooled", "ReduceMean", "bent", axes=[1], keepdims=0),
             node("logits", "Gemm", "pooled", "head", transB=1),
             node("generation", "Identity", "number")],
            [declared("logits", [FREE, CLASSES]), declared("generation", [])],
            [weight("table", [TOKENS, WIDTH], self.table), weight("number", [], [self.generation]),
             weight("head", [CLASSES, WIDTH], self.head)]))

    def vote(self, token: int, target: int) -> float:
        return dot([math.tanh(a) for a in self.table[token * WIDTH:(token + 1) * WIDTH]],
                   self.head[target * WIDTH:(target + 1) * WIDTH])

    def logits(self, text: Sequence[int]) -> list[float]:
        return [sum(self.vote(token, target) for token in text) / len(text)
                for target in range(CLASSES)]

    def gains(self, text: Sequence[int], target: int) -> list[float]:
        """The integrated gradients from token 0, times the text's length. A logit is a sum over the
        tokens, so the integral for each is the change in its term."""
        return [self.vote(token, target) - self.vote(0, target) for token in text]


class Generations:
    """The models that have been sent as `text`, one at a time."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.sent: list[TextModel] = []
        self.stored = 0
        self.lock = asyncio.Lock()

    async def store(self, connection: Connection, status: int) -> None:
        async with self.lock:
            self.sent.append(new := TextModel(len(self.sent)))
            (await connection.ask(UPLOAD.format("text"), new.file())).json(status)
            self.stored = new.generation

    async def ask(self, connection: Connection, verb: str, body: Json) -> tuple[Json, TextModel]:
        """Return the reply and the model that gave it. None that was replaced before may have."""
        oldest = self.stored
        reply = (await connection.ask(f"POST /v1/models/text:{verb}", body)).json()
        if (generation := int(reply["outputs"]["generation"]["data"][0])) < oldest:
            raise Wrong(f"generation {generation} answered after {oldest} was stored")
        return reply, self.sent[generation]


GENERATIONS = Generations()


def random_texts() -> list[list[int]]:
    length = random.randint(1, 128)
    return [random.choices(range(TOKENS), k=length) for _ in range(random.randint(1, 4))]


async def replace_onnx(connection: Connection) -> None:
    await GENERATIONS.store(connection, 200)


async def onnx_text(connection: Connection) -> None:
    texts = random_texts()
    reply, text_model = await GENERATIONS.ask(connection, "run", {"inputs": {"tokens": texts}})
    expect(reply["outputs"]["logits"]["data"],
           [logit for text in texts for logit in text_model.logits(text)])


async def explain_text(connection: Connection) -> None:
    texts, target = random_texts(), random.randrange(CLASSES)
    reply, text_model = await GENERATIONS.ask(connection, "explain", {
        "inputs": {"tokens": texts}, "target": target, "outputs": ["generation"]})
    expect(reply["score"], [text_model.logits(text)[target] for text in texts])
    expect([len(texts[0]) * a for a in reply["attributions"]["tokens"]["data"]],
           [gain for text in texts for gain in text_model.gains(text, target)])


# The model `picture` has a filter of 2 by 2 for each class, whose logit is the mean of its ReLU.
FILTERS = [[1, -0.5, 0.25, 2], [-1, 0.75, 1.5, 0.5], [0.5, 0.5, -2, 1]]
PICTURE_MODEL = model(graph(
    [declared("pixels", [FREE, 1, FREE, FREE])],
    [node("filtered", "Conv", "pixels", "filters"), node("features", "Relu", "filtered"),
     node("means", "GlobalAveragePool", "features"), node("logits", "Flatten", "means")],
    [declared("logits", [FREE, CLASSES])],
    [weight("filters", [CLASSES, 1, 2, 2], [a for row in FILTERS for a in row])]))


@dataclass
class Picture:
    pixels: list[float]
    shape: list[int]
    windows: list[list[int]]  # the pixels under each place of a filter

    def features(self, target: int) -> list[float]:
        """These are exact in float32, so both sides see the same signs."""
        return [max(0, dot(FILTERS[target], [self.pixels[i] for i in window]))
                for window in self.windows]


def random_picture() -> Picture:
    height, width = random.randint(3, 24), random.randint(3, 24)
    corners = [y * width + x for y, x in product(range(height - 1), range(width - 1))]
    return Picture(numbers(height * width), [1, 1, height, width],
                   [[i, i + 1, i + width, i + width + 1] for i in corners])


async def onnx_picture(connection: Connection) -> None:
    picture = random_picture()
    reply = await connection.ask("POST /v2/models/picture/infer", {"inputs": [
        {"name": "pixels", "datatype": "FP32", "shape": picture.shape, "data": picture.pixels}]})
    expect(reply.json()["outputs"][0]["data"],
           [sum(picture.features(target)) / len(picture.windows) for target in range(CLASSES)])


async def explain_picture(connection: Connection) -> None:
    picture, target = random_picture(), random.randrange(CLASSES)
    features, slopes = picture.features(target), [0.0] * len(picture.pixels)
    for feature, window in zip(features, picture.windows):
        for i, tap in zip(window, FILTERS[target]):
            slopes[i] += tap * (feature > 0)
    method, wanted = random.choice([
        ("saliency", [abs(a) for a in slopes]), ("grad_cam", features),
        ("input_x_gradient", [a * x for a, x in zip(slopes, picture.pixels)])])
    reply = await connection.ask("POST /v1/models/picture:explain", {
        "inputs": {"pixels": {"shape": picture.shape, "data": picture.pixels}},
        "method": method, "target": target})
    [attribution] = reply.json()["attributions"].values()
    expect([len(features) * a for a in attribution["data"]], wanted)


async def new_onnx_loop(connection: Connection) -> None:
    """A model with a Scan is uploaded, differentiated once and deleted."""
    name, rate, forcing = random.choice(list(SMOOTH)), numbers(1)[0] / 4, random_forcing()
    path, row = f"/v1/models/m{random.getrandbits(64)}", forcing["shape"][1:]
    body = graph([declared("u", row), declared("f", row)],
                 [node("kept", "Mul", "rate", "u"), node("sum", "Add", "kept", "f"),
                  node("v", name, "sum")], [declared("v", row)])
    (await connection.ask(f"PUT {path}/model.onnx", model(graph(
        [declared("forcing", [FREE, *row])],
        [node("last", "Scan", "start", "forcing", body=body, num_scan_inputs=1)],
        [declared("last", row)],
        [weight("rate", [], [rate]), weight("start", row, [0] * row[0])])))).json(201)
    try:
        reply = await connection.ask(f"POST {path}:run", {
            "inputs": {"forcing": forcing},
            "gradients": {"of": "last", "wrt": ["rate", "forcing"]}})
        check_recurrence(reply.json(), name, rate, forcing)
    finally:
        (await connection.ask(f"DELETE {path}")).json()


async def prepare(connection: Connection) -> None:
    GENERATIONS.reset()
    await GENERATIONS.store(connection, 201)
    (await connection.ask(UPLOAD.format("picture"), PICTURE_MODEL)).json(201)


SHARES: dict[Kind, float] = {onnx_text: 40, explain_text: 20, onnx_picture: 30, explain_picture: 20,
                             replace_onnx: 1, new_onnx_loop: 3}
