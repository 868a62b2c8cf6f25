"""Writes ONNX files with the standard library, for tests that run without the package onnx.
The numbers of the fields are those of onnx.proto."""

import struct
from collections.abc import Sequence

FLOAT32, INT64 = 1, 7
FREE = -1
Field = tuple[int, int | str | bytes]


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields: Field) -> bytes:
    def encoded(number: int, value: int | str | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(encoded(*field) for field in fields)


def repeated(number: int, values: Sequence[int | str | bytes]) -> list[Field]:
    return [(number, value) for value in values]


def attribute(name: str, value: int | list[int] | bytes) -> bytes:
    """Bytes are a graph."""
    if isinstance(value, int):
        return message((1, name), (3, value), (20, 2))
    if isinstance(value, bytes):
        return message((1, name), (6, value), (20, 5))
    return message((1, name), *repeated(8, value), (20, 7))


def node(output: str, op: str, *inputs: str, **attributes: int | list[int] | bytes) -> bytes:
    return message(*repeated(1, inputs), (2, output), (4, op),
                   *repeated(5, [attribute(*item) for item in attributes.items()]))


def weight(name: str, shape: Sequence[int], values: Sequence[float]) -> bytes:
    return message(*repeated(1, shape), (2, FLOAT32), (8, name),
                   (9, struct.pack(f"<{len(values)}f", *values)))


def declared(name: str, shape: Sequence[int], dtype: int = FLOAT32) -> bytes:
    sizes = [b"" if size == FREE else message((1, size)) for size in shape]
    return message((1, name), (2, message((1, message((1, dtype),
                                                      (2, message(*repeated(1, sizes))))))))


def graph(inputs: Sequence[bytes], nodes: Sequence[bytes], outputs: Sequence[bytes],
          weights: Sequence[bytes] = ()) -> bytes:
    return message(*repeated(1, nodes), (2, "graph"), *repeated(5, weights),
                   *repeated(11, inputs), *repeated(12, outputs))


def model(main_graph: bytes) -> bytes:
    """In version 8 of the format, with opset 17."""
    return message((1, 8), (7, main_graph), (8, message((2, 17))))
