"""Random functions, each with its value and its slope worked out in Python."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Real = Callable[[float], float]

# By their names as ops, in requests and in ONNX. Their slopes are small, so rounding stays small.
SMOOTH: dict[str, tuple[Real, Real]] = {
    "Sin": (math.sin, math.cos),
    "Cos": (math.cos, lambda x: -math.sin(x)),
    "Tanh": (math.tanh, lambda x: 1 - math.tanh(x) ** 2),
    "Atan": (math.atan, lambda x: 1 / (1 + x * x)),
    "Erf": (math.erf, lambda x: 2 / math.sqrt(math.pi) * math.exp(-x * x)),
}


@dataclass(frozen=True)
class Formula:
    text: str
    at: Callable[[float], tuple[float, float]]  # the value and the slope at x


def random_formula(depth: int) -> Formula:
    if depth == 0:
        factor = random.randint(-64, 64) / 64
        return Formula(f"{factor} * x", lambda x: (factor * x, factor))
    a, name = random_formula(depth - 1), random.choice(list(SMOOTH))
    b, sign = random_formula(random.randrange(depth)), random.choice("+-*")
    function, slope = SMOOTH[name]

    def at(x: float) -> tuple[float, float]:
        (u, du), (v, dv) = a.at(x), b.at(x)
        u, du = function(u), slope(u) * du
        return {"+": (u + v, du + dv), "-": (u - v, du - dv), "*": (u * v, du * v + u * dv)}[sign]

    return Formula(f"{name.lower()}({a.text}) {sign} ({b.text})", at)


def recurrence(name: str, rate: float, forcing: Sequence[float]
               ) -> tuple[float, float, list[float]]:
    """From u = 0, u becomes name(rate u + f) for each f. Return the last u, and its derivatives by
    the rate and by each f."""
    function, slope = SMOOTH[name]
    states = [0.0]
    for f in forcing:
        states.append(function(rate * states[-1] + f))
    by_state, by_rate, by_forcing = 1.0, 0.0, []
    for u, f in zip(states[-2::-1], forcing[::-1]):
        by_forcing.append(by_state * slope(rate * u + f))
        by_rate += by_forcing[-1] * u
        by_state = by_forcing[-1] * rate
    return states[-1], by_rate, by_forcing[::-1]
