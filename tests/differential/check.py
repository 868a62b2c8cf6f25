"""Serves cases with a real server, and compares its replies with the frameworks' values."""

import json
import math
import re
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from tests.differential.case import CASE_FILE, MODEL, Json, read_case
from tools.serve import serving

# A float may be off by TOLERANCE times its own size plus the mean size in its tensor, which stands
# for the terms of a sum that cancels. Where all should be 0, rounding still leaves up to NOISE.
# tests/models/differential.c has the same rule.
TOLERANCE = 1e-4
NOISE = 1e-6
LEAST_LOADING = 0.95
TIMEOUT_SECONDS = 600


class Outcome(Enum):
    AGREED = "agreed"
    REFUSED = "refused"
    WRONG = "wrong"
    TOO_WIDE = "left to cpu"  # by --device gl, which lacks 64 bits and LAPACK


@dataclass
class Verdict:
    outcome: Outcome
    reason: str = ""


def call(url: str, body: Json = None) -> tuple[int, Json]:
    data = None if body is None else json.dumps(body).encode()
    try:
        with urllib.request.urlopen(url, data, TIMEOUT_SECONDS) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def float_difference(got: list[float], wanted: list[float]) -> int | None:
    sizes = [abs(value) for value in wanted if math.isfinite(value)]
    slack = TOLERANCE * sum(sizes) / max(len(sizes), 1) + NOISE
    for i, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
        if not (abs(ours - theirs) <= TOLERANCE * abs(theirs) + slack if math.isfinite(theirs)
                else ours == theirs or math.isnan(ours) and math.isnan(theirs)):
            return i
    return None


def tensor_difference(got: Json, wanted: Json) -> str | None:
    if (got["dtype"], got["shape"]) != (wanted["dtype"], wanted["shape"]):
        return f"is {got['dtype']} {got['shape']}, not {wanted['dtype']} {wanted['shape']}"
    ours, theirs = got["data"], wanted["data"]
    if "float" in wanted["dtype"] or "complex" in wanted["dtype"]:
        place = float_difference(list(map(float, ours)), list(map(float, theirs)))
    else:
        place = next((i for i, value in enumerate(theirs) if ours[i] != value), None)
    return None if place is None else f"has {ours[place]} at {place}, not {theirs[place]}"


def judge(url: str, device: str, case: Json) -> Verdict:
    status, reply = call(f"{url}/v1/models/{MODEL}:run", case["request"])
    if status != 200:
        (entry,) = call(f"{url}/v1/models")[1]["models"]
        if entry["state"] == "failed":
            return Verdict(Outcome.REFUSED, entry["reason"])
        if device == "gl" and "--device auto or cpu runs it" in reply["error"]:
            return Verdict(Outcome.TOO_WIDE, reply["error"])
        return Verdict(Outcome.REFUSED if status == 400 else Outcome.WRONG,
                       f"status {status}: {reply['error']}")
    differences = [f"{section[:-1]} {name} {difference}"
                   for section, tensors in case["reply"].items() for name, wanted in tensors.items()
                   if (difference := tensor_difference(reply[section][name], wanted))]
    return Verdict(Outcome.WRONG if differences else Outcome.AGREED, "; ".join(differences))


def check_case(binary: str, device: str, folder: Path, case: Json) -> Verdict:
    """A server for each case, so that a crash is charged to the model that caused it."""
    try:
        with serving(binary, ["--models", str(folder), "--device", device,
                              "--compile", "wait"]) as url:
            return judge(url, device, case)
    except (SystemExit, OSError) as failure:
        return Verdict(Outcome.WRONG, f"the server failed: {failure}")


def check(binary: str, device: str, folders: Sequence[Path]) -> bool:
    counts: Counter[Outcome] = Counter()
    refusals: Counter[str] = Counter()
    usable = [folder for folder in folders if (folder / CASE_FILE).exists()]
    for folder in usable:
        case = read_case(folder)
        verdict = check_case(binary, device, folder, case)
        counts[verdict.outcome] += 1
        if verdict.outcome is not Outcome.AGREED:
            print(f"{verdict.outcome.value} {folder.name}: {verdict.reason}\n"
                  f"    {case['description']}", flush=True)
        if verdict.outcome is Outcome.REFUSED:
            # Without the name of the node or layer, equal reasons count together.
            refusals[re.sub(r'(node|layer) "[^"]*"', r"\1", verdict.reason)] += 1
    for reason, count in refusals.most_common():
        print(f"{count:5} refused: {reason}")
    print(f"{len(usable)} models on {device}: "
          + ", ".join(f"{counts[outcome]} {outcome.value}" for outcome in Outcome
                      if counts[outcome] or outcome is not Outcome.TOO_WIDE)
          + f". The framework or the converter turned down {len(folders) - len(usable)} more.")
    return (counts[Outcome.AGREED] > 0 and not counts[Outcome.WRONG]
            and counts[Outcome.REFUSED] <= (1 - LEAST_LOADING) * len(usable))
