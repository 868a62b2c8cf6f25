"""What every deployment must answer, asked with curl as the README does."""

import json
import re
import shlex
import unittest
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tests.deploy.commands import ROOT, output_of

README_URL = "http://127.0.0.1:8080"


def readme_exchange() -> tuple[str, Any]:
    """Return the body of the README's first curl command, and the reply that follows it."""
    found = re.search(r"^(curl .*?)^```\s*^```json reply\n(.*?)^```",
                      (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    assert found, "the README quotes no request"
    words = shlex.split(found[1])
    assert f"{README_URL}/v1/run" in words, words
    return words[words.index("-d") + 1], json.loads(found[2])


def rounded(value: Any) -> Any:
    """Devices round differently."""
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 4))


@dataclass(frozen=True)
class Client:
    test: unittest.TestCase
    inside: Sequence[str] = ()  # the words that make curl run in a container
    key: str = ""
    url: str = README_URL
    flags: Sequence[str] = ()

    def ask(self, path: str, body: str = "", method: str = "") -> tuple[int, str]:
        words = [*self.flags, self.url + path, "--write-out", "%{http_code}"]
        words += ["--header", f"Authorization: Bearer {self.key}"] if self.key else []
        words += ["--request", method] if method else []
        words += ["-d", body] if body else []
        reply = output_of(*self.inside, "curl", "-sS", "--noproxy", "*", "--max-time", 120, *words)
        return int(reply[-3:]), reply[:-3]

    def expect(self, status: int, path: str, body: str = "", method: str = "") -> Any:
        got, reply = self.ask(path, body, method)
        self.test.assertEqual(got, status, reply)
        return json.loads(reply)

    def check_readme(self) -> None:
        body, reply = readme_exchange()
        self.test.assertEqual(rounded(self.expect(200, "/v1/run", body)), rounded(reply))

    def store_model(self, weight: int = 3, status: int = 201) -> None:
        """The model is y = weight * x."""
        model = {"inputs": {"x": {"dtype": "float32", "shape": [-1]}, "w": weight},
                 "nodes": [{"name": "y", "op": "Multiply", "inputs": ["w", "x"]}]}
        self.expect(status, "/v1/models/scale", json.dumps(model), "PUT")

    def model_weight(self) -> float:
        """Run the stored model, whose values and gradient must agree on its weight."""
        request = {"inputs": {"x": [1, 2]}, "gradients": {"of": "y", "wrt": ["x"]}}
        reply = self.expect(200, "/v1/models/scale:run", json.dumps(request))
        weight: float = reply["outputs"]["y"]["data"][0]
        self.test.assertEqual(reply["outputs"]["y"]["data"], [weight, 2 * weight])
        self.test.assertEqual(reply["gradients"]["x"]["data"], [weight, weight])
        return weight

    def check_device(self, device: str) -> None:
        """Neither device may quietly stand in for the other."""
        name = self.expect(200, "/v1/devices")["devices"][0]["name"]
        self.test.assertEqual("llvmpipe" in name, device == "gl", name)
