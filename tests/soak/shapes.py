"""Requests for gradients at sizes that seldom return, in graphs that may be new too."""

import random

from tests.soak.calculus import SMOOTH, Formula, random_formula, recurrence
from tests.soak.client import Connection
from tests.soak.traffic import RUN, Json, Kind, expect, node, numbers

KNOWN_FORMULA = Formula("x * x - x", lambda x: (x * x - x, 2 * x - 1))


async def run_formula(connection: Connection, formula: Formula) -> None:
    rows, columns = random.randint(1, 24), random.randint(1, 24)
    layers = random.randint(1, 4)
    x = numbers(layers * rows * columns)
    reply = (await connection.ask(RUN, {
        "inputs": {"x": {"shape": [layers, rows, columns], "data": x}},
        "nodes": [f"y = mean({formula.text}, axis=-1)"],
        "gradients": {"of": "y", "wrt": ["x"]}})).json()
    values, slopes = zip(*map(formula.at, x))
    expect(reply["outputs"]["y"]["data"],
           [sum(values[i:i + columns]) / columns for i in range(0, len(x), columns)])
    expect([columns * a for a in reply["gradients"]["x"]["data"]], slopes)


async def new_shape(connection: Connection) -> None:
    await run_formula(connection, KNOWN_FORMULA)


async def new_formula(connection: Connection) -> None:
    await run_formula(connection, random_formula(3))


def random_forcing() -> Json:
    steps, width = random.randint(1, 100), random.randint(1, 8)
    return {"shape": [steps, width], "data": numbers(steps * width)}


def check_recurrence(reply: Json, name: str, rate: float, forcing: Json) -> None:
    """Each column of the forcing drives one element of `last`."""
    width = forcing["shape"][1]
    last, by_rate, by_forcing = zip(*(recurrence(name, rate, forcing["data"][i::width])
                                      for i in range(width)))
    expect(reply["outputs"]["last"]["data"], last)
    expect(reply["gradients"]["rate"]["data"], [sum(by_rate)])
    expect(reply["gradients"]["forcing"]["data"], [a for row in zip(*by_forcing) for a in row])


async def loop_gradient(connection: Connection) -> None:
    name, rate, forcing = random.choice(list(SMOOTH)), numbers(1)[0] / 4, random_forcing()
    reply = await connection.ask(RUN, {
        "inputs": {"rate": rate, "forcing": forcing},
        "nodes": [node("last", "Loop", carry={"u": {"start": 0, "next": "v"}},
                       scan={"f": "forcing"}, body=[f"v = {name.lower()}(rate * u + f)"])],
        "gradients": {"of": "last", "wrt": ["rate", "forcing"]}})
    check_recurrence(reply.json(), name, rate, forcing)


SHARES: dict[Kind, float] = {new_shape: 40, new_formula: 5, loop_gradient: 30}
