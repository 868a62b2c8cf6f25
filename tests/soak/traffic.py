"""The requests of the mixed load. Each makes up its numbers, and works out its own answer."""

import base64
import gzip
import json
import math
import random
import struct
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from tests.soak.client import Connection, Wrong, encode

RUN = "POST /v1/run"
GZIP = "Content-Encoding: gzip\r\n"
Json = dict[str, Any]
Kind = Callable[[Connection], Awaitable[None]]


def node(name: str, op: str, *inputs: object, **attrs: object) -> Json:
    return {"name": name, "op": op, "inputs": inputs, "attrs": attrs}


def numbers(count: int) -> list[float]:
    """Sixty-fourths, which float32 holds exactly."""
    return [random.randint(-128, 128) / 64 for _ in range(count)]


def expect(got: Sequence[float], wanted: Sequence[float]) -> None:
    if len(got) != len(wanted) or not all(
            math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-4) for a, b in zip(got, wanted)):
        raise Wrong(f"wanted {str(wanted):.200}, got {str(got):.200}")


def scaler(weights: list[float]) -> Json:
    return {"inputs": {"x": {"shape": [-1, len(weights)]}, "w": weights},
            "nodes": [node("y", "Mul", "x", "w")]}


WEIGHTS = [2, -3, 0.5]


def scaled(x: list[float]) -> list[float]:
    return [a * w for a, w in zip(x, WEIGHTS)]


async def prepare(connection: Connection) -> None:
    (await connection.ask("PUT /v1/models/scaler", scaler(WEIGHTS))).json(201)


async def gradient(connection: Connection) -> None:
    x = numbers(random.choice([3, 64, 500]))
    reply = (await connection.ask(RUN, {
        "inputs": {"x": x}, "nodes": [node("s", "Sin", "x"), node("y", "Mul", "x", "s")],
        "gradients": {"of": "y", "wrt": ["x"]}})).json()
    expect(reply["outputs"]["y"]["data"], [a * math.sin(a) for a in x])
    expect(reply["gradients"]["x"]["data"], [math.sin(a) + a * math.cos(a) for a in x])


async def large_tensor(connection: Connection) -> None:
    count, (a,) = 100_000, numbers(1)
    data = base64.b64encode(struct.pack("<f", a) * count).decode()
    reply = (await connection.ask(RUN, {
        "inputs": {"x": {"shape": [count], "b64": data}}, "nodes": [node("y", "Add", "x", 8)],
        "encoding": "b64"})).json()
    if base64.b64decode(reply["outputs"]["y"]["b64"]) != struct.pack("<f", a + 8) * count:
        raise Wrong(f"some element is not {a + 8}")


async def loop(connection: Connection) -> None:
    x = numbers(4)
    reply = (await connection.ask(RUN, {
        "inputs": {"x": x}, "nodes": [node("y", "Add", "x", 1)],
        "iterate": {"steps": 20, "carry": {"x": "y"}}})).json()
    expect(reply["outputs"]["y"]["data"], [a + 20 for a in x])


async def stages(connection: Connection) -> None:
    x = [random.randrange(4) for _ in range(6)]
    reply = await connection.ask(RUN, {"inputs": {"x": x}, "nodes": [node("y", "Unique", "x")]})
    expect(reply.json()["outputs"]["y"]["data"], list(dict.fromkeys(x)))


async def tf_serving(connection: Connection) -> None:
    x = numbers(3)
    body = gzip.compress(json.dumps({"instances": [x]}).encode())
    reply = await connection.ask("POST /v1/models/scaler:predict", body, GZIP)
    expect(reply.json()["predictions"][0], scaled(x))


async def open_inference(connection: Connection) -> None:
    x = numbers(3)
    reply = await connection.ask("POST /v2/models/scaler/infer", {
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 3], "data": x}]})
    expect(reply.json()["outputs"][0]["data"], scaled(x))


async def um_bridge(connection: Connection) -> None:
    sens = numbers(3)
    reply = await connection.ask("POST /Gradient", {
        "name": "scaler", "input": [numbers(3)], "outWrt": 0, "inWrt": 0, "sens": sens})
    expect(reply.json()["output"], scaled(sens))


