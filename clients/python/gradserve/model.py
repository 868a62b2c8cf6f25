"""A model on the server, called as a function."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from . import wire
from .connection import Connection
from .derivatives import Function
from .errors import Error
from .explanation import Explanation
from .objective import Objective, Vector, Wrt
from .request import RUN_FIELDS, Nodes, Result, field_name, merged, node_list, request_of, split
from .tensors import Json, Picture, Spec, Tensor, input_of, is_bare, is_picture_file, is_torch

if TYPE_CHECKING:
    import torch

EXPLAIN_FIELDS = {"inputs", "method", "of", "target", "wrt", "baseline", "steps", "layer", "nodes",
                  "noise", "seed", "heatmap", "timeoutMs"}
Version = int | str | None  # a number, a label, or the highest


def quoted(name: str, noun: str) -> str:
    # The server decodes a path before it splits it, so quoting alone would not keep these inside.
    if not name.strip(".") or "/" in name or ":" in name:
        raise ValueError(f"{name!r} cannot name a {noun}; use letters, digits, _, - and .")
    return quote(name, safe="")


def model_path(name: str, version: Version = None) -> str:
    path = f"models/{quoted(name, 'model')}"
    if isinstance(version, str) and not version.isdecimal():
        return f"{path}/labels/{quoted(version, 'label')}"
    return path if version is None else f"{path}/versions/{int(version)}"


def describe(connection: Connection, name: str, version: Version) -> Json:
    """The model's graph or, for the predicting key, its entry in the listing."""
    path = f"/v1/{model_path(name, version)}"
    try:
        return connection.call("GET", f"{path}/graph")
    except Error as error:
        if error.code != "forbidden":
            raise
    number = int(connection.call("GET", f"{path}/metadata")["model_spec"]["version"])
    entries: list[Json] = connection.call("GET", "/v1/models")["models"]
    return next(entry for entry in entries if (entry["name"], entry["version"]) == (name, number))


def specs_of(entries: Sequence[Json]) -> tuple[Spec, ...]:
    return tuple(Spec(None if entry["shape"] is None else tuple(entry["shape"]), entry["dtype"],
                      entry["name"], entry.get("alias")) for entry in entries)


