"""Storing PyTorch's modules, and the files of its exporter."""

import copy
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.testing import assert_close
from transformers import DistilBertConfig, DistilBertForSequenceClassification

from tests.python.support import server


class Nested(nn.Module):  # type: ignore[misc]
    def forward(self, batch: Any, scale: Any, power: int = 1) -> Any:
        return {"sum": (batch["a"] + batch["b"]) ** power * scale, "scale": scale, "none": None}


class Export(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def test_the_module_is_left_as_it_was(self) -> None:
        module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
        module[3].eval().weight.requires_grad_(False)
        before = copy.deepcopy(module)
        model = server().put("net", module, torch.rand(1, 3), labels=["no", "yes"])
        self.assertEqual([part.training for part in module.modules()], [True] * 4 + [False])
        self.assertEqual([x.requires_grad for x in module.parameters()],
                         [x.requires_grad for x in before.parameters()])
        assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)
        self.assertEqual(repr(model), "<gradserve.Model net(input: float32[-1, 3]) "
                                      "-> output: float32[-1, 2]>")
        self.assertEqual(model.labels, ["no", "yes"])
        assert_close(model.run(outputs="3.weight")["3.weight"], module[3].weight.numpy())
        for batch in 1, 2, 7:
            assert_close(model(x := torch.rand(batch, 3)), before.eval()(x))

    def test_hugging_face(self) -> None:
        module = DistilBertForSequenceClassification(DistilBertConfig(
            vocab_size=20, dim=8, n_layers=1, n_heads=2, hidden_dim=8, initializer_range=0.5,
            id2label={0: "bad", 1: "good"})).eval()
        example = {"attention_mask": torch.ones(1, 4).long(), "input_ids": torch.arange(4)[None]}
        model = server().put("text", module, example, free=[0, 1])
        self.assertEqual([(spec.name, spec.shape) for spec in model.inputs + model.outputs],
                         [("input_ids", (-1, -1)), ("attention_mask", (-1, -1)),
                          ("logits", (-1, 2))])
        self.assertEqual(model.labels, ["bad", "good"])
        for batch, length in (1, 1), (3, 9):
            ids, mask = torch.randint(20, (batch, length)), torch.ones(batch, length).long()
            mask[0, 5:] = 0
            assert_close(model(ids, mask), module(ids, mask).logits)

    def test_nested_arguments_and_constants(self) -> None:
        x, scale = np.ones((2, 3)), np.ones(3)
        model = server().put("nested", Nested(), {"a": x, "b": x}, scale=scale, power=2)
        self.assertEqual([(spec.name, spec.shape) for spec in model.inputs + model.outputs],
                         [("batch_a", (-1, 3)), ("batch_b", (-1, 3)), ("scale", (3,)),
                          ("sum", (-1, 3)), ("scale_out", (3,))])
        a, b = torch.rand(2, 5, 3).double()
        assert_close(model(a, b, b[0]), ((a + b) ** 2 * b[0], b[0]))

    def test_a_function_of_one_vector(self) -> None:
        matrix = torch.rand(3, 3, dtype=torch.float64)
        model = server().put("form", lambda x: 0.1 * (x @ matrix @ x), matrix[0])
        value, slope = model.value_and_grad(x := np.arange(3.0))
        np.testing.assert_allclose(slope, 0.1 * (matrix + matrix.T).numpy() @ x, 1e-14)
        np.testing.assert_allclose(value, slope @ x / 2, 1e-14)

    def test_a_recurrent_layer_of_any_length(self) -> None:
        module = nn.GRU(3, 4, batch_first=True)
        model = server().put("recurrent", module, torch.rand(1, 5, 3), free={"input": [0, -2]})
        assert_close(model(x := torch.rand(3, 7, 3)), module(x))

    def test_outputs_that_are_inputs(self) -> None:
        model = server().put("same", lambda x: (x, x, -x + 1), x := torch.rand(2, 3))
        self.assertEqual([spec.name for spec in model.inputs + model.outputs],
                         ["x", "output_0", "output_1", "output_2"])
        assert_close(model(x), (x, x, 1 - x))
        model = server().put("same", lambda x: {"neg": -x + 1}, x)
        assert_close(model.run(x=x)["neg"], 1 - x.numpy())

    def test_len_keeps_the_batch_free(self) -> None:
        model = server().put("flat", lambda x: x.view(len(x), -1) / len(x), torch.rand(1, 2, 3))
        for batch in 1, 5:
            assert_close(model(x := torch.rand(batch, 2, 3)), x.flatten(1) / batch)

    def test_what_is_lost_is_told(self) -> None:
        with self.assertWarnsRegex(UserWarning, "axis 0 of x, so there is no free batch"):
            model = server().put("fixed", lambda x: -x if len(x) == 3 else x, torch.rand(3, 2))
        self.assertEqual(model.inputs[0].shape, (3, 2))
        with self.assertWarnsRegex(UserWarning, "no free batch"):
            model = server().put("one", lambda x: x.view(1, 2), torch.rand(1, 2))
        self.assertEqual(model.inputs[0].shape, (1, 2))
        with self.assertWarnsRegex(UserWarning, "right only from 2 to 4"):
            server().put("branch", lambda x: -x if x.shape[0] > 4 else x, torch.rand(3, 2))
        with self.assertWarnsRegex(UserWarning, "detach"):
            server().put("detached", lambda x: x * x.exp().detach(), torch.rand(3, 2))
        with self.assertWarnsRegex(UserWarning, "no_grad"):
            server().put("detached", lambda x: x * torch.no_grad()(torch.exp)(x), torch.rand(3, 2))
        with self.assertRaisesRegex(ValueError, "fixes the size of axis 1 of input"):
            server().put("fixed", nn.Linear(2, 2), torch.rand(3, 2), free=[0, 1])

    def test_bad_arguments(self) -> None:
        layer, x = nn.Linear(2, 2), torch.rand(3, 2)
        with self.assertRaisesRegex(TypeError, "needs an example"):
            server().put("bad", layer)
        with self.assertRaisesRegex(ValueError, "the inputs are input"):
            server().put("bad", layer, x, free={"x": [0]})
        with self.assertRaisesRegex(ValueError, "but input has 2"):
            server().put("bad", layer, x, free=[2])

    def test_external_data_in_attributes_and_branches(self) -> None:
        make, values = onnx.helper, np.arange(6, dtype=np.float32).reshape(3, 2)
        y = make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [2])
        branches = {f"{side}_branch": make.make_graph(
            [make.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(row)),
             make.make_node("Add", ["c", "location"], ["y"])], side, [], [y])
            for side, row in zip(["then", "else"], values)}
        graph = make.make_graph(
            [make.make_node("If", ["x"], ["y"], **branches)], "g",
            [make.make_tensor_value_info("x", onnx.TensorProto.BOOL, [])], [y],
            [onnx.numpy_helper.from_array(values[2], "location")])
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 18)]),
                      file := Path(folder, "net.onnx"), save_as_external_data=True,
                      size_threshold=0, convert_attribute=True, location="data")
            self.assertEqual(Path(folder, "data").stat().st_size, values.nbytes)
            model = server().put("branches", file)
        np.testing.assert_equal([model(True), model(np.False_)], values[:2] + values[2])
