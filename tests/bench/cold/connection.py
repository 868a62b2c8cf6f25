"""One request at a time on a connection that stays open."""

import base64
import http.client
import json
import time
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tests.bench.client import TIMEOUT_SECONDS, Failure, serialise
from tests.bench.tensors import Json

Array = np.ndarray[Any, Any]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Connection:
    def __init__(self, url: str) -> None:
        self.url = url
        self.http = http.client.HTTPConnection(url.removeprefix("http://"), timeout=TIMEOUT_SECONDS)
        self.http.connect()

    def send(self, path: str, body: bytes, method: str = "POST") -> bytes:
        self.http.request(method, path, body)
        response = self.http.getresponse()
        reply = response.read()
        if response.status >= 300:
            raise Failure(f"HTTP {response.status}: {reply.decode().strip()}")
        return reply


def timed(call: Callable[Arguments, Result], *args: Arguments.args,
          **kwargs: Arguments.kwargs) -> tuple[float, Result]:
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


def body_of(inputs: Mapping[str, Array], fields: Json) -> bytes:
    return serialise({"encoding": "b64", **fields, "inputs": {
        name: {"dtype": str(x.dtype), "shape": x.shape, "b64": base64.b64encode(x.data).decode()}
        for name, x in inputs.items()}})


def tensors_of(reply: bytes) -> dict[str, Array]:
    sections = json.loads(reply)
    return {name: np.frombuffer(base64.b64decode(x["b64"]), x["dtype"]).reshape(x["shape"])
            for name, x in {**sections["outputs"], **sections.get("gradients", {})}.items()}
