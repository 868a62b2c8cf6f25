"""Storing and calling models, and minimising with SciPy."""

import json
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_equal
from scipy.optimize import minimize, rosen, rosen_der, rosen_hess_prod

import gradserve
from gradserve import Spec
from gradserve.onnx_file import delimited, varint
from tests.python.support import BINARY, KEY, server
from tools.serve import serving

ROSENBROCK = "f = sum(100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2)"
WEIGHT = np.array([2, 3], "<f4")


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int) else b"".join(
        delimited(number, [value.encode() if isinstance(value, str) else value]))
        for number, value in fields)


def onnx_model(**reference: str) -> bytes:
    """y = x * w, where w lies in the file, or where the reference says."""
    def vector(name: str) -> bytes:
        shape = message((1, message((1, 2))))
        return message((1, name), (2, message((1, message((1, 1), (2, shape))))))

    pairs = [(13, message((1, key), (2, value))) for key, value in reference.items()]
    data = message(*pairs, (14, 1)) if reference else message((9, WEIGHT.tobytes()))
    graph = message((1, message((1, "x"), (1, "w"), (2, "y"), (4, "Mul"))),
                    (5, message((1, 2), (2, 1), (8, "w")) + data),
                    (11, vector("x")), (12, vector("y")))
    return message((1, 8), (7, graph), (8, message((2, 18))))


