"""gradserve's tensors as NumPy arrays, by the fastest libraries that are installed.

The peers' packages are imported by name throughout, so that the type checker does not need them.
"""

import base64
import json
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tests.bench.published import HEADER_BYTES
from tests.bench.tensors import Json

np = import_module("numpy")
orjson = import_module("orjson") if find_spec("orjson") else None
b64 = import_module("pybase64") if find_spec("pybase64") else base64

Array = Any  # of NumPy or of a peer
# From a request's inputs to its outputs, gradients and attributions, each in the request's order.
Program = Callable[..., Sequence[Array]]


def read_tensor(tensor: Json) -> Array:
    dtype = tensor.get("dtype", "float32")
    if "b64" not in tensor:
        return np.array(tensor["data"], dtype).reshape(tensor["shape"])
    # Validation is pybase64's fast path, and the standard library's slow one.
    raw = b64.b64decode(tensor["b64"], validate=b64 is not base64)
    return np.frombuffer(raw, dtype).reshape(tensor["shape"])


def write_tensor(array: Array, packed: bool) -> list[bytes]:
    head = b'{"dtype":"float%d","shape":%a,' % (8 * array.itemsize, list(array.shape))
    flat = array.ravel()
    if packed:
        return [head, b'"b64":"', b64.b64encode(flat.data.cast("B")), b'"}']
    if orjson:
        return [head, b'"data":', orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY), b"}"]
    return [head, b'"data":', json.dumps(flat.tolist(), separators=(",", ":")).encode(), b"}"]


def answer(program: Program, body: memoryview) -> bytes:
    """Only the inputs and the names of the results are read. The graph is in the program."""
    request = orjson.loads(body) if orjson else json.loads(bytes(body))
    results = iter(program(*map(read_tensor, request["inputs"].values())))
    packed, parts = request.get("encoding") == "b64", []
    for opening, names in ((b'{"outputs":{', request["outputs"]),
                           (b'},"gradients":{', request.get("gradients", {}).get("wrt", ())),
                           (b'},"attributions":{', request.get("wrt", ()))):
        parts.append(opening)
        for i, name in enumerate(names):
            parts.append(b'%b"%b":' % (b"," if i else b"", name.encode()))
            parts += write_tensor(next(results), packed)
    return b"".join([*parts, b"}}"])


def answer_binary(program: Program, body: memoryview) -> bytes:
    """For the binary form of the open inference protocol, and one output."""
    inputs, start = [], HEADER_BYTES
    for given in json.loads(bytes(body[:start]))["inputs"]:
        end = start + given["parameters"]["binary_data_size"]
        dtype = {"INT64": "int64", "FP32": "float32"}[given["datatype"]]
        inputs.append(np.frombuffer(body[start:end], dtype).reshape(given["shape"]))
        start = end
    y, = program(*inputs)
    return b'{"outputs":[{"parameters":{"binary_data_size":%d}}]}%b' % (y.nbytes, y.tobytes())


def stored_weights(spec: Json) -> dict[str, Array]:
    """Return the weights in the body of a PUT."""
    inputs = json.loads(Path(spec["model"]).read_bytes())["inputs"]
    return {name: read_tensor(tensor).copy() for name, tensor in inputs.items() if "b64" in tensor}
