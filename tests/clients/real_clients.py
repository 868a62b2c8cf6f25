"""Usage: real_clients.py URL

Each protocol's own client gets NumPy's answers: a float64 model to 15 digits, an int64 one exactly,
and a picture.
"""

import asyncio
import base64
import importlib
import io
import json
import sys
import urllib.request
from typing import Any

# Imported by name, so that the type checker does not need them installed.
np = importlib.import_module("numpy")
kserve = importlib.import_module("kserve")
triton = importlib.import_module("tritonclient.http")
umbridge = importlib.import_module("umbridge")
pillow = importlib.import_module("PIL.Image")

RANDOM = np.random.default_rng(0)
W, X, V = RANDOM.uniform(0.1, 1, (3, 2)), RANDOM.uniform(0.1, 1, (1, 3)), RANDOM.uniform(0.1, 1, 3)
SENS = RANDOM.uniform(0.1, 1, 2)
Y = np.exp(X @ W)
KEYS, MULTIPLIER = np.array([[3, -2**62 - 1]]), 6364136223846793005
PIXELS = RANDOM.integers(0, 256, (4, 5, 3), dtype=np.uint8)

MODELS = {
    "growth": {"defaultFloat": "float64", "inputs": {"x": {"shape": [-1, 3]}, "w": W.tolist()},
               "nodes": [{"name": "h", "op": "MatMul", "inputs": ["x", "w"]},
                         {"name": "y", "op": "Exp", "inputs": ["h"]}]},
    "hash": {"inputs": {"x": {"dtype": "int64", "shape": [-1, 2]}},
             "nodes": [{"name": "y", "op": "Mul", "inputs": ["x", MULTIPLIER]}]},
    "half": {"inputs": {"x": {"dtype": "float16", "shape": [-1, 3]}},
             "nodes": [{"name": "y", "op": "Square", "inputs": ["x"]}]},
    "photo": {"inputs": {"x": {"shape": [-1, 4, 5, 3]}},
              "nodes": [{"name": "y", "op": "Sum", "inputs": ["x"], "attrs": {"axis": [1, 2]}}]},
}


def expect(label: str, got: Any, wanted: Any) -> None:
    got = np.asarray(got)
    assert got.dtype == wanted.dtype, f"{label}: {got.dtype}, not {wanted.dtype}"
    if wanted.dtype == np.float64:
        np.testing.assert_allclose(got, wanted, rtol=5e-15, atol=0, err_msg=label)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=label)
    print("ok", label)


def png() -> bytes:
    file = io.BytesIO()
    pillow.fromarray(PIXELS).save(file, "PNG")
    return file.getvalue()


def calls(binary: bool) -> list[tuple[str, str, Any, Any]]:
    """The model, the datatype, the input and the output."""
    picture = png() if binary else base64.b64encode(png())
    sums = PIXELS.sum(axis=(0, 1), dtype=np.float32)[None]
    rows = [("growth", "FP64", X, Y), ("hash", "INT64", KEYS, KEYS * MULTIPLIER),
            ("photo", "BYTES", np.array([picture], dtype=object), sums)]
    halves = X.astype(np.float16)  # which neither client puts in JSON
    return rows + [("half", "FP16", halves, halves * halves)] * binary


def with_triton(url: str, binary: bool) -> None:
    client = triton.InferenceServerClient(url.removeprefix("http://"))
    for model, datatype, x, y in calls(binary):
        given = triton.InferInput("x", list(x.shape), datatype)
        given.set_data_from_numpy(x, binary_data=binary)
        wanted = triton.InferRequestedOutput("y", binary_data=binary)
        expect(f"tritonclient {model} binary={binary}",
               client.infer(model, [given], outputs=[wanted]).as_numpy("y"), y)


async def with_kserve(url: str, binary: bool) -> None:
    client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
    for model, datatype, x, y in calls(binary):
        given = kserve.InferInput("x", list(x.shape), datatype)
        given.set_data_from_numpy(x, binary_data=binary)
        request = kserve.InferRequest(model, [given], parameters={"binary_data_output": binary})
        reply = await client.infer(url, request, model_name=model)
        expect(f"kserve v2 {model} binary={binary}", reply.outputs[0].as_numpy(), y)
    await client.close()


async def with_kserve_v1(url: str) -> None:
    client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v1"))
    reply = await client.infer(url, {"instances": X.tolist()}, model_name="growth")
    expect("kserve v1 growth", reply["predictions"], Y)
    await client.close()


def with_umbridge(url: str) -> None:
    model, x, jacobian = umbridge.HTTPModel(url, "growth"), X.tolist(), (W * Y).T
    expect("umbridge Evaluate", model(x), Y)
    expect("umbridge Gradient", model.gradient(0, 0, x, SENS.tolist()), SENS @ jacobian)
    expect("umbridge ApplyJacobian", model.apply_jacobian(0, 0, x, V.tolist()), jacobian @ V)
    expect("umbridge ApplyHessian", model.apply_hessian(0, 0, 0, x, SENS.tolist(), V.tolist()),
           W @ (SENS * (jacobian @ V)))


def main(url: str) -> None:
    for name, body in MODELS.items():
        request = urllib.request.Request(f"{url}/v1/models/{name}", json.dumps(body).encode(),
                                         method="PUT")
        urllib.request.urlopen(request).close()
    for binary in (False, True):
        with_triton(url, binary)
        asyncio.run(with_kserve(url, binary))
    asyncio.run(with_kserve_v1(url))
    with_umbridge(url)


if __name__ == "__main__":
    main(sys.argv[1])