class Models(unittest.TestCase):
    def refusal(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        with self.assertRaises(gradserve.Error) as raised:
            call(*arguments, **keywords)
        return raised.exception.status, raised.exception.code, raised.exception.path

    def test_the_life_of_a_model(self) -> None:
        x = np.ones((3, 2))
        server().put("life", "y = x * w", x=Spec([-1, 2]), w=WEIGHT, labels=("a", "b"))
        model = server().model("life", version=1)
        self.assertEqual((model.inputs, model.labels), ((Spec((-1, 2), "float32", "x"),), [*"ab"]))
        assert_equal(model(x), x * WEIGHT)
        self.assertEqual(model(x).dtype, np.float32)
        assert_equal(server().put("copy", base="life", w=-WEIGHT)(x), x * -WEIGHT)
        self.assertLessEqual({"life", "copy"}, {entry["name"] for entry in server().models()})
        server().delete("life")
        for call in lambda: model(x), lambda: server().model("life"):
            self.assertEqual(self.refusal(call), (404, "not_found", ""))

    def test_versions_and_labels(self) -> None:
        x, client = np.ones(2), server()
        client.put("rolled", "y = x + 1", x=Spec([2]))
        client.label("rolled", "stable", 1)
        stable, latest = client.model("rolled", "stable"), client.model("rolled")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "net.onnx").write_bytes(onnx_model())
            canary = client.put("rolled", Path(folder, "net.onnx"), version=2, labels=["a", "b"])
        assert_equal([stable(x), latest(x), canary(x)], [x + 1, WEIGHT, WEIGHT])
        self.assertEqual((canary.labels, stable.labels), (["a", "b"], []))
        client.label("rolled", "stable", 2)
        assert_equal(stable(x), WEIGHT)
        self.assertEqual(self.refusal(client.delete, "rolled", 2)[:2], (409, "conflict"))
        client.delete("rolled", "stable")
        client.delete("rolled", 2)
        assert_equal(latest(x), x + 1)

    def test_the_predicting_key_calls_and_explains_but_reads_no_weight(self) -> None:
        flags = ["--predict-key", "guest", "--predict-explain"]
        with (serving(BINARY, flags, KEY) as url, gradserve.Client(url, KEY) as owner,
              gradserve.Client(url, "guest") as guest):
            owner.put("m", "y = x * w", x=Spec([-1, 2]), w=WEIGHT)
            owner.put("m", "z = -x", x=Spec([-1, 3]), version=2)
            owner.label("m", "stable", 1)
            model, x = guest.model("m", "stable"), np.ones((1, 2))
            assert_equal(model(x), [WEIGHT])
            assert_allclose(model.explain(x).attribution, [[0, 3]], rtol=1e-6)
            self.assertEqual(guest.model("m").outputs[0].name, "z")
            self.assertEqual(self.refusal(model.run, outputs="w")[:2], (403, "forbidden"))
            self.assertEqual(self.refusal(guest.model, "m", "canary")[:2], (404, "not_found"))

    def test_ways_to_give_inputs(self) -> None:
        model = server().put("pair", {"inputs": {"a": {"shape": [2]}, "b.c": Spec([2], np.int8)},
                                      "nodes": ["d = a - `b.c`", "e = -`b.c`"],
                                      "outputs": ["e", "d"]})
        a, b = np.array([1.5, 2]), np.array([1, 2])
        for outputs in model(a, b), model([1.5, 2], (1, 2)), model({"b.c": b}, a=a):
            assert_equal(outputs, (-b, a - b))
            self.assertEqual([y.dtype for y in outputs], [np.int8, np.float32])
        assert_equal(model.run("s = sum(d * d)", {"b.c": b}, a=a, outputs="s")["s"], 0.25)
        self.assertRaisesRegex(TypeError, "3 inputs", model, a, b, b)
        self.assertRaisesRegex(TypeError, "a is given twice", model, a, a=a)
        self.assertEqual(self.refusal(model, a[:1], b), (400, "shape_mismatch", "/inputs/a"))
        self.assertEqual(self.refusal(model, a, b * 200)[::2], (400, "/inputs/b.c"))
        self.assertEqual(self.refusal(model, a)[0], 400)

    def test_large_outputs_of_odd_lengths(self) -> None:
        model = server().put("odd", ["a = x > 5", "b = -x"], x=Spec([-1], np.float64),
                             outputs=["a", "b"])
        for size in 29_000, 29_128, 100_001:  # replies on both sides of 256 KiB
            outputs = model(x := np.arange(float(size)))
            assert_equal(outputs, (x > 5, -x))
            self.assertTrue(all(y.flags.behaved for y in outputs))

    def test_a_scalar_output(self) -> None:
        model = server().put("total", "y = sum(x)", x=Spec([-1]))
        self.assertEqual([model(np.ones(3)).shape, model([1, 1, 1]).shape], [(), ()])

    def test_names_stay_in_their_place(self) -> None:
        for name in "", "..", "a/b", "a:run":
            self.assertRaisesRegex(ValueError, "cannot name", server().delete, name)
        server().put("kept", "y = -x", x=Spec([]))
        for name in "kept?", "kept#", "kep%74", "kept\r\n", "képt":
            self.assertIn(self.refusal(server().delete, name)[0], (400, 404))
        self.assertEqual(server().model("kept")(1), -1)

    def test_onnx_files(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder, file = Path(name), Path(name, "my net=1.onnx")
            (folder / "whole").write_bytes(WEIGHT.tobytes())
            (folder / "part").write_bytes(b"abc" + WEIGHT.tobytes() + b"d")
            part = {"location": "part", "offset": "3", "length": "8"}
            for reference in [dict[str, str](), {"location": "whole"}, part]:
                file.write_bytes(onnx_model(**reference))
                assert_equal(server().put("file", str(file))([1, 10]), [2, 30])

            (folder / "config.json").write_text(json.dumps({"id2label": {"1": "b", "0": "a"}}))
            self.assertEqual(server().put("file", file).labels, ["a", "b"])
            (folder / "labels.txt").write_text("c\r\nd\r\n", "utf-16")
            self.assertEqual(server().put("file", file).labels, ["c", "d"])
            self.assertEqual(server().put("file", file, labels=[]).labels, [])

            for content, complaint in [
                    (onnx_model(location=f"../{folder.name}/whole"), "outside its folder"),
                    (onnx_model(location=f"{folder}/whole"), "outside its folder"),
                    (onnx_model(location="part", offset="5", length="8"), "needs bytes 5 to 13"),
                    (onnx_model(location="whole")[:-9], "not a whole ONNX file")]:
                file.write_bytes(content)
                self.assertRaisesRegex(ValueError, complaint, server().put, "file", file)
            for content in b"", b"text":
                file.write_bytes(content)
                self.assertEqual(self.refusal(server().put, "file", file)[0], 400)
            self.assertRaises(FileNotFoundError, server().put, "file", f"{folder}/none.onnx")


class Objectives(unittest.TestCase):
    def test_against_scipy(self) -> None:
        x, p = np.random.default_rng(0).normal(size=(2, 5))
        shapes = [5], [-1], [-1, 5], [-1, -1]
        models = [server().put(f"rosen{number}", ROSENBROCK, x=Spec(shape, np.float64))
                  for number, shape in enumerate(shapes)]
        parts = server().objective(["x = concat(a, reshape(b, shape=[-1]))", ROSENBROCK],
                                   {"a": [1], "b": [2, 2]})
        assert_equal(parts.split(x)["b"], x[1:].reshape(2, 2))
        self.assertRaisesRegex(ValueError, "4 elements", parts.value_and_grad, x[:4])
        functions: list[Any] = [*models, server().objective(ROSENBROCK, "x"), parts]
        for f in functions:
            value, slope = f.value_and_grad(x)
            self.assertIs(type(value), float)
            assert_allclose(value, rosen(x), 1e-13)
            assert_allclose(slope, rosen_der(x), 1e-13)
            assert_allclose(f.hessp(x, p), rosen_hess_prod(x, p), 1e-13)
            assert_allclose(f.hessp([0] * 5, np.ones(5, np.int8)), [2, 202, 202, 202, 200])

    def test_minimize(self) -> None:
        model = server().put("distance", "y = sum((x - goal) ** 2)", x=Spec([-1, 2]),
                             goal=Spec([2]))
        for method in "Newton-CG", "trust-ncg", "trust-constr":
            fit = minimize(model.value_and_grad, [0, 0], (WEIGHT,), method, True, hessp=model.hessp)
            assert_allclose(fit.x, WEIGHT, 1e-5)

    def test_fitting_a_weight(self) -> None:
        model = server().put("scaled", "y = x * w", x=Spec([-1, 2]), w=WEIGHT)
        x = np.ones((3, 2), np.float32)
        loss = model.objective("loss = sum((y - 4) ** 2)", wrt="w", of="loss", x=x)
        assert_equal(loss.value_and_grad([5.0, 2.0]), (15, [6, -12]))
        assert_equal(loss.hessp([5.0, 2.0], [1, 0.5]), [6, 3])
        self.assertRaisesRegex(ValueError, r"y has shape \(3, 2\)", model.value_and_grad, x)
