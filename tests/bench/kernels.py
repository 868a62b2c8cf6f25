"""Where a job's time goes on the device, kernel by kernel, beside what the device can do."""

import json
import textwrap
from operator import itemgetter

from tests.bench.client import fetch
from tests.bench.job import Job
from tests.bench.tensors import Json, packed

RUNS = 7
ADDED = 1 << 23  # elements in each operand: 96 MiB of traffic
ROW = "{:>4} {:<12} {:>8} {:>6} {:>8} {:>7} {:>8}  {}"


def profile(url: str, body: Json) -> list[Json]:
    """Return each kernel's fastest run."""
    runs = [fetch(url, {**body, "profile": True})["profile"]["kernels"] for _ in range(RUNS)]
    return [min(same, key=itemgetter("ms")) for same in zip(*runs)]


def billions_per_second(kernel: Json, quantity: str) -> float:
    return float(kernel[quantity] / kernel["ms"] / 1e6) if kernel["ms"] else 0


def ceiling(server: str, body: Json, quantity: str) -> float:
    largest = max(profile(server + "/v1/run", body), key=itemgetter(quantity))
    return billions_per_second(largest, quantity)


def addition() -> Json:
    operand = packed(bytes(4 * ADDED), [ADDED])
    return {"inputs": {"a": operand, "b": operand}, "encoding": "b64",
            "nodes": [{"name": "y", "op": "Add", "inputs": ["a", "b"]}]}


def report(server: str, job: Job, product: Job) -> None:
    top_flops = ceiling(server, json.loads(product.cases[0].body), "flops")
    top_bytes = ceiling(server, addition(), "bytes")
    print(f"Ceilings: {top_flops:,.1f} GFLOP/s in {product.name}, "
          f"{top_bytes:,.1f} GB/s in an addition")
    kernels = profile(server + job.path, json.loads(job.cases[0].body))
    total, least = sum(kernel["ms"] for kernel in kernels), 0.0
    print(ROW.format("", "kind", "ms", "share", "GFLOP/s", "GB/s", "ceiling", "nodes"))
    for i, kernel in enumerate(kernels):
        flops, traffic = (billions_per_second(kernel, quantity) for quantity in ("flops", "bytes"))
        reached = max(flops / top_flops, traffic / top_bytes)
        least += kernel["ms"] * min(reached, 1)
        nodes = " ".join(name[-40:] for name in kernel["nodes"])
        print(ROW.format(i, kernel["kind"], f"{kernel['ms']:.3f}", f"{kernel['ms'] / total:.1%}",
                         f"{flops:.1f}", f"{traffic:.1f}", f"{reached:.0%}",
                         textwrap.shorten(nodes, 70, placeholder=" ...")))
    print(f"{len(kernels)} kernels take {total:.2f} ms; at the ceilings, {least:.2f} ms")
