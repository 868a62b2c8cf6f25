"""Measures the special functions against mpmath, on every device and in both float dtypes.

Values must be within 8 ULP over the whole domain, and SciPy's at poles and outside it. Derivatives
to the sixth order are checked at chosen points, most of which lie in the tails.
"""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np
import scipy.special

from tests.onnx.client import Array, Json, decoded, encoded, send
from tools.serve import serving

MOST_ULPS = 8
ORDERS = 6
# Higher derivatives are sums whose terms cancel in part, so each order may lose this many bits.
BITS_PER_ORDER = 2
WAYS = {"cpu": ["--device", "cpu", "--compile", "wait"],
        "interpreted": ["--device", "cpu", "--compile", "never"],
        "gl": ["--device", "gl", "--compile", "wait"]}
EDGES = [0.0, -0.0, 1, -1, 2, -2, 1.5, -1e30, np.inf, -np.inf, np.nan]


def erfc(x: Any) -> Any:
    """mpmath's overflows on huge arguments, where the first term of the series is enough."""
    if abs(x) < 1e20:
        return mpmath.erfc(x)
    return 2 if x < 0 else mpmath.exp(-x * x) / (x * mpmath.sqrt(mpmath.pi))


def log_ndtr(x: Any) -> Any:
    tail = erfc(abs(x) / mpmath.sqrt(2)) / 2
    return mpmath.log(tail) if x < 0 else mpmath.log1p(-tail)


def ndtri(p: Any) -> Any:
    if p > 0.01:
        return mpmath.sqrt(2) * mpmath.erfinv(2 * p - 1)
    return mpmath.findroot(lambda x: log_ndtr(x) - mpmath.log(p), scipy.special.ndtri(float(p)))


def digamma(x: Any) -> Any:
    """mpmath's takes a step for each unit that x lies below zero."""
    if x > -10:
        return mpmath.digamma(x)
    return mpmath.digamma(1 - x) - mpmath.pi * mpmath.cospi(x) / mpmath.sinpi(x)


@dataclass
class Function:
    op: str
    exact: Callable[[Any], Any]
    in_scipy: Callable[[Array], Array]
    points: list[float]  # for derivatives
    has_negative_zeros: bool = False


GAMMA_POINTS = [1e-4, 0.3, 1, 1.5, 7, 300, 1e5, -0.3, -2.9, -40.25, -1000.125]
FUNCTIONS = [
    Function("Lgamma", lambda x: mpmath.loggamma(x).real, scipy.special.gammaln, GAMMA_POINTS,
             True),
    Function("Digamma", digamma, scipy.special.digamma, GAMMA_POINTS, True),
    Function("Erfc", erfc, scipy.special.erfc, [-8, -3, 0.2, 1, 4, 9]),
    Function("Erfinv", mpmath.erfinv, scipy.special.erfinv, [-0.99999, -0.5, 1e-5, 0.3, 0.999]),
    Function("Ndtri", ndtri, scipy.special.ndtri, [1e-5, 0.02, 0.4, 0.9, 0.9999]),
    Function("LogNdtr", log_ndtr, scipy.special.log_ndtr,
             [-1e5, -300, -20, -6, -2, -1.25, -0.5, 0.25, 3, 10, 13]),
]


def sample(count: int, dtype: str, random: Any) -> Array:
    """Any bits, moderate numbers, and the neighbours of whole ones, which include all poles."""
    part, info = count // 5, np.finfo(dtype)
    signs = random.choice([-1, 1], part)
    near = signs * 2 ** random.uniform(-info.nmant - 1, 0, part)
    x = np.concatenate([
        signs * 2 ** random.uniform(info.minexp, info.maxexp - 0.01, part),
        random.permutation(signs) * 2 ** random.uniform(-8, 23, part),
        random.uniform(-1, 1, part) * random.choice([1, 1, 4, 15, 40], part),
        random.integers(-30, 4, part) + near,
        random.choice([-1, 0.5, 1, 1.4616321449683622, 2], part) + near,
    ])
    return x.astype(dtype)