class Model:
    """Made by Client.put() and Client.model(). `inputs` and `outputs` are as they were then."""

    def __init__(self, connection: Connection, entry: Json, version: Version = None) -> None:
        self.name: str = entry["name"]
        self.version = version
        self.inputs, self.outputs = specs_of(entry["inputs"]), specs_of(entry["outputs"])
        self._connection, self._path = connection, model_path(self.name, version)
        self._declared = {name: spec for spec in self.inputs for name in (spec.alias, spec.name)
                          if name}
        self._function = Function((), (), tuple(spec.name for spec in self.outputs))
        if "nodes" in entry:
            vars(self)["graph"] = entry

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{spec.name}: {spec.dtype}{list(spec.shape or ())}"
                                     for spec in specs) for specs in (self.inputs, self.outputs))
        return f"<gradserve.Model {self.name}({inputs}) -> {outputs}>"

    @cached_property
    def graph(self) -> Json:
        """The server's description of its inputs, outputs, weights and nodes."""
        return describe(self._connection, self.name, self.version)

    @property
    def labels(self) -> list[str]:
        return list(self.graph.get("labels", []))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Return the output, or a tuple of several. Inputs go in order, by name, or in a mapping.

        If one is a PyTorch tensor, so are the outputs, and autograd differentiates through them.
        """
        inputs = self._bind(arguments, keywords)
        if any(map(is_torch, inputs.values())):
            from .pytorch.autograd import call
            outputs = call(self._evaluate, self._function, inputs, self._declared)
        else:
            outputs = tuple(tensor.numpy() for tensor in self._evaluate(self._function, inputs))
        return outputs[0] if len(outputs) == 1 else outputs

    def module(self) -> "torch.nn.Module":
        """The model as a module without parameters, for nn.Sequential and the like."""
        from .pytorch.autograd import Layer
        return Layer(self)

    def run(self, nodes: Nodes = (), inputs: Mapping[str, Any] | None = None,
            **keywords: Any) -> Result:
        """As Client.run(), with the model's inputs, weights and nodes already defined."""
        fields, arrays = split(keywords, RUN_FIELDS)
        return Result(self._run(nodes, self._with_pictures(merged(inputs or {}, arrays)), fields))

    def objective(self, nodes: Nodes = (), wrt: Wrt | None = None, of: str | None = None,
                  **keywords: Any) -> Objective:
        """As Client.objective(). `of` is by default the first output, and `wrt` the first input."""
        if nodes and of is None:
            raise TypeError("with nodes, `of` must name the objective")
        return Objective(self.run, nodes, of, wrt or self.inputs[0].name, keywords, self._declared)

    def value_and_grad(self, x: ArrayLike, *others: Any) -> tuple[float, Vector]:
        """The first output, and its gradient by the first input, for minimize(..., jac=True)."""
        return self._first_objective(others).value_and_grad(x)

    def hessp(self, x: ArrayLike, p: ArrayLike, *others: Any) -> Vector:
        """The Hessian of the same at x, times p, for minimize(..., hessp=model.hessp)."""
        return self._first_objective(others).hessp(x, p)

    def explain(self, /, *arguments: Any, tokenizer: Any = None,
                tokens: Sequence[Any] | None = None, **keywords: Any) -> Explanation:
        """Attribute a score to the inputs, which are given as in a call.

        The keywords method, of, target, wrt, baseline, steps, layer, noise, seed, nodes, heatmap
        and timeout_ms are the fields of :explain. `tokens`, or a Hugging Face `tokenizer`, gives
        the words to show. With the latter, the input may be a text or a list of texts.
        """
        if tokenizer is not None and len(arguments) == 1 and is_text(arguments[0]):
            batch = tokenizer(arguments[0], return_tensors="np", padding=bool(tokenizer.pad_token))
            arguments = ({name: batch[name] for name in batch if name in self._declared},)
        fields, rest = split(keywords, EXPLAIN_FIELDS)
        if "nodes" in fields:
            fields["nodes"] = node_list(fields["nodes"])
        # The server names the nearest field to one that it does not know.
        fields |= {field_name(key): rest.pop(key) for key in rest.keys() - self._declared.keys()}
        inputs = self._bind(arguments, merged(fields.pop("inputs", {}), rest))
        if "baseline" in fields:
            fields["baseline"] = self._baseline(fields["baseline"], fields.get("wrt"))
        request = {"inputs": entries_of(inputs), "heatmap": True, **fields, "encoding": "b64"}
        reply = self._connection.call("POST", f"/v1/{self._path}:explain", request)
        return Explanation(reply, inputs, tokens, tokenizer)

    def _baseline(self, baseline: Any, wrt: str | Sequence[str] | None) -> Any:
        """A tuple has one for each input, as in Captum. A lone tensor needs its input's name."""
        if isinstance(baseline, tuple):
            baseline = self._bind(baseline, {})
        elif is_bare(baseline):
            return baseline
        elif not isinstance(baseline, Mapping):
            first = wrt if isinstance(wrt, str) else (wrt or [self.inputs[0].name])[0]
            baseline = {first: baseline}
        return entries_of(self._with_pictures(baseline))

    def _first_objective(self, others: Sequence[Any]) -> Objective:
        inputs = self._bind([None, *others], {})
        return self.objective(of=self.outputs[0].name, inputs=inputs)

    def _bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Json:
        """The inputs by name, less those that are None."""
        if len(arguments) == 1 and isinstance(arguments[0], Mapping):
            given = arguments[0]
        elif len(arguments) <= len(self.inputs):
            given = {spec.name: value for spec, value in zip(self.inputs, arguments)}
        else:
            raise TypeError(f"{len(arguments)} inputs were given to {self!r}")
        return self._with_pictures({name: value for name, value in merged(given, keywords).items()
                                    if value is not None})

    def _with_pictures(self, inputs: Mapping[str, Any]) -> Json:
        """A file is enough only if the model says how its pictures are scaled."""
        return {name: Picture(value) if is_picture_file(value) and "picture" in self.graph
                else value for name, value in inputs.items()}

    def _run(self, nodes: Nodes, inputs: Mapping[str, Any], fields: Json) -> Json:
        request = request_of(nodes, inputs, {**fields, "encoding": "b64"}, self._declared)
        return self._connection.call("POST", f"/v1/{self._path}:run", request)

    def _evaluate(self, function: Function, inputs: Mapping[str, Any]) -> list[Tensor]:
        entries = entries_of(inputs)
        if not function.nodes and self._suits_binary(entries):
            try:
                return self._infer(entries)
            except Error as error:
                # Refusals of /v2 have no code and no path. Those of :run have.
                if not 400 <= (error.status or 0) < 500:
                    raise
        outputs = self._run(function.nodes, entries, {"outputs": function.outputs})["outputs"]
        return [outputs[name] for name in function.outputs]

    def _suits_binary(self, entries: Json) -> bool:
        """/v2 takes just the declared inputs, has no complex numbers, and reads [1] as a scalar."""
        return (len(entries) == len(self.inputs)
                and all(spec.dtype in wire.DATATYPES for spec in self.outputs)
                and all(isinstance(entry := entries.get(spec.name), Tensor)
                        and entry.dtype in wire.DATATYPES and spec.shape != ()
                        for spec in self.inputs))

    def _infer(self, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        parts = wire.write_binary(inputs)
        reply = self._connection.send("POST", f"/v2/{self._path}/infer", parts, {
            "Content-Type": "application/octet-stream", wire.HEADER_LENGTH: str(len(parts[0]))})
        # If all outputs are empty, the reply is its header alone.
        header_length = int(reply.headers.get(wire.HEADER_LENGTH, len(reply.data)))
        return wire.read_binary(reply.data, header_length)


def entries_of(inputs: Mapping[str, Any]) -> Json:
    return {name: input_of(name, value) for name, value in inputs.items()}


def is_text(value: Any) -> bool:
    return isinstance(value, (str, list)) and np.asarray(value).dtype.kind == "U"
