"""Measure a server. Flags after "--" go to the server that is started."""

import argparse
import os
import sys
from contextlib import nullcontext

from tests.bench import families
from tests.bench.jobs import JOBS, Job
from tests.bench.measure import Result, fetch, measure
from tools.serve import serving

ROW = "{:<16} {:>11} {:>11} {:>10} {:>10} {:>7}  {}"


def remark(job: Job, results: dict[str, Result], cores: int) -> str:
    rate = results[job.name].rate
    if job.flops:
        return f"{job.flops * rate / cores / 1e9:.1f} GFLOP/s per core, of {cores}"
    if job.baseline in results:
        return f"{rate / results[job.baseline].rate:.2f} of {job.baseline}"
    return ""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench", description=__doc__)
    parser.add_argument("--url", help="measure this running server, and start none")
    parser.add_argument("--binary", default="build/gradserve", help="to start (%(default)s)")
    parser.add_argument("--job", action="append", choices=[job.name for job in JOBS],
                        help="only this job; may be repeated")
    parser.add_argument("--families", nargs="*", metavar="NAME",
                        choices=[family.name for family in families.FAMILIES],
                        help="time families of ops at two sizes, by default all, in place of the "
                             "jobs: %(choices)s")
    parser.add_argument("--seconds", type=int, default=5, help="for each job (%(default)s)")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)),
                        help="the server's, for rates per core (%(default)s)")
    parser.add_argument("flags", nargs="*", metavar="FLAG", help="for example: -- --workers 1")
    args = parser.parse_args()
    if args.url and args.flags:
        parser.error("a server that is already running takes no flags")
    if min(args.seconds, args.cores) < 1:
        parser.error("--seconds and --cores must be at least 1")
    return args


def main() -> int:
    args = parse_arguments()
    results: dict[str, Result] = {}
    with nullcontext(args.url.rstrip("/")) if args.url else serving(args.binary, args.flags) as url:
        for device in fetch(url + "/v1/devices")["devices"]:
            print(f"{device['name']}, {device['driver']}; workers: {device['workers']}")
        if args.families is not None:
            families.report(url, args.families)
            return 0
        print(ROW.format("job", "connections", "requests/s", "median ms", "p99 ms", "failed", ""))
        for job in JOBS:
            if args.job and job.name not in args.job:
                continue
            result = results[job.name] = measure(job, url, args.seconds)
            print(ROW.format(job.name, job.connections, f"{result.rate:,.1f}",
                             f"{result.median_ms:.2f}", f"{result.p99_ms:.2f}", result.failures,
                             remark(job, results, args.cores)), flush=True)
    return 1 if any(result.failures or not result.requests for result in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
