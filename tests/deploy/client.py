"""What every deployment must answer, asked with curl as the README does."""

import json
import re
import shlex
import unittest
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.deploy.commands import ROOT, output_of, wait_until
from tests.soak.onnx_models import TextModel
from tests.soak.traffic import expect as expect_numbers

README_URL = "http://127.0.0.1:8080"
ONNX_MODEL, TOKENS = TextModel(0), [7, 4095, 300, 7, 2048]


def readme_exchange() -> tuple[str, Any]:
    """Return the body of the README's first curl command that has its reply, and that reply."""
    found = re.search(r"^(curl [^`]*)^```\s*^```json reply\n(.*?)^```",
                      (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    assert found, "the README quotes no request"
    words = shlex.split(found[1])
    assert f"{README_URL}/v1/run" in words, words
    return words[words.index("-d") + 1], json.loads(found[2])


def rounded(value: Any) -> Any:
    """Devices round differently."""
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 4))


def add_broken_model(models: Path) -> None:
    models.mkdir(exist_ok=True)
    (models / "broken.onnx").write_bytes(ONNX_MODEL.file()[:1000])
    (models / "broken.onnx").chmod(0o644)


@dataclass(frozen=True)
class Client:
    test: unittest.TestCase
    inside: Sequence[str] = ()  # the words that make curl run in a container
    key: str = ""
    url: str = README_URL
    flags: Sequence[str] = ()

    def ask(self, path: str, body: str | bytes = "", method: str = "") -> tuple[int, str]:
        words = [*self.flags, self.url + path, "--write-out", "%{http_code}"]
        words += ["--header", f"Authorization: Bearer {self.key}"] if self.key else []
        words += ["--request", method] if method else []
        words += ["--data-binary", "@-"] if body else []
        reply = output_of(*self.inside, "curl", "-sS", "--noproxy", "*", "--max-time", 120, *words,
                          given=body.encode() if isinstance(body, str) else body)
        return int(reply[-3:]), reply[:-3]

    def expect(self, status: int, path: str, body: str | bytes = "", method: str = "") -> Any:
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

    def store_onnx(self) -> None:
        self.expect(201, "/v1/models/text/model.onnx", ONNX_MODEL.file(), "PUT")

    def check_onnx_prediction(self) -> None:
        reply = self.expect(200, "/v2/models/text/infer", json.dumps({
            "inputs": [{"name": "tokens", "datatype": "INT64", "shape": [1, len(TOKENS)],
                        "data": TOKENS}], "outputs": [{"name": "logits"}]}))
        expect_numbers(reply["outputs"][0]["data"], ONNX_MODEL.logits(TOKENS))

    def check_onnx(self) -> None:
        """Its scores, and the integrated gradients of the best one, are those found in Python."""
        self.check_onnx_prediction()
        logits = ONNX_MODEL.logits(TOKENS)
        best = logits.index(max(logits))
        reply = self.expect(200, "/v1/models/text:explain",
                            json.dumps({"inputs": {"tokens": [TOKENS]}}))
        self.test.assertEqual(reply["target"], [best])
        expect_numbers([len(TOKENS) * a for a in reply["attributions"]["tokens"]["data"]],
                       ONNX_MODEL.gains(TOKENS, best))

    def wait_for_failed_model(self) -> None:
        wait_until("a model has failed", lambda: '"failed"' in self.ask("/v1/models")[1])

    def check_device(self, device: str) -> None:
        """Neither device may quietly stand in for the other."""
        name = self.expect(200, "/v1/devices")["devices"][0]["name"]
        self.test.assertEqual("llvmpipe" in name, device == "gl", name)
