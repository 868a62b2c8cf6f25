"""A server: running graphs on it, and storing, finding and removing its models."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import onnx_file, wire
from .connection import Connection
from .model import Model, Version, describe, model_path
from .objective import Objective, Wrt
from .request import RUN_FIELDS, Nodes, Result, merged, request_of, split
from .tensors import Json

DEFAULT_URL = "http://127.0.0.1:8080"
PUT_FIELDS = {"inputs", "nodes", "outputs", "base", "labels", "defaultFloat"}


class Client:
    """Keeps its connections alive. Threads may share one, and so may forked processes.

    `url` and `api_key` default to GRADSERVE_URL and GRADSERVE_API_KEY. `timeout` bounds each wait
    for the network, and `retry_for` the time in which a 503 is tried again, both in seconds.
    `ca_file` has the certificates to trust in place of the system's.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *,
                 timeout: float | None = 600, retry_for: float = 60,
                 ca_file: str | os.PathLike[str] | None = None) -> None:
        url = url or os.environ.get("GRADSERVE_URL") or DEFAULT_URL
        self._connection = Connection(url.strip(), api_key, timeout, retry_for,
                                      None if ca_file is None else os.fspath(ca_file))

    @property
    def url(self) -> str:
        return self._connection.url

    def __repr__(self) -> str:
        return f"gradserve.Client({self.url!r})"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A later request opens a new one."""
        self._connection.close()

    def run(self, nodes: Nodes = (), inputs: Mapping[str, Any] | None = None,
            **keywords: Any) -> Result:
        """Run formulas or nodes, and return their outputs by name.

        The keywords outputs, gradients, iterate, default_float, dry_run, profile and timeout_ms
        are the request's fields. Any other is an input. `inputs` takes inputs of any name.
        """
        fields, arrays = split(keywords, RUN_FIELDS)
        request = request_of(nodes, merged(inputs or {}, arrays), {**fields, "encoding": "b64"})
        return Result(self._connection.call("POST", "/v1/run", request))

    def objective(self, nodes: Nodes, wrt: Wrt, of: str | None = None,
                  **keywords: Any) -> Objective:
        """The scalar `of`, by default the last node, as a function of the input `wrt`.

        `wrt` may also map several names to their shapes. The keywords are those of run().
        """
        return Objective(self.run, nodes, of, wrt, keywords, {})

    def models(self) -> list[Json]:
        """An entry for each version of each model, with its name, state, inputs and outputs."""
        return list(self._connection.call("GET", "/v1/models")["models"])

    def model(self, name: str, version: Version = None) -> Model:
        """`version` is a number or a label. Without one, each request goes to the highest."""
        return Model(self._connection, describe(self._connection, name, version), version)

    def label(self, name: str, label: str, version: int) -> None:
        """Point a label, such as "stable", at a version."""
        self._connection.call("PUT", f"/v1/{model_path(name, label)}", {"version": int(version)})

    def delete(self, name: str, version: Version = None) -> None:
        """Remove a model, or only one of its versions or labels."""
        self._connection.call("DELETE", f"/v1/{model_path(name, version)}")

    def put(self, name: str, source: Any = (), *example: Any, version: int | None = None,
            labels: Sequence[str] | None = None, **keywords: Any) -> Model:
        """Store a model or a version of one, in place of any that was. `source` is one of:

        - A torch.nn.Module, followed by an example of its arguments. The keyword `free` lists the
          axes that may have any size, for all inputs or in a mapping for each; by default, the
          batch axis.
        - The path of an .onnx file.
        - Formulas or nodes. The keywords inputs, outputs, base and default_float are the fields of
          the PUT. Any other is an input if it is a Spec, and otherwise a weight.
        """
        if isinstance(source, os.PathLike) or (isinstance(source, str) and (
                "=" not in source or source.lower().endswith(".onnx"))):
            if example or keywords:
                raise TypeError("an ONNX file takes no example, and no keyword but version and "
                                "labels")
            file = Path(source).expanduser()
            return self._upload(name, version, file,
                                onnx_file.labels_beside(file) if labels is None else labels)
        if callable(source):
            from .pytorch import export
            with tempfile.TemporaryDirectory(prefix="gradserve-") as folder:
                file = Path(folder, "model.onnx")
                export.save(source, example, keywords, file)
                return self._upload(name, version, file,
                                    export.labels_of(source) if labels is None else labels)
        if example:
            raise TypeError("only a module takes an example")
        whole = source if isinstance(source, Mapping) and "op" not in source else {"nodes": source}
        fields, arrays = split(merged({key: value for key, value in whole.items() if value},
                                      keywords), PUT_FIELDS)
        if labels is not None:
            fields["labels"] = list(labels)
        nodes, inputs = fields.pop("nodes", ()), merged(fields.pop("inputs", {}), arrays)
        request = request_of(nodes, inputs, fields)
        entry = self._connection.call("PUT", f"/v1/{model_path(name, version)}", request)
        return Model(self._connection, entry, version)

    def _upload(self, name: str, version: int | None, file: Path, labels: Sequence[str]) -> Model:
        reply = self._connection.send("PUT", f"/v1/{model_path(name, version)}/model.onnx",
                                      onnx_file.with_data_inside(file),
                                      {"Content-Type": "application/octet-stream"})
        entry = wire.read(reply.data)
        # An upload is the file alone, so the labels go to a copy that takes its place.
        if len(labels):
            return self.put(name, version=version, base=f"{name}/versions/{entry['version']}",
                            labels=labels)
        return Model(self._connection, entry, version)
