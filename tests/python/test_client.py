"""Arrays, requests and errors, against the real server."""

import pickle
import subprocess
import sys
import unittest
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_equal

import gradserve
from gradserve.tensors import NAMES, Array
from tests.python.support import server


def odd_arrays(dtype: str) -> Iterator[Array]:
    """Random bits, in each layout that NumPy has."""
    size = np.dtype(dtype).itemsize
    bits = np.random.default_rng(0).integers(2 if dtype == "bool" else 256, size=12_000 * size)
    large = np.nan_to_num(bits.astype(np.uint8).view(dtype), posinf=np.inf).reshape(-1, 4)
    x = large[:3]
    yield from [large, x, x.T, x[::-1, ::2], x[:0], np.broadcast_to(x[0], (2, 4)),
                x.astype(x.dtype.newbyteorder(">")), x.astype(x.dtype.newbyteorder(">")).T]


class Arrays(unittest.TestCase):
    def assert_same(self, got: Any, sent: Any, dtype: str) -> None:
        self.assertEqual((got.dtype, got.shape), (np.dtype(dtype), np.shape(sent)))
        self.assertTrue(got.flags.writeable and got.flags.aligned)
        assert_equal(got, sent)

    def test_through_a_graph(self) -> None:
        for dtype in NAMES.values():
            for x in *odd_arrays(dtype), np.ones((), dtype)[()]:
                with self.subTest(dtype=dtype, shape=x.shape, strides=x.strides):
                    self.assert_same(server().run(x=x, outputs="x")["x"], x,
                                     "int32" if dtype == "uint8" else dtype)

    def test_through_a_model(self) -> None:
        for dtype in NAMES.values():
            model = server().put("same", "y = +x", x=gradserve.Spec([-1, -1], dtype))
            for x in odd_arrays(dtype):
                with self.subTest(dtype=dtype, shape=x.shape, strides=x.strides):
                    self.assert_same(model(x), x, dtype)

    def test_dtypes_that_one_side_lacks(self) -> None:
        self.assert_same(server().run(x=1 + 2j, outputs="x")["x"], 1 + 2j, "complex64")
        model = server().put("half", "y = -x", x=gradserve.Spec([], "bfloat16"))
        self.assert_same(model(np.float32(1.003)), -1, "float32")

    def test_numbers_take_the_width_of_arrays(self) -> None:
        for dtype in np.float32, np.float64:
            y = server().run("y = x * k", x=np.ones(2, dtype), k=[0.1, 1])["y"]
            self.assert_same(y, np.array([0.1, 1], dtype), np.dtype(dtype).name)
        self.assert_same(server().run(x=[np.zeros(2)] * 3, outputs="x")["x"], np.zeros((3, 2)),
                         "float64")
        assert_equal(server().run(x=[np.nan, -np.inf], outputs="x")["x"], [np.nan, -np.inf])

    def test_what_is_no_tensor(self) -> None:
        masked = np.ones(2).view(np.ma.MaskedArray)
        masked.mask = [True, False]
        for value in "text", None, np.array(["a"]), np.zeros(1, "datetime64[s]"), masked:
            with self.assertRaisesRegex(TypeError, r"^odd\b"):
                server().run(odd=value, outputs="odd")


class Requests(unittest.TestCase):
    def test_fields(self) -> None:
        x = np.array([1.0, 2.5])
        result = server().run(["y = x ** 2", "z = sum(y)"], x=x, outputs=["z", "y"],
                              gradients={"of": "y", "wrt": "x", "dy": np.array([1, 10])},
                              timeout_ms=60_000, profile=True)
        self.assertEqual(list(result), ["z", "y"])
        assert_equal((result["y"], result.gradients), (x ** 2, {"x": 2 * x * [1, 10]}))
        self.assertIn("kernels", result.profile or {})

    def test_iterate(self) -> None:
        result = server().run("next = 2 * x", x=1, default_float="float64",
                              iterate={"steps": np.int64(3), "carry": {"x": "next"}, "trace": "x"})
        assert_equal((result["next"], result.trace, result.steps), (8, {"x": [1, 2, 4]}, 3))
        self.assertEqual(result["next"].dtype, np.float64)

    def test_dry_run(self) -> None:
        result = server().run("y = sum(x, axis=0)", x=np.ones((2, 3), np.float32), dryRun=True)
        self.assertEqual(result, {"y": gradserve.Spec((3,), "float32", "y")})
        self.assertIn("flops", result.plan or {})

    def test_names_of_any_kind(self) -> None:
        names = ["outputs", "a/b:0", "b64", '],"b64":"', "é\\", "self"]
        inputs = {name: np.full(2, number) for number, name in enumerate(names)}
        assert_equal(dict(server().run(inputs=inputs, outputs=names)), inputs)
        assert_allclose(server().run("y = `a.b` + c", {"a.b": 1}, c=2)["y"], 3)
        with self.assertRaisesRegex(TypeError, "x is given twice"):
            server().run("y = x", {"x": 1}, x=2)

    def test_errors(self) -> None:
        with self.assertRaises(gradserve.Error) as raised:
            server().run([{"name": "y", "op": "Sigmod", "inputs": ["x"]}], x=1)
        for error in raised.exception, pickle.loads(pickle.dumps(raised.exception)):
            self.assertEqual((error.status, error.code, error.path, error.column),
                             (400, "unknown_op", "/nodes/0/op", None))
            self.assertTrue(error.request_id)
            self.assertRegex(str(error), r"Sigmoid.*unknown_op, HTTP 400, at /nodes/0/op")

    def test_an_error_points_into_its_formula(self) -> None:
        with self.assertRaises(gradserve.Error) as raised:
            server().run(["h = x", "y = h + nothing"], x=1)
        error = raised.exception
        self.assertEqual((error.code, error.path, error.column), ("unknown_name", "/nodes/1", 9))
        self.assertEqual(str(error).splitlines()[1:], ["    y = h + nothing", "            ^"])

    def test_pytorch_is_not_imported(self) -> None:
        subprocess.run([sys.executable, "-c", "import gradserve, sys\n"
                        "assert not {'torch', 'onnx', 'scipy', 'PIL'} & sys.modules.keys()"],
                       check=True)
