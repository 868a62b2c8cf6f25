"""The table of results, for the terminal, as Markdown and as JSON."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict

from tests.bench.job import Job
from tests.bench.measure import Result
from tests.bench.servers import PEERS
from tests.bench.tensors import Json

# A heading, the field of a row, its format, and the column's alignment and width.
COLUMNS = [
    ("Server", "label", "", "<28"),
    ("Requests/s", "rate", ",.1f", ">10"),
    ("p50 ms", "p50_ms", ".2f", ">8"),
    ("p99 ms", "p99_ms", ".2f", ">8"),
    ("Cores", "busy_cores", ".2f", ">5"),
    ("Peak MB", "peak_mb", ".0f", ">7"),
    ("Start s", "first_answer_s", ".2f", ">7"),
    ("x best", "to_best_peer", ".2f", ">6"),
    ("x tfjs", "to_tfjs_wasm", ".2f", ">6"),
    ("x ORT", "to_onnxruntime", ".2f", ">6"),
    ("Agrees with", "agrees_with", "", "<11"),
    ("Notes", "notes", "", ""),
]


def ratio(rate: float | None, other: float | None) -> float | None:
    return rate / other if rate and other else None


def cells(row: Json) -> list[str]:
    return ["" if row.get(key) is None else format(row[key], style) for _, key, style, _ in COLUMNS]


def print_line(texts: Sequence[str]) -> None:
    print("  " + " ".join(map(format, texts, [width for *_, width in COLUMNS])).rstrip(),
          flush=True)


class Report:
    def __init__(self, context: list[str]) -> None:
        self.context = context
        self.rows: list[Json] = []
        self.rates: dict[tuple[str, str], float] = {}  # by job and server
        print(*context, "", sep="\n")
        print_line([heading for heading, *_ in COLUMNS])

    def add(self, job: Job, result: Result) -> None:
        """A job's peers must be added before its devices."""
        if not self.rows or self.rows[-1]["job"] != job.name:
            print(job.name)
        if result.rate:
            self.rates[job.name, result.server] = result.rate
        row: Json = {**asdict(result), "label": result.server,
                     "gflops": job.flops * (result.rate or 0) / 1e9 or None}
        if result.server not in PEERS:
            peers = {name: self.rates.get((job.name, name), 0) for name in PEERS}
            row.update(label=f"gradserve {result.server}",
                       to_best_peer=ratio(result.rate, max(peers.values())),
                       to_tfjs_wasm=ratio(result.rate, peers["tfjs-wasm"]),
                       to_onnxruntime=ratio(result.rate, peers["onnxruntime"]))
        row["label"] += f", {result.setup}" if result.setup else ""
        row["to_baseline"] = ratio(result.rate, self.rates.get((job.baseline, result.server)))
        row["notes"] = (
            "FAILED" if result.error
            else f"{row['gflops']:,.1f} GFLOP/s" + " on one core" * job.one_core if row["gflops"]
            else f"{row['to_baseline']:.2f} of {job.baseline}" if row["to_baseline"] else "")
        self.rows.append(row)
        print_line(cells(row))
        if result.error:
            print(textwrap.indent(result.error.rstrip(), "    "))

    @property
    def failed(self) -> bool:
        return any(row["error"] for row in self.rows)

    def as_json(self) -> str:
        return json.dumps({"context": self.context, "results": self.rows}, indent=1) + "\n"

    def as_markdown(self) -> str:
        table = [["Job", *(heading for heading, *_ in COLUMNS)],
                 ["---", *("---:" if style else "---" for _, _, style, _ in COLUMNS)],
                 *([f"`{row['job']}`", *cells(row)] for row in self.rows)]
        return "\n".join([*(f"- {line}" for line in self.context), "",
                          *(f"| {' | '.join(line)} |" for line in table), ""])
