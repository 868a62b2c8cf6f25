"""Calls a server with NumPy arrays."""

import base64
import json
import urllib.error
import urllib.request
from typing import Any

import numpy as np

Json = Any
Array = Any
Arrays = dict[str, Array]

LOSS = "test/loss"
TIMEOUT_SECONDS = 1200
OUTPUT_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-3  # relative L2


class Refused(Exception):
    """A 4xx."""


def send(url: str, method: str = "GET", body: bytes | None = None) -> Json:
    try:
        request = urllib.request.Request(url, body, method=method)
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        kind = Refused if error.code < 500 else RuntimeError
        raise kind(f"{error.code} {json.load(error)['error']}") from None


def encoded(array: Array) -> Json:
    return {"dtype": array.dtype.name, "shape": array.shape,
            "b64": base64.b64encode(array.tobytes()).decode()}


def decoded(tensor: Json) -> Array:
    return np.frombuffer(base64.b64decode(tensor["b64"]), tensor["dtype"]).reshape(tensor["shape"])


def run(model_url: str, inputs: Arrays, cotangents: Arrays | None = None,
        wrt: list[str] | None = None, names: list[str] | None = None) -> tuple[Arrays, Arrays]:
    """The outputs or named values, and the gradients of the outputs under these cotangents."""
    request: Json = {"inputs": {name: encoded(x) for name, x in inputs.items()}, "encoding": "b64"}
    if names:
        request["outputs"] = names
    if cotangents and wrt:
        nodes = []
        for i, (name, cotangent) in enumerate(cotangents.items()):
            request["inputs"][f"{LOSS}/dy{i}"] = encoded(cotangent)
            nodes += [{"name": f"{LOSS}/terms{i}", "op": "Mul", "inputs": [name, f"{LOSS}/dy{i}"]},
                      {"name": f"{LOSS}/sum{i}", "op": "Sum", "inputs": [f"{LOSS}/terms{i}"]}]
        sums = [node["name"] for node in nodes[1::2]]
        request["nodes"] = [*nodes, {"name": LOSS, "op": "AddN", "inputs": sums}]
        request["gradients"] = {"of": LOSS, "wrt": wrt}
    reply = send(f"{model_url}:run", "POST", json.dumps(request).encode())
    outputs, gradients = ({name: decoded(tensor) for name, tensor in reply.get(section, {}).items()}
                          for section in ("outputs", "gradients"))
    return outputs, gradients


def relative_error(got: Array, wanted: Array) -> float:
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return float("inf")
    error = np.linalg.norm(got.astype(float) - wanted.astype(float))
    size = max(float(np.linalg.norm(wanted.astype(float))), 1e-30)
    return float(np.nan_to_num(error / size, nan=np.inf))


def worst(got: Arrays, wanted: Arrays) -> float:
    return max((relative_error(got[name], x) for name, x in wanted.items()), default=0)
