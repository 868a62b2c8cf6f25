"""One job against one server: first that its answer is right, then how fast it comes."""

import json
import math
import os
import random
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from tests.bench.jobs import Case, Job
from tests.bench.tensors import Json, decode

SAMPLES = 200  # elements checked in each tensor
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Result:
    """The last line that post.lua prints."""

    requests: int
    failures: int
    seconds: float
    median_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def fetch(url: str, body: Json | None = None) -> Json:
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None)
    if key := os.environ.get("GRADSERVE_API_KEY"):
        request.add_header("Authorization", f"Bearer {key}")
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            reply: Json = json.load(response)
    except urllib.error.HTTPError as error:
        sys.exit(f"{url}: HTTP {error.code}: {error.read().decode().strip()}")
    except OSError as error:
        sys.exit(f"{url}: {error}")
    return reply


def verify(job: Job, case: Case, reply: Json, rng: random.Random) -> None:
    for (section, name), expected in case.expected.items():
        values = decode(reply[section][name])
        for i in [len(values) - 1, *rng.sample(range(len(values)), min(SAMPLES, len(values)))]:
            if not math.isclose(values[i], expected(i), rel_tol=TOLERANCE, abs_tol=TOLERANCE):
                sys.exit(f"{job.name}: {section}.{name}[{i}] is {values[i]}, not {expected(i)}")


def load(url: str, cases: list[Case], connections: int, seconds: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{i}.json") for i in range(len(cases))]
        for file, case in zip(files, cases):
            file.write_text(json.dumps(case.body, separators=(",", ":")))
        output = subprocess.check_output(
            ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s",
             "-s", Path(__file__).with_name("post.lua"), url, "--", *files], text=True)
    return Result(**json.loads(output.splitlines()[-1]))


def measure(job: Job, server: str, seconds: int) -> Result:
    url = server + job.path
    rng = random.Random(job.name)
    cases = [job.make(rng) for _ in range(job.bodies)] if job.make else []
    for case in cases:
        verify(job, case, fetch(url, case.body), rng)
    # Each worker compiles its own shaders, so only a load warms them all.
    load(url, cases, job.connections, 1)
    return load(url, cases, job.connections, seconds)
