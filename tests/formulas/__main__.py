"""Post seeded random formulas to a server, and compare with NumPy's evaluation of the same text."""

import argparse
import base64
import itertools
import json
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.formulas.generate import Array, Expression, Generator, evaluate, widened
from tools.serve import serving

Case = tuple[Expression, dict[str, Array]]

TOLERANCES = {"exact": 0, "float32": 1e-4, "float64": 1e-11}


def cases(seed: int, factorise: bool) -> Iterator[Case]:
    for round_seed in itertools.count(seed * 1000):
        generator = Generator(round_seed, factorise)
        yield from ((expression, generator.inputs) for expression in generator.expressions())


def post(url: str, text: str, inputs: dict[str, Array], doubles: bool) -> Any:
    body = {"inputs": {name: {"dtype": x.dtype.name, "shape": x.shape,
                              "b64": base64.b64encode(x.tobytes()).decode()}
                       for name, x in inputs.items()},
            "nodes": [f"y = {text}"], "encoding": "b64",
            "defaultFloat": "float64" if doubles else "float32"}
    try:
        with urllib.request.urlopen(f"{url}/v1/run", json.dumps(body).encode()) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as refusal:
        return json.load(refusal)


def fault(url: str, case: Case, doubles: bool, worst: dict[str, float]) -> str | None:
    """`worst` keeps the largest difference of each kind, as a share of 1 + |NumPy's value|."""
    expression, inputs = case
    # These pass through 32 bits, as there is no complex128.
    doubles &= "fft" not in expression.text
    wanted = np.asarray(evaluate(expression.text, widened(inputs)))
    reply = post(url, expression.text, widened(inputs) if doubles else inputs, doubles)
    if "error" in reply:
        return str(reply["error"])
    y = reply["outputs"]["y"]
    got = np.frombuffer(base64.b64decode(y["b64"]), y["dtype"]).reshape(y["shape"])
    narrowed = not doubles or "float32" in expression.text
    kind = "exact" if expression.exact else "float32" if narrowed else "float64"
    # Integers and floats follow the server's rules of promotion, so only bools must be alike.
    if (got.shape == wanted.shape and (got.dtype == bool) == (wanted.dtype == bool)
            and np.allclose(got, wanted, TOLERANCES[kind], TOLERANCES[kind], equal_nan=True)):
        if not expression.exact:
            shares = np.abs(got.astype(np.float64) - wanted) / (1 + np.abs(wanted))
            worst[kind] = np.max(shares, initial=worst.get(kind, 0))
        return None
    return f"{got.dtype} {got.shape} {got.tolist()}, not {wanted.dtype} {wanted.tolist()}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests.formulas", description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cpu", type=int, default=1000,
                        help="formulas for cpu, of which every other is in float64")
    parser.add_argument("--gl", type=int, default=100, help="formulas for gl's own kernels")
    parser.add_argument("--compile", default="never", help="for cpu: wait takes a compiler's time")
    options = parser.parse_args()
    faults = 0
    for device, count, mode in ("cpu", options.cpu, options.compile), ("gl", options.gl, "wait"):
        agreed = 0
        worst: dict[str, float] = {}
        with serving(options.binary, ["--device", device, "--compile", mode]) as url:
            for n, case in zip(range(count), cases(options.seed, device == "cpu")):
                found = fault(url, case, device == "cpu" and n % 2 == 1, worst)
                agreed += not found
                if found:
                    print(f"{device} {n}: y = {case[0].text}\n    {found:.600}")
        print(f"{device}: {agreed} of {count} formulas agree with NumPy {np.__version__}",
              *(f"in {kind} to {share:.1e}" for kind, share in sorted(worst.items())), sep=", ")
        faults += count - agreed
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
