#!/usr/bin/env python3
"""Write the fuzzers' starting inputs into a folder: seeds.py FOLDER

They are the corpus, the stored models of the server's tests, the fixtures of the models' tests and
the recorded graph models. Each model is cut into a small one for each of its nodes or layers, since
those load ten times as fast and a mutation is then likely to hit what is under test.
"""

import json
import math
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

TESTS = Path(__file__).parent.parent
Json = dict[str, Any]


def read_weights(folder: Path, model: Json) -> Iterator[tuple[Json, bytes]]:
    data = b"".join(shard.read_bytes() for shard in folder.glob("*.bin"))
    for entry in model["weightsManifest"][0]["weights"]:
        size = math.prod(entry["shape"]) * (1 if entry["dtype"] == "bool" else 4)
        yield entry, data[:size]
        data = data[size:]


def with_sources(last: Json, items: list[Json], sources: Callable[[Json], list[str]]) -> list[Json]:
    """Return the item and all that it reads, in their order."""
    needed = {last["name"]}
    for item in reversed(items):
        if item["name"] in needed:
            needed.update(sources(item))
    return [item for item in items if item["name"] in needed]


def graph_pieces(topology: Json) -> Iterator[Json]:
    if any(node["op"] in ("Enter", "While", "StatelessWhile") for node in topology["node"]):
        yield topology  # no part of a loop runs by itself
        return
    for node in topology["node"]:
        if node["op"] not in ("Const", "Placeholder"):
            yield {"node": with_sources(
                node, topology["node"], lambda n: [i.split(":")[0] for i in n.get("input", [])])}


def layers_pieces(topology: Json) -> Iterator[Json]:
    if topology["class_name"] == "Sequential":
        yield topology
        return
    for layer in topology["config"]["layers"]:
        layers = with_sources(
            layer, topology["config"]["layers"],
            lambda item: [link[0] for call in item["inbound_nodes"] for link in call])
        inputs = [[item["name"], 0, 0] for item in layers if not item["inbound_nodes"]]
        if layer["inbound_nodes"]:
            yield {**topology, "config": {"layers": layers, "input_layers": inputs,
                                          "output_layers": [[layer["name"], 0, 0]]}}


def write_pieces(fixture: Path, name: str, seeds: Path) -> None:
    """A model fuzzer's input is model.json, a line break and the weights."""
    model = json.loads((fixture / "model.json").read_text())
    is_graph = "node" in model["modelTopology"]
    weights = list(read_weights(fixture, model))
    pieces = graph_pieces if is_graph else layers_pieces
    for i, piece in enumerate(pieces(model["modelTopology"])):
        text = json.dumps(piece)
        used = [(entry, data) for entry, data in weights
                if f'"{entry["name"] if is_graph else entry["name"].split("/")[0]}"' in text]
        manifest = [{"paths": ["weights.bin"], "weights": [entry for entry, _ in used]}]
        source = json.dumps({"modelTopology": piece, "weightsManifest": manifest})
        path = seeds / ("graph_model" if is_graph else "layers_model") / f"{name}-{i}"
        path.write_bytes(source.encode() + b"\n" + b"".join(data for _, data in used))


def main() -> None:
    seeds = Path(sys.argv[1])
    shutil.rmtree(seeds, ignore_errors=True)
    shutil.copytree(TESTS / "fuzz/corpus", seeds, copy_function=shutil.copy)
    for fixture in (TESTS / "models/fixtures").iterdir():
        write_pieces(fixture, fixture.name, seeds)
    for case in TESTS.glob("differential/recorded/tensorflow_*"):
        write_pieces(case / "model", case.name, seeds)
    for stored in TESTS.glob("server/data/*/model.gradserve"):
        shutil.copy(stored, seeds / "stored_model" / stored.parent.name)
    # Each line of this file is an input, whose formulas have two semicolons between them.
    lines = (seeds / "formula/lines").read_text().splitlines()
    for i, line in enumerate(lines):
        (seeds / f"formula/{i}").write_text(line.replace(" ;; ", "\n"))
    seeds.touch()


if __name__ == "__main__":
    main()
