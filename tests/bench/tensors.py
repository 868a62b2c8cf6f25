"""Tensors in the forms that they take on the wire."""

import base64
import random
import struct
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]


def pack(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def unpack(raw: bytes) -> Sequence[float]:
    return struct.unpack(f"<{len(raw) // 4}f", raw)


def uniform(rng: random.Random, count: int, bound: float) -> Sequence[float]:
    """Return numbers within the bound, rounded to float32 as the server will see them."""
    return unpack(pack([rng.uniform(-bound, bound) for _ in range(count)]))


def encode(values: Sequence[float], shape: list[int], b64: bool) -> Json:
    if b64:
        return {"dtype": "float32", "shape": shape, "b64": base64.b64encode(pack(values)).decode()}
    # Nine digits name any float32; Python would write the seventeen of a double.
    return {"shape": shape, "data": [float(f"{value:.9g}") for value in values]}


def decode(tensor: Json) -> Sequence[float]:
    if "b64" in tensor:
        return unpack(base64.b64decode(tensor["b64"]))
    return [float(value) for value in tensor["data"]]
