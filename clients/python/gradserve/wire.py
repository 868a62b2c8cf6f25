"""The two forms of a body: JSON with base64, and the binary tensors of /v2.

Python's json module would take longer to scan and copy the base64 than binascii takes to make it.
So it sees only what lies between the tensors' data.
"""

import binascii
import json
from collections.abc import Mapping
from typing import Any

from .tensors import Bytes, Json, Tensor

BEFORE_BASE64 = b'],"b64":"'  # cannot occur inside a string, where quotes are escaped
HEADER_LENGTH = "Inference-Header-Content-Length"
DATATYPES = {
    "bool": "BOOL", "float16": "FP16", "bfloat16": "BF16", "float32": "FP32", "float64": "FP64",
    **{f"{sign}int{bits}": f"{sign.upper()}INT{bits}" for sign in ("", "u")
       for bits in (8, 16, 32, 64)}}
DTYPES = {datatype: dtype for dtype, datatype in DATATYPES.items()}


def plain(value: Any) -> Any:
    """What stands in JSON for an array in an attr or a target, and the like."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a request cannot hold a {type(value).__name__}")


encode = json.JSONEncoder(default=plain, separators=(",", ":")).encode


def write(request: Json) -> list[Bytes]:
    """A Tensor may be a member of the request's members, as those of `inputs` are."""
    parts: list[Bytes] = []

    def add(value: Any, depth: int) -> None:
        if isinstance(value, Tensor):
            sizes = ",".join(map(str, value.shape))
            parts.extend([f'{{"dtype":"{value.dtype}","shape":[{sizes}],"b64":"'.encode(),
                          binascii.b2a_base64(value.data, newline=False), b'"}'])
        elif isinstance(value, dict) and value and depth < 2:
            for number, (key, member) in enumerate(value.items()):
                parts.append(f"{',' if number else '{'}{encode(key)}:".encode())
                add(member, depth + 1)
            parts.append(b"}")
        else:
            parts.append(encode(value).encode())

    add(request, 0)
    return parts


def read(body: bytes) -> Json:
    """Each tensor that has values becomes a Tensor."""
    rest: list[bytes] = []
    data: list[bytes] = []
    at = 0
    while (found := body.find(BEFORE_BASE64, at)) >= 0:
        start = found + len(BEFORE_BASE64)
        end = body.index(b'"', start)
        rest += [body[at:start - 1], b"%d" % len(data)]
        data.append(binascii.a2b_base64(memoryview(body)[start:end]))
        at = end + 1

    def tensor_or_object(members: Json) -> Any:
        if isinstance(place := members.get("b64"), int):
            return Tensor(members["dtype"], members["shape"], data[place])
        return members

    reply: Json = json.loads(b"".join([*rest, body[at:]]), object_hook=tensor_or_object)
    return reply


def write_binary(inputs: Mapping[str, Tensor]) -> list[Bytes]:
    """The first part is the header, whose length goes in HEADER_LENGTH."""
    entries = [{"name": name, "datatype": DATATYPES[tensor.dtype], "shape": tensor.shape,
                "parameters": {"binary_data_size": len(tensor.data)}}
               for name, tensor in inputs.items()]
    header = encode({"inputs": entries, "parameters": {"binary_data_output": True}})
    return [header.encode(), *(tensor.data for tensor in inputs.values())]


def read_binary(body: Bytes, header_length: int) -> list[Tensor]:
    tensors, at = [], header_length
    for entry in json.loads(bytes(body[:at]))["outputs"]:
        end = at + entry["parameters"]["binary_data_size"]
        tensors.append(Tensor(DTYPES[entry["datatype"]], entry["shape"], memoryview(body)[at:end]))
        at = end
    return tensors
