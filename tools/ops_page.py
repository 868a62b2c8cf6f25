#!/usr/bin/env python3
"""Write docs/ops.md from a server's op table."""

import argparse
import json
import re
import sys
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAGE = Path(__file__).resolve().parent.parent / "docs" / "ops.md"

# GET /v1/ops lists the ops family by family. Each heading goes before the op named here.
HEADINGS = {
    "Abs": "Elementwise",
    "Complex": "Complex numbers",
    "Fill": "New tensors",
    "Identity": "Shapes",
    "Sum": "Reductions",
    "Cumsum": "Scans and sorting",
    "GatherV2": "Gathering and scattering",
    "BatchMatMul": "Products",
    "Cholesky": "Factorisations",
    "Conv2D": "Convolutions",
    "MaxPool": "Pooling",
    "FusedBatchNorm": "Normalisation",
    "Attention": "Attention",
    "ResizeBilinear": "Resizing and warping",
    "FFT": "Fourier transforms",
    "Unique": "Sizes that depend on the data",
    "Loop": "Loops",
    "Grad": "Derivatives",
}

TYPES = {
    "true or false": "bool",
    "an integer": "int",
    "a number": "number",
    "a string": "string",
    "an integer or a list of integers": "ints",
    "a number or a list of numbers": "numbers",
    "a list of strings": "strings",
    "a list of pairs of integers": "pairs",
    '"same", "valid", an integer or a list of pairs of integers': "padding",
    "a list of nodes": "nodes",
    "an object that gives each name a start and a next": "object",
    "an object that gives each name an input": "object",
}

INTRODUCTION = """\
<!-- `make docs` writes this page from the op table. Edit engine/ops or tools/ops_page.py. -->
# Ops

These are the {count} ops that `GET /v1/ops` lists. Names, inputs and attrs follow the kernels of
TensorFlow.js 4.22, where it has them. Six of its kernels are left out, because there are no string
tensors and no canvas: StaticRegexReplace, StringNGrams, StringSplit, StringToHashBucketFast, Draw
and FromPixels.

Each op but Loop is also a function in [formulas](formulas.md#functions).

Inputs are in the order that an `inputs` array takes. `x?` is optional, `x[]` is a list, and `x...`
is the node's whole array. `float` inputs widen integers and bool, `number` inputs widen bool,
`int32` inputs take any integer, and an input without a type takes any real dtype; see
[promotion](api.md#promotion). A `*` admits complex64 too.

An attr without a default is required; one whose default is `null` may be left out. `ints` and
`numbers` take one value or a list, `pairs` is `[[before, after], ...]`, and `padding` is `"same"`,
`"valid"`, an integer or pairs. Aliases are in parentheses.
"""


def name_text(item: Json) -> str:
    return f"`{item['name']}`" + (f" (`{item['alias']}`)" if "alias" in item else "")


def input_text(spec: Json) -> str:
    marks = {"optional": "?", "list": "[]", "variadic": "..."}
    name = spec["name"] + "".join(mark for flag, mark in marks.items() if spec.get(flag))
    dtype = {"any": "", "float32": " float"}.get(spec["dtype"], " " + spec["dtype"])
    return f"`{name}`{dtype}" + ("\\*" if spec.get("complex") else "")


def attr_text(spec: Json) -> str:
    default = f" = `{json.dumps(spec['default'])}`" if "default" in spec else ""
    return f"{name_text(spec)} {TYPES[spec['type']]}{default}"


def page_text(ops: list[Json]) -> str:
    if missing := HEADINGS.keys() - {op["name"] for op in ops}:
        sys.exit(f"HEADINGS names ops that do not exist: {', '.join(sorted(missing))}")
    lines = INTRODUCTION.format(count=len(ops)).splitlines()
    for op in ops:
        if op["name"] in HEADINGS:
            lines += ["", f"## {HEADINGS[op['name']]}", "",
                      "| Op | Inputs | Attrs | Result |", "| --- | --- | --- | --- |"]
        summary = re.sub(r"[*|<]", r"\\\g<0>", op["summary"])
        cells = [name_text(op), ", ".join(map(input_text, op["inputs"])),
                 ", ".join(map(attr_text, op["attrs"])), summary]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    parser.add_argument("url", help="of the server")
    args = parser.parse_args()
    with urllib.request.urlopen(args.url + "/v1/ops", timeout=60) as response:
        text = page_text(json.load(response)["ops"])
    if not args.check:
        PAGE.write_text(text)
    elif not PAGE.exists() or PAGE.read_text() != text:
        sys.exit("docs/ops.md is stale: run `make docs`")


if __name__ == "__main__":
    main()
