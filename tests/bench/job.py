"""What a job consists of."""

import json
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tests.bench.client import serialise
from tests.bench.tensors import Json, Values, decode

Answer = dict[str, Values]  # keyed as "outputs/y" or "gradients/x"


@dataclass(frozen=True)
class Case:
    """A request, and for some tensors of its answer, the value at a given flat index."""

    body: bytes
    expected: Mapping[str, Callable[[int], float]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)  # alike in all cases of a job
    tolerance: float = 1e-4


def read_run(reply: bytes) -> Answer:
    sections = json.loads(reply)
    return {f"{section}/{name}": decode(tensor)
            for section in ("outputs", "gradients", "attributions")
            for name, tensor in sections.get(section, {}).items()}


@dataclass(frozen=True)
class Job:
    name: str
    make: Callable[[random.Random], Case]
    connections: int = 4  # at least; a larger machine gets two for each core
    bodies: int = 2  # posted in rotation, so that no request repeats its predecessor's numbers

    model: str = ""  # in the models folder, unless `define` gives the body of its PUT
    define: Callable[[random.Random], Json] | None = None
    folder: Path | None = None  # in place of that folder, for a published model
    route: str = ""  # by default /v1/run, or the model's :run
    read: Callable[[bytes], Answer] = read_run
    agreement: float = 0  # between servers' outputs, if rounding moves those more than is usual

    peers: tuple[str, ...] = ()
    program: str = ""  # the function that the peers have for this job
    settings: Json = field(default_factory=dict)  # for that function

    flops: int = 0  # of one request, to report GFLOP/s
    baseline: str = ""  # an earlier job, to report the ratio of their rates
    alone: bool = False  # one request at a time
    one_core: bool = False
    brief: bool = False  # one of a long series, and measured for half the time
    least_seconds: int = 0  # of load, so that bodies of unequal cost come round several times
    starts: bool = False  # only started, with a cold kernel cache and then with a warm one

    @property
    def path(self) -> str:
        return self.route or (f"/v1/models/{self.model}:run" if self.model else "/v1/run")

    @cached_property
    def cases(self) -> list[Case]:
        rng = random.Random(self.name)
        return [self.make(rng) for _ in range(self.bodies)]

    @cached_property
    def definition(self) -> bytes:
        return serialise(self.define(random.Random(self.model))) if self.define else b""