def derivatives(url: str, op: str, x: Array, orders: int) -> list[Array]:
    """The op's values come first."""
    nodes: list[Json] = [{"name": "d0", "op": op, "inputs": ["x"]}]
    nodes += [{"name": f"d{n + 1}", "op": "Grad", "inputs": [f"d{n}", "x"]} for n in range(orders)]
    request = {"inputs": {"x": encoded(x)}, "nodes": nodes, "encoding": "b64",
               "outputs": [node["name"] for node in nodes]}
    reply = send(f"{url}/v1/run", "POST", json.dumps(request).encode())
    return [decoded(reply["outputs"][node["name"]]) for node in nodes]


def ulps(got: Any, wanted: Any, dtype: str, least: float) -> float:
    """In units of the last place of `wanted`, or of `least` if that is greater."""
    info = np.finfo(dtype)
    if abs(wanted) > info.max or not np.isfinite(got):
        return 0 if abs(wanted) > info.max and got == np.inf * mpmath.sign(wanted) else np.inf
    if max(abs(wanted), abs(got)) <= info.tiny:  # subnormal results may be flushed
        return 0
    unit = np.spacing(info.dtype.type(max(abs(wanted), least, info.tiny)))
    return float(abs(float(got) - wanted) / float(unit))


def least_size(function: Function, x: float, dtype: str) -> float:
    """Beside the zeros between the poles, only the absolute error is small."""
    if not function.has_negative_zeros or x > 0:
        return 0
    return 0.01 if dtype == "float32" else float(np.log(2 - x))


def check_values(function: Function, dtype: str, urls: dict[str, str], x: Array) -> bool:
    info = np.finfo(dtype)
    x = np.concatenate([np.array([*EDGES, info.tiny, -info.tiny, info.max, -info.max], dtype), x])
    in_scipy = function.in_scipy(x.astype(float))
    regular = np.isfinite(in_scipy) & np.isfinite(x)
    wanted = [function.exact(mpmath.mpf(float(point))) for point in x[regular]]
    right = True
    for way, url in urls.items():
        got = derivatives(url, function.op, x, 0)[0]
        error, where = max((ulps(y, exact, dtype, least_size(function, point, dtype)), point)
                           for point, y, exact in zip(x[regular], got[regular], wanted))
        same = np.array_equal(got[~regular], in_scipy[~regular], equal_nan=True)
        right &= same and error <= MOST_ULPS
        print(f"{function.op} in {dtype}, {way}: {error:.2f} ULP at {where!s}, of {len(wanted)} "
              f"points{'' if same else '; special values differ from those of SciPy'}", flush=True)
    return right


def check_derivatives(function: Function, dtype: str, urls: dict[str, str]) -> bool:
    x = np.array(function.points, dtype)
    with mpmath.workdps(60):
        wanted = np.array([list(mpmath.diffs(function.exact, mpmath.mpf(float(point)), ORDERS))[1:]
                           for point in x], float).T
    allowed = np.finfo(dtype).eps * 2.0 ** (BITS_PER_ORDER * np.arange(1, ORDERS + 1))
    right = True
    for way, url in urls.items():
        errors = abs(np.array(derivatives(url, function.op, x, ORDERS)[1:]) / wanted - 1).max(1)
        right &= bool(all(errors <= allowed))
        print(f"{function.op} in {dtype}, {way}: derivatives within",
              *(f"{error:.0e}" for error in errors), flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.jax.accuracy", description=__doc__)
    parser.add_argument("ops", nargs="*", default=[function.op for function in FUNCTIONS])
    parser.add_argument("--count", type=int, default=20000, help="of random points")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--binary", default="build/gradserve")
    options = parser.parse_intermixed_args()
    mpmath.mp.dps = 40
    verdicts = []
    with ExitStack() as servers:
        urls = {way: servers.enter_context(serving(options.binary, flags))
                for way, flags in WAYS.items()}
        for dtype in ("float32", "float64"):
            able = {way: url for way, url in urls.items() if (way, dtype) != ("gl", "float64")}
            x = sample(options.count, dtype, np.random.default_rng(options.seed))
            for function in FUNCTIONS:
                if function.op in options.ops:
                    verdicts += [check_values(function, dtype, able, x),
                                 check_derivatives(function, dtype, able)]
    print(f"{sum(verdicts)} of {len(verdicts)} checks pass")
    return not verdicts or not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
