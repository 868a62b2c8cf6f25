"""The cost of each protocol and encoding, on a model that does next to nothing."""

import json
import math
import random
from collections.abc import Callable
from functools import partial

from tests.bench.client import serialise
from tests.bench.job import Answer, Case, Job, read_run
from tests.bench.tensors import Json, Values, encode, pack, uniform, unpack

MODEL = "bench-tanh"
COLUMNS = 12
Message = tuple[bytes, dict[str, str]]  # a body and its headers
Writer = Callable[[Values, list[int]], Message]


def model(_: random.Random) -> Json:
    return {"inputs": {"x": {"dtype": "float32", "shape": [-1, COLUMNS]}},
            "nodes": [{"name": "y", "op": "Tanh", "inputs": ["x"]}]}


def write_run(x: Values, shape: list[int], encoding: str) -> Message:
    body = {"inputs": {"x": encode(x, shape, encoding == "b64")}, "encoding": encoding}
    return serialise(body), {}


def write_predict(x: Values, shape: list[int]) -> Message:
    rows = [list(x[i:i + shape[1]]) for i in range(0, len(x), shape[1])]
    return serialise({"instances": rows}), {}


def read_predict(reply: bytes) -> Answer:
    return {"outputs/y": [value for row in json.loads(reply)["predictions"] for value in row]}


def write_binary(x: Values, shape: list[int]) -> Message:
    head = serialise({"inputs": [{"name": "x", "datatype": "FP32", "shape": shape,
                                  "parameters": {"binary_data_size": 4 * len(x)}}],
                      "parameters": {"binary_data_output": True}})
    return head + pack(x), {"Inference-Header-Content-Length": str(len(head))}


def read_binary(reply: bytes) -> Answer:
    _, end = json.JSONDecoder().raw_decode(reply.decode("latin-1"))
    size = json.loads(reply[:end])["outputs"][0]["parameters"]["binary_data_size"]
    return {"outputs/y": unpack(reply[-size:])}


def case(rng: random.Random, write: Writer, rows: int) -> Case:
    x = uniform(rng, rows * COLUMNS, 2)
    body, headers = write(x, [rows, COLUMNS])
    return Case(body, {"outputs/y": lambda i: math.tanh(x[i])}, headers)


PROTOCOLS: list[tuple[str, str, Writer, Callable[[bytes], Answer]]] = [
    ("run-json", "/v1/models/{}:run", partial(write_run, encoding="json"), read_run),
    ("run-b64", "/v1/models/{}:run", partial(write_run, encoding="b64"), read_run),
    ("predict", "/v1/models/{}:predict", write_predict, read_predict),
    ("v2-binary", "/v2/models/{}/infer", write_binary, read_binary),
]
SIZES = [("small", 1, 64), ("large", 224 * 224 * 3 // COLUMNS, 8)]

JOBS = [Job(f"protocol-{name}-{size}", partial(case, write=write, rows=rows), connections,
            model=MODEL, define=model, route=route.format(MODEL), read=read, brief=True)
        for size, rows, connections in SIZES for name, route, write, read in PROTOCOLS]
