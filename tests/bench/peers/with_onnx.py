"""The jobs in ONNX Runtime, which has no gradients. Each function builds a graph from "x"."""

from functools import partial
from importlib import import_module
from pathlib import Path

from tests.bench.peers.codec import Array, Program, np
from tests.bench.peers.network import Step, read_steps, run_steps
from tests.bench.published import MODELS
from tests.bench.tensors import Json

onnx = import_module("onnx")
onnxruntime = import_module("onnxruntime")


class Builder:
    def __init__(self) -> None:
        self.nodes: list[object] = []
        self.constants: list[object] = []

    def operand(self, value: Array) -> str:
        if isinstance(value, str):
            return value
        name = f"c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name

    def op(self, kind: str, *inputs: Array, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(
            onnx.helper.make_node(kind, list(map(self.operand, inputs)), [name], **attributes))
        return name

    def model(self, shape: list[int], output: str) -> bytes:
        helper, real = onnx.helper, onnx.TensorProto.FLOAT
        graph = helper.make_graph(
            self.nodes, "job", [helper.make_tensor_value_info("x", real, shape)],
            [helper.make_tensor_value_info(output, real, None)], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def apply(g: Builder, step: Step, *inputs: str) -> str:
    if step.kind == "conv":
        before, after = step.padding
        x = g.op("Conv", *inputs, step.kernel.transpose(3, 2, 0, 1), step.bias, group=step.groups,
                 strides=[step.stride] * 2, pads=[before, before, after, after])
    elif step.kind == "dense":
        x = g.op("Gemm", *inputs, step.kernel, step.bias)
    elif step.kind == "add":
        x = g.op("Add", *inputs)
    else:
        x = g.op("Flatten", g.op("GlobalAveragePool", *inputs))
    if step.activation == "relu6":
        return g.op("Clip", x, 0, 6)
    return x if step.activation == "linear" else g.op(step.activation.title(), x)


def forward(spec: Json) -> bytes:
    g = Builder()
    image = g.op("Transpose", "x", perm=[0, 3, 1, 2])
    return g.model([spec.get("batch", 1), 224, 224, 3],
                   run_steps(read_steps(spec), image, partial(apply, g)))


def products(spec: Json) -> bytes:
    g, size = Builder(), spec["size"]
    first, second = np.random.default_rng(0).random((2, size, size))
    a, b = g.op("Mul", first, "x"), g.operand(second * 2 / size)
    for _ in range(spec["count"]):
        a = g.op("MatMul", a, b)
    return g.model([1], g.op("ReduceMean", a, keepdims=0))


def published(spec: Json) -> bytes:
    path, model = Path(spec["folder"], "model.onnx"), MODELS[spec["name"]]
    if not spec["compiled"]:
        return path.read_bytes()
    optimised = import_module("onnxruntime.transformers.optimizer").optimize_model(
        str(path), "bert" if model.lengths else "vit", opt_level=0)
    return bytes(optimised.model.SerializeToString())


def build(spec: Json) -> Program:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = spec["threads"]
    runtime = onnxruntime.InferenceSession(globals()[spec["program"]](spec), options,
                                           providers=["CPUExecutionProvider"])
    names = [given.name for given in runtime.get_inputs()]
    return lambda *inputs: list(runtime.run(None, dict(zip(names, inputs))))
