"""The command line."""

import argparse
from pathlib import Path

from tests.bench.families import FAMILIES
from tests.bench.processes import CORES
from tests.bench.servers import PEERS

GPU_PROCESSES = 4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tests.bench",
        description='Measure gradserve beside its peers. Flags after "--" go to gradserve.')
    add = parser.add_argument_group("what to measure").add_argument
    add("--job", action="extend", nargs="+", metavar="PATTERN",
        help="only these jobs; * is a wildcard")
    add("--server", action="extend", nargs="+", metavar="NAME",
        help=f"only these devices of gradserve (gl, gl:N, cpu) and peers ({', '.join(PEERS)})")
    add("--models", type=Path, metavar="DIR", help="adds jobs for the models in this folder")
    add("--seconds", type=int, default=2, help="of load for each row (%(default)s)")
    add("--binary", default="build/gradserve", help="to start (%(default)s)")
    add("--url", help="measure this running gradserve, and start none")
    add("flags", nargs="*", metavar="FLAG", help="for example: -- --workers 1")

    add = parser.add_argument_group("peers").add_argument
    add("--peers", type=Path, default="build/peers", metavar="DIR",
        help="where `make peers` put them (%(default)s)")
    add("--python", metavar="PATH", help="another interpreter for the Python peers")
    add("--gpu", action="store_true",
        help="PyTorch and JAX use CUDA, and are by default compared with gl alone")
    add("--processes", type=int, metavar="N",
        help=f"of a peer that runs several (one for each core; with --gpu, {GPU_PROCESSES})")
    add("--torch-compile", action="store_true", help="also try torch.compile, which takes minutes")

    add = parser.add_argument_group("output").add_argument
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--markdown", type=Path, metavar="FILE", help="also write the table here")

    modes = parser.add_argument_group("in place of the jobs")
    add = modes.add_mutually_exclusive_group().add_argument
    add("--list", action="store_true", help="name the jobs and their peers")
    add("--kernels", metavar="MODEL", help="profile a model's forward pass, or a job")
    add("--cold", action="store_true",
        help="time new graphs and new shapes on an empty cache, by default on auto")
    add("--families", nargs="*", metavar="NAME", choices=[family.name for family in FAMILIES],
        help="time families of ops at two sizes, by default all: %(choices)s")

    args = parser.parse_args()
    if args.processes is None:
        args.processes = GPU_PROCESSES if args.gpu else len(CORES)
    args.python = args.python or str(args.peers / "python/bin/python")
    args.named_servers = bool(args.server)
    args.server = args.server or ["auto"] * args.cold
    args.server = args.server or (["gl", "pytorch", "jax"] if args.gpu else ["gl", "cpu", *PEERS])
    for name in args.server:
        if name.partition(":")[0] not in ("auto", "gl", "cpu") and name not in PEERS:
            parser.error(f"there is no server called {name}")
    if args.url and args.flags:
        parser.error("a server that is already running takes no flags")
    if min(args.seconds, args.processes) < 1:
        parser.error("--seconds and --processes must be at least 1")
    if args.models and not args.models.is_dir():
        parser.error(f"{args.models} is not a folder")
    return args
