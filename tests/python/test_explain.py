"""explain(), and what a notebook shows of its result. The models are linear, so each attribution
is the weight times the input's distance from the baseline."""

import base64
import re
import struct
import tempfile
import unittest
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import gradserve
from gradserve import Spec
from tests.manual.tour import PIXEL
from tests.python.support import server

WEIGHTS = np.array([[1, -2], [3, 4]], np.float32)


class Explanations(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_a_table(self) -> None:
        model = server().put("table", ["logits = a @ w + target", "p = softmax(logits)"],
                             a=Spec([-1, 2]), target=Spec([-1, 2]), w=WEIGHTS, labels=["no", "yes"])
        a, b = np.array([[1.0, 0], [1, 5]]), np.zeros((2, 2))
        top = model.explain(a, b)
        self.assertEqual((top.target, top.label, top.score, top.of, list(top.attributions)),
                         ([0, 1], ["no", "yes"], [1, 18], "logits", ["a", "target"]))
        assert_allclose(top.attribution, a * WEIGHTS.T, atol=1e-5)
        self.assertLess(max(top.gap or [1]), 1e-5)
        self.assertEqual((top._repr_png_(), top._repr_html_()), (None, None))
        self.assertRegex(repr(top), r"integrated_gradients of \['no', 'yes'\]: a\[2, 2\]")
        for target in 1, "yes", np.int64(1), np.ones(2, int):
            for baseline in 2, np.full((2, 2), 2), (2,), {"a": [[2, 2]] * 2}:
                found = model.explain({"target": b}, a=a, target=target, baseline=baseline,
                                      wrt="a", steps=3, timeout_ms=60_000)
                assert_allclose(found.attribution, (a - 2) * WEIGHTS[:, 1], 1e-5)
        with self.assertRaisesRegex(gradserve.Error, 'did you mean "method"'):
            model.explain(a, b, methd="saliency")
        for name in "a.png", "a.html", "a.jpg":
            self.assertRaises(ValueError, top.save, self.folder / name)

    def test_a_picture(self) -> None:
        model = server().put("picture", "y = sum(x, axis=[1, 2])", x=Spec([-1, 8, 12, 3]))
        (file := self.folder / "in.png").write_bytes(base64.b64decode(PIXEL))
        found = model.explain(gradserve.Picture(file, range=[0.2, 1], size=None), target=2)
        assert_allclose(found.attribution, np.broadcast_to([0, 0, 0.2], (1, 8, 12, 3)), 1e-5)
        found.save(out := self.folder / "out.PNG")
        self.assertEqual(out.read_bytes(), found._repr_png_())
        batch = np.random.default_rng(0).random((2, 8, 12, 3))
        first, second = model.explain(batch).heatmaps
        self.assertNotEqual(first, second)
        self.assertEqual(struct.unpack(">II", second[16:24]), (12, 8))
        self.assertEqual(model.explain(batch, heatmap=False).heatmaps, [])
        self.assertRaisesRegex(TypeError, "how to scale it", model.explain, file)

    def test_tokens(self) -> None:
        model = server().put("words", "y = sum(gather(table, ids) * attention_mask[..., None], 1)",
                             ids=Spec([-1, -1], "int64"), attention_mask=Spec([-1, -1], "int64"),
                             table=[[0, 0], [4, 0], [-2, 0]], labels=["<b>", "b"])
        ids, mask = np.array([[1, 2, 0]]), [[1, 1, 0]]
        self.assertEqual(model.explain(ids, mask).tokens, [["1", "2", "0"]])
        found = model.explain(ids, mask, tokens=["<script>", "é&", "[PAD]"])
        page = found._repr_html_() or ""
        self.assertIn("<b>&lt;b&gt;</b>", page)
        self.assertEqual(re.findall(r'title="(.*?)".*?rgba\((.*?)\)">(.*?)</span>', page),
                         [("4", "230,97,1,0.70", "&lt;script&gt;"),
                          ("-2", "33,113,181,0.35", "é&amp;")])
        found.save(file := self.folder / "out.html")
        self.assertIn(page, file.read_text("utf-8"))
        with self.assertRaisesRegex(ValueError, "do not fit"):
            model.explain(ids, mask, tokens=[*"abcd"])
