"""Tensors in the forms that they take on the wire."""

import base64
import math
import random
from array import array
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]
Values = Sequence[float]
TYPECODES = {"float32": "f", "float64": "d", "int32": "i", "bool": "B"}


def pack(values: Values) -> bytes:
    return array("f", values).tobytes()


def unpack(raw: bytes, dtype: str = "float32") -> Values:
    return array(TYPECODES[dtype], raw)


def uniform(rng: random.Random, count: int, bound: float) -> Values:
    """Return numbers within the bound, rounded to float32 as the server will see them."""
    return array("f", [bound * (2 * rng.random() - 1) for _ in range(count)])


def packed(raw: bytes, shape: Sequence[int], dtype: str = "float32") -> Json:
    return {"dtype": dtype, "shape": shape, "b64": base64.b64encode(raw).decode()}


def encode(values: Values, shape: Sequence[int], b64: bool) -> Json:
    """In JSON the numbers have the seventeen digits that a Python client sends."""
    return packed(pack(values), shape) if b64 else {"shape": shape, "data": list(values)}


def noise(rng: random.Random, shape: Sequence[int], bound: float = 1) -> Json:
    return encode(uniform(rng, math.prod(shape), bound), shape, b64=True)


def decode(tensor: Json) -> Values:
    if "b64" in tensor:
        return unpack(base64.b64decode(tensor["b64"]), tensor["dtype"])
    return [float(value) for value in tensor["data"]]
