"""Load a server with good, bad and ever-new requests, check each answer and watch its memory. Then
offer it ten times what it can serve. The devices run one after the other."""

import argparse
import asyncio
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.soak import onnx_models, shapes, traffic
from tests.soak.client import Connection, Refused, Wrong
from tests.soak.traffic import Kind, node
from tools.serve import stop, wait_for_url

CONNECTIONS = 256
SHARES = traffic.SHARES | shapes.SHARES | onnx_models.SHARES
# Small enough to fill in the first minutes, so that the rest of the run shows what they evict.
CACHES = ["--plan-cache", "16", "--shader-cache", "32", "--kernel-cache", "64"]
PERIODS = 10
MOST_GROWTH = 1.1
OVERLOAD = 10
QUICK_SECONDS = 2


@dataclass
class Tally:
    right: list[float] = field(default_factory=list)
    refused: list[float] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)

    async def attempt(self, kind: Kind, connection: Connection) -> None:
        start = time.monotonic()
        try:
            await kind(connection)
            self.right.append(time.monotonic() - start)
            self.kinds[kind.__name__] += 1
        except Refused:
            self.refused.append(time.monotonic() - start)
        except (Wrong, OSError, EOFError, LookupError, ValueError, asyncio.TimeoutError) as error:
            self.faults[f"{kind.__name__}: {error!r}"] += 1
            connection.drop()

    async def keep_busy(self, port: int, shares: dict[Kind, float], connections: int,
                        seconds: float) -> None:
        """Each connection sends its next request when it has a reply to the last."""
        end = time.monotonic() + seconds

        async def client(connection: Connection) -> None:
            while time.monotonic() < end and self.faults.total() < 100:
                await self.attempt(random.choices([*shares], [*shares.values()])[0], connection)
            connection.drop()

        await asyncio.gather(*(client(Connection(port)) for _ in range(connections)))

    def __str__(self) -> str:
        def timed(times: list[float]) -> str:
            return f" (median {statistics.median(times):.3f} s, most {max(times):.3f} s)"

        return (f"{len(self.right):,} right{timed(self.right) if self.right else ''}, "
                f"{len(self.refused):,} refused{timed(self.refused) if self.refused else ''}, "
                f"{self.faults.total()} wrong")


def resident_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


async def median_resident(pid: int, until: float) -> float:
    samples = [resident_mebibytes(pid)]
    while time.monotonic() < until:
        samples.append(resident_mebibytes(pid))
        await asyncio.sleep(0.1)
    return statistics.median(samples)


async def metric(port: int, name: str) -> float:
    """Summed over its labels."""
    connection = Connection(port)
    text = (await connection.ask("GET /metrics")).body.decode()
    connection.drop()
    return sum(map(float, re.findall(rf"(?m)^gradserve_{name}\b.* (\S+)$", text)))


