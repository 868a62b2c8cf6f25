#!/usr/bin/env python3
"""NumPy arrays in and out, as raw bytes. Copy this file and client.py into your project."""

import base64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from client import DEFAULT_URL, Json, call

Arrays = dict[str, NDArray[Any]]


def encode(values: ArrayLike) -> Json:
    array = np.asarray(values, np.complex64 if np.iscomplexobj(values) else None)
    b64 = base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "b64": b64}


def decode(tensor: Json) -> NDArray[Any]:
    stored = np.frombuffer(base64.b64decode(tensor["b64"]),
                           np.dtype(tensor["dtype"]).newbyteorder("<"))
    return stored.astype(tensor["dtype"]).reshape(tensor["shape"])


def run(request: Json, path: str = "/v1/run", **inputs: ArrayLike) -> tuple[Arrays, Arrays]:
    """Return the outputs and the gradients, each by name."""
    tensors = {name: encode(values) for name, values in inputs.items()}
    reply = call(DEFAULT_URL, "POST", path, {**request, "inputs": tensors, "encoding": "b64"})
    return ({name: decode(tensor) for name, tensor in reply["outputs"].items()},
            {name: decode(tensor) for name, tensor in reply.get("gradients", {}).items()})


if __name__ == "__main__":
    product = {"nodes": [{"name": "y", "op": "MatMul", "inputs": ["a", "b"]}],
               "gradients": {"of": "y", "wrt": ["b"]}}
    outputs, gradients = run(product, a=np.arange(6.0).reshape(2, 3), b=np.ones((3, 1)))
    print("a @ b:", outputs["y"].tolist())
    print("gradient by b:", gradients["b"].tolist())
