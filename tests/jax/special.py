"""The special functions, element by element. accuracy.py goes further into their tails."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from jax.scipy import special

from tests.jax.case import Case, op_case

# JAX's own derivatives of digamma go wrong below about -6.
FUNCTIONS: dict[str, tuple[Any, list[tuple[float, float]]]] = {
    "Lgamma": (special.gammaln, [(1e-6, 0.5), (2.5, 1e3), (-0.9, -0.6), (-5.4, -5.2)]),
    "Digamma": (special.digamma, [(1e-6, 1), (2, 1e3), (-0.9, -0.6), (-5.4, -5.1)]),
    "Erfc": (special.erfc, [(-20, 20), (-2, 2)]),
    "Erfinv": (special.erfinv, [(-0.999, 0.999), (0, 1e-9)]),
    "Ndtri": (special.ndtri, [(0.001, 0.999), (0, 1e-20)]),
    "LogNdtr": (special.log_ndtr, [(-15, -1), (-2, 4)]),
}


def cases(seeds: range) -> Iterator[Case]:
    random = np.random.default_rng(seeds.start)
    for op, (function, ranges) in FUNCTIONS.items():
        x = np.stack([random.uniform(*bounds, 8) for bounds in ranges])
        yield replace(op_case(op, op, {"x": x}, function), pointwise=True)
