"""An ONNX file as the body of an upload, which must hold its external data.

A protobuf message is a row of fields, each with a number, and for bytes and messages a length. So a
tensor's reference to another file can be exchanged for its data with no schema but the few field
numbers below. The body's parts are views of mapped files, so no weight is copied into memory.
"""

import json
import mmap
import warnings
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from .tensors import Bytes

# For each message that can hold a tensor, the fields that lead to one.
MESSAGES = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
}
RAW_DATA, EXTERNAL_DATA, DATA_LOCATION = 9, 13, 14  # fields of a tensor
EXTERNAL = b"\x01"  # a value of DATA_LOCATION
LOCATION_KEY = b"\x0a\x08location"  # each reference to a file has it
VARINT, DELIMITED, FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def mapped(file: Path) -> mmap.mmap | bytes:
    with file.open("rb") as opened:
        # An empty file cannot be mapped.
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) if opened.peek(1) else b""


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(number: int, parts: list[Bytes]) -> list[Bytes]:
    return [varint(number << 3 | DELIMITED) + varint(sum(map(len, parts))), *parts]


class Inliner:
    def __init__(self, file: Path) -> None:
        self.file, self.bytes, self.mapped = file, mapped(file), cache(mapped)
        self.view = memoryview(self.bytes)

    def read_varint(self, at: int) -> tuple[int, int]:
        number = 0
        for place, byte in enumerate(self.view[at:at + 10]):
            number |= (byte & 127) << 7 * place
            if byte < 128:
                return number, at + place + 1
        raise ValueError(f"{self.file} is not a whole ONNX file")

    def fields(self, at: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
        """Yield each field's number, and where it starts, where its value does, and its end."""
        while at < stop:
            key, value = self.read_varint(at)
            if key & 7 == VARINT:
                end = self.read_varint(value)[1]
            elif key & 7 == DELIMITED:
                length, value = self.read_varint(value)
                end = value + length
            else:
                end = value + FIXED_SIZES.get(key & 7, stop)
            if end > stop:
                raise ValueError(f"{self.file} is not a whole ONNX file")
            yield key >> 3, at, value, end
            at = end

    def message(self, kind: str, start: int, stop: int) -> list[Bytes]:
        if self.bytes.find(LOCATION_KEY, start, stop) < 0:
            return [self.view[start:stop]]
        if kind == "tensor":
            return self.tensor(start, stop)
        parts: list[Bytes] = []
        for number, at, value, end in self.fields(start, stop):
            inner = MESSAGES[kind].get(number)
            if inner and self.bytes.find(LOCATION_KEY, value, end) >= 0:
                parts += [self.view[start:at], *delimited(number, self.message(inner, value, end))]
                start = end
        return [*parts, self.view[start:stop]]

    def tensor(self, start: int, stop: int) -> list[Bytes]:
        kept, reference, external = [], {}, False
        for number, at, value, end in self.fields(start, stop):
            if number == EXTERNAL_DATA:
                pair = {n: self.bytes[a:b].decode() for n, _, a, b in self.fields(value, end)}
                reference[pair.get(1, "")] = pair.get(2, "")
            elif number == DATA_LOCATION:
                external = self.bytes[value:end] == EXTERNAL
            else:
                kept.append(self.view[at:end])
        if not external:
            return [self.view[start:stop]]
        return [b"".join(kept), *delimited(RAW_DATA, [self.external(reference)])]

    def external(self, reference: Mapping[str, str]) -> memoryview:
        # Links are followed, since Hugging Face's cache is made of them.
        location = PurePath(reference.get("location", ""))
        if location.anchor or ".." in location.parts:
            raise ValueError(f"{self.file} has data outside its folder, in {str(location)!r}")
        data = memoryview(self.mapped(self.file.parent / location))
        start = int(reference.get("offset", 0))
        end = start + int(reference.get("length", len(data) - start))
        if not 0 <= start <= end <= len(data):
            raise ValueError(f"{self.file} needs bytes {start} to {end} of {str(location)!r}, "
                             f"which has {len(data)}")
        return data[start:end]


def with_data_inside(file: Path) -> list[Bytes]:
    inliner = Inliner(file)
    return [part for part in inliner.message("model", 0, len(inliner.view)) if part]


def labels_in(id2label: Mapping[Any, str] | None) -> list[str]:
    """Hugging Face gives a model that has no classes the labels LABEL_0 and LABEL_1."""
    known = {int(number): label for number, label in (id2label or {}).items()}
    if all(label == f"LABEL_{number}" for number, label in known.items()):
        return []
    return [known.get(number, str(number)) for number in range(max(known) + 1)]


def labels_beside(file: Path) -> list[str]:
    """Those that the server would find if the file lay in its folder."""
    if file.with_name("preprocessor_config.json").exists():
        warnings.warn("an upload cannot carry preprocessor_config.json; for its defaults, copy the "
                      "folder into the server's folder of models", stacklevel=3)
    if (listing := file.with_name("labels.txt")).exists():
        data = listing.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return text.rstrip().splitlines()
    if (config := file.with_name("config.json")).exists():
        return labels_in(json.loads(config.read_bytes()).get("id2label"))
    return []
