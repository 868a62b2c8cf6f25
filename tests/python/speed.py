"""Time the package beside plain HTTP on a model that negates its input.

Usage: BINARY=build/gradserve PYTHONPATH=clients/python python3 -m tests.python.speed
"""

import base64
import http.client
import json
import statistics
import timeit
from collections.abc import Callable

import numpy as np

import gradserve
from gradserve import wire
from gradserve.tensors import Array, tensor_of
from tests.python.support import KEY, server

SIZES = {"16 B": (4, 2000), "600 kB": (150_000, 300), "16 MB": (4_000_000, 20)}  # elements, calls


def ways(x: Array) -> dict[str, Callable[[], object]]:
    model = server().put("negate", "y = -x", x=gradserve.Spec([-1]))
    connection = http.client.HTTPConnection(server().url.removeprefix("http://"))

    def post(path: str, body: bytes, headers: dict[str, str]) -> bytes:
        connection.request("POST", path, body, {"Authorization": f"Bearer {KEY}", **headers})
        return connection.getresponse().read()

    def by_hand() -> Array:
        tensor = {"shape": x.shape, "b64": base64.b64encode(x.tobytes()).decode()}
        body = json.dumps({"inputs": {"x": tensor}, "nodes": ["y = -x"], "encoding": "b64"})
        reply = json.loads(post("/v1/run", body.encode(), {}))
        return np.frombuffer(base64.b64decode(reply["outputs"]["y"]["b64"]), np.float32)

    parts = wire.write_binary({"x": tensor_of(x)})
    ready, headers = b"".join(parts), {wire.HEADER_LENGTH: str(len(parts[0]))}
    return {"model(x)": lambda: model(x),
            "ready bytes": lambda: post("/v2/models/negate/infer", ready, headers),
            "client.run": lambda: server().run("y = -x", x=x), "by hand": by_hand}


if __name__ == "__main__":
    for label, (size, calls) in SIZES.items():
        timed = ways(np.ones(size, np.float32))
        seconds = {name: statistics.median(timeit.repeat(way, number=1, repeat=calls))
                   for name, way in timed.items()}
        print(label, *(f"{name}: {1000 * s:.2f} ms" for name, s in seconds.items()), sep="; ")