async def soak(port: int, pid: int, seconds: float) -> Counter[str]:
    await traffic.prepare(Connection(port))
    await onnx_models.prepare(Connection(port))
    tally, levels, start = Tally(), [], time.monotonic()
    load = asyncio.create_task(tally.keep_busy(port, SHARES, CONNECTIONS, seconds))
    print("  seconds  answered  plans made  kernels compiled  MiB of plans  resident MiB")
    for period in range(PERIODS):
        if load.done():  # after too many faults
            break
        levels.append(await median_resident(pid, start + seconds * (period + 1) / PERIODS))
        print(f"  {time.monotonic() - start:7.0f}  {len(tally.right):8,}"
              f"  {await metric(port, 'plan_cache_misses_total'):10,.0f}"
              f"  {await metric(port, 'device_kernels_compiled_total'):16,.0f}"
              f"  {await metric(port, 'plan_cache_bytes') / 2**20:12.1f}  {levels[-1]:12.1f}",
              flush=True)
    await load
    print(f"  {seconds:g} s on {CONNECTIONS} connections: {tally}")
    print(f"  right, by kind: {', '.join(f'{k} {n:,}' for k, n in tally.kinds.most_common())}")
    if levels[-1] > MOST_GROWTH * max(levels[:PERIODS // 2]):
        tally.faults["memory does not level off"] += 1
    tally.faults.update(f"no {kind.__name__} was answered" for kind in SHARES
                        if not tally.kinds[kind.__name__])
    return tally.faults


def product_of_size(size: int) -> Kind:
    async def product(connection: Connection) -> None:
        """Element (i, j) of the matrix is s j, so each of its square's is s^2 j times the sum."""
        scale = random.randint(1, 1000) / 64
        reply = await connection.ask(traffic.RUN, {"inputs": {"s": scale}, "nodes": [
            node("j", "Range", start=0, stop=size), node("row", "Mul", "j", "s"),
            node("a", "BroadcastTo", "row", shape=[size, size]),
            node("square", "MatMul", "a", "a"), node("y", "Sum", "square")]})
        wanted = size * (scale * size * (size - 1) / 2) ** 2
        traffic.expect(reply.json()["outputs"]["y"]["data"], [wanted])

    return product


async def sustainable_load(port: int) -> tuple[Kind, float]:
    """A request that is heavy enough for this client to overload the server, and its best rate."""
    size = 256
    while True:
        kind, tally, connections = product_of_size(size), Tally(), 2 * (os.cpu_count() or 1)
        await kind(Connection(port))
        start = time.monotonic()
        await tally.keep_busy(port, {kind: 1}, connections, 4)
        rate = len(tally.right) / (time.monotonic() - start)
        if rate < 60 or size >= 4096:
            return kind, rate
        size = size * 3 // 2


async def overload(port: int, seconds: float) -> Counter[str]:
    """Requests leave on time, whatever has become of the earlier ones."""
    kind, rate = await sustainable_load(port)
    tally, tasks, start = Tally(), [], time.monotonic()
    idle: list[Connection] = []

    async def offer() -> None:
        connection = idle.pop() if idle else Connection(port)
        await tally.attempt(kind, connection)
        idle.append(connection)

    for i in range(int(OVERLOAD * rate * seconds)):
        delay = start + i / (OVERLOAD * rate) - time.monotonic()
        if delay > 0 or i % 16 == 0:
            await asyncio.sleep(delay)
        tasks.append(asyncio.create_task(offer()))
    offered = len(tasks) / (time.monotonic() - start)
    await asyncio.gather(*tasks)
    for connection in idle:
        connection.drop()
    print(f"  {offered:.0f} a second for {seconds:g} s, where it can serve {rate:.0f}: {tally}")
    tally.faults.update(f"a 503 took over {QUICK_SECONDS} s" for taken in tally.refused
                        if taken > QUICK_SECONDS)
    if offered < 0.9 * OVERLOAD * rate:
        tally.faults["this client fell behind, so its times say little of the server"] += 1
    if not tally.right:
        tally.faults["nothing was served"] += 1
    return tally.faults


def try_device(binary: str, device: str, seconds: float, overload_seconds: float) -> Counter[str]:
    with tempfile.TemporaryDirectory(prefix="gradserve-soak-") as scratch:
        log = Path(scratch, "log")
        with log.open("wb") as output:
            server = subprocess.Popen(
                [binary, "--host", "127.0.0.1", "--port", "0", "--no-auth", "--device", device,
                 "--models", f"{scratch}/models", *CACHES],
                stdout=output, stderr=output, env={**os.environ, "XDG_CACHE_HOME": scratch})
        try:
            port = int(wait_for_url(server, log).rpartition(":")[2])
            faults = asyncio.run(soak(port, server.pid, seconds))
            faults += asyncio.run(overload(port, overload_seconds))
        finally:
            if status := stop(server):
                sys.exit(f"{log.read_text(errors='replace')[-3000:]}it ended with status {status}")
        return faults


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m tests.soak", description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--seconds", type=float, default=600, help="of mixed load")
    parser.add_argument("--overload-seconds", type=float, default=30)
    parser.add_argument("--devices", default="gl,cpu")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random.seed(options.seed)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    failed = False
    for device in options.devices.split(","):
        print(device, flush=True)
        faults = try_device(options.binary, device, options.seconds, options.overload_seconds)
        for fault, count in faults.most_common(20):
            print(f"  FAILED {count} times: {fault}")
        failed |= bool(faults)
    return failed


if __name__ == "__main__":
    sys.exit(main())
