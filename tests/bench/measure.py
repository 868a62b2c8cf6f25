"""One job against one server: first that its answers are right, then how fast they come."""

import json
import math
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.bench.checks import Referee
from tests.bench.client import TIMEOUT_SECONDS, Failure, await_compiler, send
from tests.bench.job import Job
from tests.bench.processes import CORES, peak_megabytes, processor_seconds
from tests.bench.servers import PEERS, Server, Setup

LEAST_WAVES = 3  # requests on each connection, however short the run is meant to be
WARM_SECONDS = 0.2
LEAST_SHARE = 0.5  # of the busiest process's time, that each other process of a peer must take
SETTLING_WAVES, MOST_SETTLING_TURNS = 8, 8
QUICK_SECONDS = 0.002  # Below this for a request, a JIT needs more of them than Python can send.


@dataclass
class Result:
    job: str
    server: str
    setup: str = ""
    connections: int = 0
    rate: float | None = None
    p50_ms: float | None = None
    p99_ms: float | None = None
    busy_cores: float | None = None
    peak_mb: float | None = None
    first_answer_s: float | None = None
    agrees_with: str = ""
    error: str = ""


def post(url: str, job: Job, turn: int) -> bytes:
    case = job.cases[turn % len(job.cases)]
    return send(url, case.body, case.headers)


def warm(url: str, job: Job, connections: int) -> float:
    """Send waves that reach every worker until they get no faster. Return the last one's time."""
    began, previous = time.perf_counter(), math.inf
    with ThreadPoolExecutor(connections) as pool:
        while True:
            start = time.perf_counter()
            list(pool.map(lambda turn: post(url, job, turn), range(connections)))
            end = time.perf_counter()
            if end - start > 0.8 * previous and end - began > WARM_SECONDS:
                return min(previous, end - start)
            previous = end - start


def load(url: str, job: Job, connections: int, seconds: int) -> tuple[float, float, float]:
    """Return the rate, and the median and 99th percentile of the latency."""
    headers = [f"-H{name}: {value}" for name, value in job.cases[0].headers.items()]
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, str(i)): case.body for i, case in enumerate(job.cases) if case.body}
        for file, body in files.items():
            file.write_bytes(body)
        wrk = subprocess.run(
            ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout",
             f"{min(seconds + 1, TIMEOUT_SECONDS)}s", *headers,
             "-s", Path(__file__).with_name("post.lua"), url, "--", *files],
            capture_output=True, text=True)
    if wrk.returncode:
        raise Failure(f"wrk: {wrk.stderr}")
    summary = json.loads(wrk.stdout.splitlines()[-1])
    if summary["failures"] or not summary["requests"]:
        raise Failure("under load, {requests} replies and {failures} failures".format(**summary))
    return summary["requests"] / summary["seconds"], summary["p50_ms"], summary["p99_ms"]


def settle(url: str, root: str, job: Job, connections: int, wave: float) -> None:
    """Load a gradserve until that makes it compile nothing. Slow jobs get exact sizes late."""
    least = 1 if wave / connections < QUICK_SECONDS / 2 else 3
    seconds = max(least, math.ceil(SETTLING_WAVES * wave))
    for _ in range(MOST_SETTLING_TURNS):
        before = await_compiler(root)
        load(url, job, connections, seconds)
        if await_compiler(root) == before:
            return


def busy_cores(before: dict[int, float], after: dict[int, float], seconds: int,
               processes: int) -> float:
    """It fails unless the processes shared the load."""
    spent = sorted((after[pid] - before.get(pid, 0) for pid in after), reverse=True)
    if spent[processes - 1] < LEAST_SHARE * spent[0]:
        raise Failure(f"its processes did not share the load: they took {spent} seconds")
    return sum(spent) / seconds


def measure(job: Job, server: Server, setup: Setup, referee: Referee, seconds: int) -> Result:
    result = Result(job.name, server.name, setup.label)
    try:
        with server.serve(job, setup) as running:
            url = running.url + job.path
            replies = [post(url, job, 0)]
            if running.pid:
                result.first_answer_s = time.perf_counter() - running.started
            replies += [post(url, job, turn) for turn in range(1, len(job.cases))]
            result.agrees_with = referee.check(server.name, [job.read(each) for each in replies])
            if not job.starts:
                count = 1 if job.alone else max(job.connections, 2 * len(CORES))
                wave = warm(url, job, count)
                if server.name not in PEERS:
                    settle(url, running.url, job, count, wave)
                    wave = warm(url, job, count)
                elif wave / count < QUICK_SECONDS and not job.brief:
                    load(url, job, count, 1)
                seconds = max(seconds // 2 if job.brief else seconds, job.least_seconds,
                              math.ceil(LEAST_WAVES * wave))
                before = processor_seconds(running.pid) if running.pid else {}
                result.rate, result.p50_ms, result.p99_ms = load(url, job, count, seconds)
                if running.pid:
                    result.busy_cores = busy_cores(before, processor_seconds(running.pid), seconds,
                                                   setup.processes)
                result.connections = count
            if running.pid:
                result.peak_mb = peak_megabytes(running.pid)
    except Failure as failure:
        result.error = str(failure)
    return result


def measure_best(job: Job, server: Server, referee: Referee, seconds: int) -> list[Result]:
    """Return the result of the server's fastest setup, and those of any that failed."""
    setups = server.setups(job)
    if setups and job.starts:
        with tempfile.TemporaryDirectory() as cache:
            return [measure(job, server, Setup(label, cache=cache), referee, seconds)
                    for label in ("cold cache", "warm cache")]
    results = [measure(job, server, setup, referee, seconds) for setup in setups]
    best = max(results, key=lambda result: result.rate or 0, default=None)
    return [result for result in results if result is best or result.error]
