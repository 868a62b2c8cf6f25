"""What the examples need to know of an image classifier, found from its graph."""

import argparse
import base64
import sys
from collections.abc import Iterator
from pathlib import Path

from client import DEFAULT_URL, Graph, Json, call

PASSES_ON = {"Identity", "IdentityN", "Functional", "Model", "Sequential"}
SQUASHES = {"Softmax", "Sigmoid", "Activation"}


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", help="the name of an image classifier on the server")
    parser.add_argument("--url", default=DEFAULT_URL, help="%(default)s")
    parser.add_argument("--range", nargs=2, type=float, default=[-1, 1], metavar=("BLACK", "WHITE"),
                        help="the pixel values that the model was trained on (-1 1)")
    parser.add_argument("--size", nargs=2, type=int, default=[224, 224],
                        metavar=("HEIGHT", "WIDTH"), help="if the model leaves it free (224 224)")
    return parser


def picture_parser_for(description: str | None, out: str,
                       about_class: str = "to explain (the likeliest)") -> argparse.ArgumentParser:
    parser = parser_for(description)
    parser.add_argument("image", type=Path, help="a PNG or JPEG")
    parser.add_argument("--class", dest="label", help=f"the label or number {about_class}")
    parser.add_argument("--out", type=Path, default=out, help="%(default)s")
    return parser


class Classifier:
    def __init__(self, options: argparse.Namespace) -> None:
        self.url: str = options.url
        self.path = f"/v1/models/{options.model}"
        self.black: float = options.range[0]
        self.white: float = options.range[1]
        graph = call(self.url, "GET", f"{self.path}/graph")
        self.nodes: dict[str, Json] = {node["name"]: node for node in graph["nodes"]}
        self.weights: dict[str, Json] = {weight["name"]: weight for weight in graph["weights"]}
        images = [i for i in graph["inputs"] if len(i["shape"] or []) == 4]
        scores = [o for o in graph["outputs"] if len(o["shape"] or []) == 2]
        if not images or not scores:
            sys.exit(f"{options.model} does not map [n, height, width, channels] to [n, classes]")
        self.input: str = images[0]["name"]
        self.shape: list[int] = [
            size if size > 0 else free
            for size, free in zip(images[0]["shape"], [1, *options.size, 3])
        ]
        self.scores: str = scores[0]["name"]
        self.logits = self.before_squashing(self.scores)
        self.classes: int = scores[0]["shape"][1]
        self.labels: list[str] = graph.get("labels", [])[:self.classes]
        self.labels += map(str, range(len(self.labels), self.classes))

    def sources(self, name: str) -> list[str]:
        inputs = self.nodes[name]["inputs"] or []
        entries = inputs.values() if isinstance(inputs, dict) else inputs
        return [entry for entry in entries if isinstance(entry, str)]

    def before_squashing(self, name: str) -> str:
        """A confident softmax is flat, so gradients are taken of what goes into it."""
        while name in self.nodes and self.nodes[name]["op"] in PASSES_ON:
            name = self.sources(name)[0]
        if f"{name}/preactivation" in self.nodes:
            return f"{name}/preactivation"
        squashed = name in self.nodes and self.nodes[name]["op"] in SQUASHES
        return self.sources(name)[0] if squashed else name

    def backwards(self) -> Iterator[Json]:
        """Yield the nodes that the logits depend on, the nearest first."""
        names = [self.logits]
        for name in names:
            if name in self.nodes:
                yield self.nodes[name]
                names += [source for source in self.sources(name) if source not in names]

    def class_number(self, label: str) -> int:
        if label in self.labels:
            return self.labels.index(label)
        if not label.isdigit() or int(label) >= self.classes:
            sys.exit(f"there is no class {label}; there are {', '.join(self.labels[:20])}")
        return int(label)

    def image(self, file: Path) -> Json:
        """The server decodes, resizes and scales it."""
        try:
            encoded = base64.b64encode(file.read_bytes()).decode()
        except OSError as error:
            sys.exit(str(error))
        return {"image": encoded, "size": self.shape[1:3], "channels": self.shape[3],
                "range": [self.black, self.white]}

    def choose(self, graph: Graph, label: str | None) -> tuple[str, str]:
        """Add the class that was asked for, or else the likeliest. Return it and its input."""
        number = -1 if label is None else self.class_number(label)
        asked = graph.input("class", {"dtype": "int32", "data": [number]})
        likeliest = graph.add("ArgMax", self.logits, axis=1)
        return graph.add("Select", graph.add("Less", asked, 0), likeliest, asked), asked

    def logit_of(self, graph: Graph, chosen: str) -> str:
        mask = graph.add("OneHot", chosen, depth=self.classes)
        return graph.add("Sum", graph.add("Mul", self.logits, mask))

    def shades(self, values: list[float]) -> list[float]:
        """Pixel values as 0 for black to 1 for white."""
        return [(value - self.black) / (self.white - self.black) for value in values]

    def run(self, graph: Graph, outputs: list[str], **fields: object) -> Json:
        body: Json = {"inputs": graph.inputs, "nodes": graph.nodes, "outputs": outputs, **fields}
        return call(self.url, "POST", f"{self.path}:run", body)

    def verdict(self, scores: list[float], number: int) -> str:
        return f"{self.labels[number]} ({scores[number]:.3f})"


def values(reply: Json, name: str, section: str = "outputs") -> list[float]:
    return [float(value) for value in reply[section][name]["data"]]
