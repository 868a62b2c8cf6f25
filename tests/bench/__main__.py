"""Measure gradserve beside its peers."""

import json
import re
import shutil
import signal
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from tests.bench import families, kernels, models, published
from tests.bench.checks import Referee
from tests.bench.client import Failure, fetch
from tests.bench.job import Job
from tests.bench.jobs import CORE_PRODUCT, GPU_PRODUCT, JOBS
from tests.bench.measure import measure_best
from tests.bench.options import parse_arguments
from tests.bench.processes import CORES
from tests.bench.report import Report
from tests.bench.servers import (PEERS, Gradserve, Peer, PeerOptions, Remote, Server, Setup,
                                 find_peer)

Ours = Gradserve | Remote


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(CORES)} cores" + (f" of {model[1]}" if model else "")


def describe(server: Ours) -> str:
    with server.start() as running:
        return f"gradserve {server.name}: " + "; ".join(
            "{name}, {driver}, {workers} workers".format(**device)
            for device in fetch(running.url + "/v1/devices")["devices"])


def all_jobs(args: Namespace, server: Ours) -> list[Job]:
    jobs = [GPU_PRODUCT if args.gpu and job is CORE_PRODUCT else job for job in JOBS]
    if shutil.which(args.python) and not args.url and not args.gpu:
        jobs += published.jobs(args.peers / "published")
    if args.models:
        with server.start([path.name for path in args.models.iterdir()]) as running:
            jobs += models.discover(running.url)
    return jobs


def select(jobs: list[Job], patterns: Sequence[str]) -> list[Job]:
    for pattern in patterns:
        if not any(fnmatchcase(job.name, pattern) for job in jobs):
            raise Failure(f"no job matches {pattern}; see --list and --models")
    return [job for job in jobs if any(fnmatchcase(job.name, pattern) for pattern in patterns)]


def installed_peers(args: Namespace) -> list[Peer]:
    options = PeerOptions(args.peers, args.python, args.models, args.processes, args.gpu,
                          args.torch_compile)
    found = {name: find_peer(name, options) for name in PEERS if name in args.server}
    if missing := [name for name, peer in found.items() if not peer]:
        message = f"not installed (see `make peers`): {', '.join(missing)}"
        if args.named_servers:
            raise Failure(message)
        print(message)
    return [peer for peer in found.values() if peer]


def compare(args: Namespace, ours: list[Ours], jobs: list[Job]) -> int:
    if not shutil.which("wrk"):
        raise Failure("wrk is not on the PATH")
    peers = installed_peers(args)
    report = Report([describe_machine(), *map(describe, ours),
                     *(f"{peer.name} {peer.version}" for peer in peers)])
    servers: list[Server] = [*peers, *ours]
    for job in jobs:
        published.export_missing(job, args.python)
        referee = Referee(job)
        for server in servers:
            for result in measure_best(job, server, referee, args.seconds):
                report.add(job, result)
        # After each job, so that an interrupted run keeps what it has.
        if args.json:
            args.json.write_text(report.as_json())
        if args.markdown:
            args.markdown.write_text(report.as_markdown())
    return int(report.failed)


def profile(args: Namespace, ours: list[Ours], jobs: list[Job]) -> None:
    of_model = [job for job in jobs if job.model == args.kernels]
    job = (of_model or select(jobs, [args.kernels]))[0]
    published.export_missing(job, args.python)
    for server in ours:
        print(f"{describe(server)}; {job.name}")
        with server.serve(job, Setup()) as running:
            kernels.report(running.url, job, GPU_PRODUCT if args.gpu else CORE_PRODUCT)


def main() -> int:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    devices = [name for name in args.server if name not in PEERS]
    ours: list[Ours] = [Remote(args.url.rstrip("/"))] if args.url else [
        Gradserve(device, args.binary, args.flags, args.models) for device in devices]
    if args.cold:
        settings = json.dumps([args.binary, devices, args.flags, args.job or ["*"]])
        return subprocess.run([args.python, "-m", "tests.bench.cold", settings]).returncode
    if args.families is not None:
        for server in ours:
            print(describe(server))
            with server.start() as running:
                families.report(running.url, args.families)
        return 0
    jobs = all_jobs(args, ours[0] if ours else Gradserve("auto", args.binary, [], args.models))
    if args.list:
        print("\n".join(f"{job.name:<40} {' '.join(job.peers)}".rstrip() for job in jobs))
    elif args.kernels:
        profile(args, ours, jobs)
    else:
        return compare(args, ours, select(jobs, args.job or ["*"]))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        sys.exit(f"bench: {failure}")
