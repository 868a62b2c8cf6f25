"""What the examples need to know of an image classifier, found from its graph."""

import argparse
import base64
import sys
from collections.abc import Iterator
from pathlib import Path

from client import DEFAULT_URL, Graph, Json, call

PASSES_ON = {"Identity", "IdentityN", "Functional", "Model", "Sequential"}
CHANNEL_COUNTS = {1, 3, 4}
SQUASHES = {"Softmax", "Sigmoid", "Activation"}


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", help="the name of an image classifier on the server")
    parser.add_argument("--url", default=DEFAULT_URL, help="%(default)s")
    parser.add_argument("--range", nargs=2, type=float, metavar=("BLACK", "WHITE"),
                        help="the pixel values that the model was trained on (its own, or -1 1)")
    parser.add_argument("--size", nargs=2, type=int, metavar=("HEIGHT", "WIDTH"),
                        help="if the model leaves it free (its own, or 224 224)")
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
        graph = call(self.url, "GET", f"{self.path}/graph")
        self.nodes: dict[str, Json] = {node["name"]: node for node in graph["nodes"]}
        self.weights: dict[str, Json] = {weight["name"]: weight for weight in graph["weights"]}
        images = [i for i in graph["inputs"] if len(i["shape"] or []) == 4]
        scores = [o for o in graph["outputs"] if len(o["shape"] or []) == 2]
        if not images or not scores:
            sys.exit(f"{options.model} does not map a batch of pictures to [n, classes]")
        self.input: str = images[0]["name"]
        self.read_preparation(images[0]["shape"], graph.get("picture", {}), options)
        self.scores: str = scores[0]["name"]
        self.logits = self.before_squashing(self.scores)
        self.classes: int = scores[0]["shape"][1]
        self.labels: list[str] = graph.get("labels", [])[:self.classes]
        self.labels += map(str, range(len(self.labels), self.classes))

    def read_preparation(self, shape: list[int], own: Json, options: argparse.Namespace) -> None:
        """Flags win over what the model's own settings say of its pictures."""
        looks_first = shape[1] in CHANNEL_COUNTS and shape[3] not in CHANNEL_COUNTS
        first = own.get("channelsFirst", looks_first)
        self.channel_axis, self.plane = (1, [2, 3]) if first else (3, [1, 2])
        self.channels: int = shape[self.channel_axis] if shape[self.channel_axis] > 0 else 3
        wished = options.size or own.get("size", [224, 224])
        self.size: list[int] = [shape[axis] if shape[axis] > 0 else free
                                for axis, free in zip(self.plane, wished)]
        self.range: list[float] = options.range or own.get("range", [-1, 1])
        self.mean: list[float] = own.get("mean", [0] * self.channels)
        self.std: list[float] = own.get("std", [1] * self.channels)
        self.crops: bool = own.get("margin", 1) > 1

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
        return {"image": encoded, "size": self.size, "channels": self.channels, "range": self.range}

    def prepared(self, file: Path) -> Json:
        """The tensor that the model gets for a picture. Only its own input is prepared so."""
        g = Graph()
        g.inputs[self.input] = self.image(file)
        tensor: Json = self.run(g, [self.input], encoding="b64")["outputs"][self.input]
        return tensor

    def black_and_span(self, graph: Graph) -> tuple[str, str]:
        """Add each channel's value for black, and how much greater its value for white is."""
        low, high = self.range
        shape = [self.channels if axis == self.channel_axis else 1 for axis in range(4)]
        black = [(low - mean) / std for mean, std in zip(self.mean, self.std)]
        span = [(high - low) / std for std in self.std]
        return (graph.input("black", {"shape": shape, "data": black}),
                graph.input("span", {"shape": shape, "data": span}))

    def channels_last(self, graph: Graph, name: str) -> str:
        return graph.add("Transpose", name, perm=[0, *self.plane, self.channel_axis])

    def choose(self, graph: Graph, label: str | None) -> tuple[str, str]:
        """Add the class that was asked for, or else the likeliest. Return it and its input."""
        number = -1 if label is None else self.class_number(label)
        asked = graph.input("class", {"dtype": "int32", "data": [number]})
        likeliest = graph.add("ArgMax", self.logits, axis=1)
        return graph.add("Select", graph.add("Less", asked, 0), likeliest, asked), asked

    def logit_of(self, graph: Graph, chosen: str) -> str:
        mask = graph.add("OneHot", chosen, depth=self.classes)
        return graph.add("Sum", graph.add("Mul", self.logits, mask))

    def shades(self, graph: Graph, picture: str) -> str:
        """Add a picture as it is drawn: 0 for black to 1 for white, with the channels last."""
        black, span = self.black_and_span(graph)
        return self.channels_last(graph, graph.add("Div", graph.add("Sub", picture, black), span))

    def run(self, graph: Graph, outputs: list[str], **fields: object) -> Json:
        body: Json = {"inputs": graph.inputs, "nodes": graph.nodes, "outputs": outputs, **fields}
        return call(self.url, "POST", f"{self.path}:run", body)

    def verdict(self, scores: list[float], number: int) -> str:
        return f"{self.labels[number]} ({scores[number]:.3f})"


def values(reply: Json, name: str, section: str = "outputs") -> list[float]:
    return [float(value) for value in reply[section][name]["data"]]
