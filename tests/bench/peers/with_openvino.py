"""Published models in OpenVINO, which has no gradients."""

from importlib import import_module

from tests.bench.peers.codec import Program
from tests.bench.published import MODELS
from tests.bench.tensors import Json

openvino = import_module("openvino")


def build(spec: Json) -> Program:
    """It would compute in bfloat16 where the processor can. A fixed shape makes it faster."""
    core, published = openvino.Core(), MODELS[spec["name"]]
    model = core.read_model(spec["folder"] + "/model.onnx")
    if len(set(published.lengths)) <= 1:
        sizes = published.lengths[:1] or (3, 224, 224)
        model.reshape(dict.fromkeys(published.inputs, [1, *sizes]))
    request = core.compile_model(model, "CPU", {
        "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": spec["threads"]}).create_infer_request()
    return lambda *inputs: [request.infer(inputs, share_inputs=True, share_outputs=True)[0]]