async def probe(connection: Connection) -> None:
    path = random.choice(["/healthz", "/metrics", "/v1/models", "/v1/devices"])
    if (status := (await connection.ask(f"GET {path}")).status) != 200:
        raise Wrong(f"{path} gave {status}")


async def new_plan(connection: Connection) -> None:
    """A name and a constant that no request has had, in a kernel that many have."""
    x, name, term = numbers(5), f"y{random.getrandbits(64)}", random.uniform(3, 9)
    reply = await connection.ask(RUN, {"inputs": {"x": x}, "nodes": [node(name, "Add", "x", term)]})
    expect(reply.json()["outputs"][name]["data"], [a + term for a in x])


async def run_chain(connection: Connection, length: int) -> None:
    functions: dict[str, Callable[[float], float]] = {
        "Sin": math.sin, "Cos": math.cos, "Tanh": math.tanh, "Atan": math.atan, "Abs": abs}
    ops = random.choices(list(functions), k=length)
    x = wanted = numbers(random.randint(1, 8))
    for op in ops:
        wanted = [functions[op](a) for a in wanted]
    reply = await connection.ask(RUN, {
        "inputs": {"n0": x}, "nodes": [node(f"n{i + 1}", op, f"n{i}") for i, op in enumerate(ops)]})
    expect(reply.json()["outputs"][f"n{length}"]["data"], wanted)


async def new_kernel(connection: Connection) -> None:
    await run_chain(connection, 7)


async def new_long_graph(connection: Connection) -> None:
    await run_chain(connection, 600)


async def new_model(connection: Connection) -> None:
    path, w, x = f"/v1/models/m{random.getrandbits(64)}", numbers(3), numbers(3)
    (await connection.ask(f"PUT {path}", scaler(w))).json(201)
    try:
        reply = await connection.ask(f"POST {path}:run", {"inputs": {"x": [x]}})
        expect(reply.json()["outputs"]["y"]["data"], [a * b for a, b in zip(x, w)])
    finally:
        (await connection.ask(f"DELETE {path}")).json()


async def mistake(connection: Connection) -> None:
    def request(*nodes: Json, **fields: object) -> Json:
        return {"inputs": {"x": [1, 2], "i": random.randint(2, 99)}, "nodes": nodes, **fields}

    whole = json.dumps(request(node("y", "Sin", "x"))).encode()
    body, status, code = random.choice([
        (whole[:random.randrange(len(whole))], 400, "invalid_json"),
        (b"\0" + random.randbytes(200), 400, "invalid_json"),
        (b'{"nodes": ' + b"[" * 10_000, 413, "limit_exceeded"),
        (request(node("y", f"Op{random.getrandbits(32)}", "x")), 400, "unknown_op"),
        (request(node("y", "Add", "x", [1, 2, 3])), 400, "shape_mismatch"),
        (request(node("y", "Sin", "z"), node("z", "Sin", "y")), 400, "cycle"),
        (request(node("y", "Gather", "x", "i")), 400, "invalid_value"),
        (request(node("y", "Fill", shape=[10**6, 10**6], value=1)), 413, "limit_exceeded"),
        (request(node("y", "Sin", "x"), iterate={"steps": 10**9}), 413, "limit_exceeded"),
        (request(node("y", "Sin", "x"), iterate={"steps": 10**6, "carry": {"x": "y"}}, timeoutMs=1),
         504, "deadline"),
    ])
    if (got := (await connection.ask(RUN, body)).json(status))["code"] != code:
        raise Wrong(f"wanted {code}, got {got}")


async def hang_up(connection: Connection) -> None:
    """Part of the way through a request, or with all of it sent."""
    data = encode(RUN, {"inputs": {"x": numbers(3)}, "nodes": [node("y", "Sin", "x")]})
    await connection.send(data[:random.randrange(2 * len(data))])
    connection.drop()


# Out of about a thousand. shapes.py and onnx_models.py add theirs.
SHARES: dict[Kind, float] = {
    gradient: 200, large_tensor: 5, loop: 40, stages: 40, tf_serving: 70, open_inference: 70,
    um_bridge: 70, probe: 20, new_plan: 250, new_kernel: 3, new_long_graph: 5, new_model: 3,
    mistake: 200, hang_up: 20}
