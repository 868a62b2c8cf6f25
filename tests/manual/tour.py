"""Traffic for validate.mjs beyond the manual's: a request to every route, and the edges of what a
request may be, where the schemas must side with the server."""

import base64
import json
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from tests.manual.recorder import MALFORMED

Json = dict[str, Any]

PIXEL = ("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5Er"
         "kJggg==")
ZEROS = base64.b64encode(bytes(8)).decode()
ONNX_FILE = Path(__file__).parents[1] / "fuzz/corpus/onnx_model/convolution"

MODEL: Json = {"inputs": {"x": {"dtype": "float32", "shape": [-1, 2]}, "w": [2, 3]},
               "nodes": [{"name": "y", "op": "Mul", "inputs": ["x", "w"]}], "labels": ["a", "b"]}
LABEL = {"version": 1}
TF = {"instances": [[1, 2]]}
OIP = {"id": "1", "inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}]}
UM = {"name": "m", "input": [[1, 2]], "outWrt": 0, "inWrt": 0, "inWrt1": 0, "inWrt2": 0,
      "sens": [1, 1], "vec": [1, 0], "config": {}}
RUN: Json = {"inputs": {"x": [[1, 2]]}, "profile": True}
# By the end of the path. The rest of the POST routes get UM.
BODIES = {":run": RUN, "/run": {**RUN, "outputs": "x"}, ":predict": TF, "/infer": OIP,
          ":explain": {"inputs": RUN["inputs"]}, "/index": {"ready": True}, "load": {}}


def tensor(form: object) -> Json:
    return {"inputs": {"x": form}, "outputs": "x"}


def node(op: str, inputs: object = ("x",), **fields: object) -> Json:
    return {"inputs": {"x": [[1, 2]]},
            "nodes": [{"name": "y", "op": op, "inputs": inputs, **fields}]}


WELL_FORMED = [
    *map(tensor, [
        1, True, "NaN", [], [["-Infinity", 2]], {"data": 1}, {"b64": ZEROS},
        {"dtype": "uint8", "shape": [2, 4], "b64": ZEROS}, {"dtype": "bool", "data": [0, True]},
        {"dtype": "complex64", "shape": [1], "data": [1, 2]}, {"image": PIXEL},
        {"image": f"data:image/png;base64,{PIXEL}", "channels": 1, "size": [2, 2], "range": [0, 1]},
        {"image": PIXEL, "mean": 1, "std": [1, 2, 3], "fit": "crop"},
    ]),
    node("Div", {"b": "x", "a": [[1], ["Infinity"]]}), node("Concat", ["x", "x", [[1, 2]]]),
    node("Sum", attrs=None), node("Sum", attrs={"axis": None, "keepDims": 1}),
    node("Max", attrs={"axis": [0]}), node("Max", attrs={"reductionIndices": 0}),
    node("ExpandDims", attrs={"axis": 0}), node("Pad", attrs={"paddings": [[0, 0], [1, 1]]}),
    node("ClipByValue", attrs={"clipValueMin": "-Infinity", "clipValueMax": 1}),
    node("Fill", None, attrs={"shape": [1], "value": True}), node("Grad", ["x", ["x"], None]),
    node("Jvp", {"of": "x", "wrt": ["x"], "dx": [[[1, 0]]]}),
    {**node("Neg"), "gradients": {"of": "y", "wrt": "x", "dy": 2}, "encoding": "b64"},
    {**node("Neg"), "iterate": {"steps": 2, "carry": {"x": "y"}, "trace": "y"}, "timeoutMs": 1e5},
    {**node("Neg"), **dict.fromkeys(["outputs", "gradients", "iterate", "encoding", "dryRun"])},
]

ILL_FORMED = [
    *map(tensor, [
        None, "one", [None], {}, {"shape": [1]}, {"data": 1, "b64": ZEROS}, {"data": 1, "dims": []},
        {"data": 1, "dtype": "float8"}, {"data": [], "shape": [-1]}, {"data": 1, "size": [1, 1]},
        {"image": PIXEL, "dtype": "float32"}, {"image": PIXEL, "channels": 2},
    ]),
    node("Nge"), node("Neg", []), node("Neg", ["x", "x"]), node("Neg", {"y": "x"}),
    node("Neg", [{"data": 1}]), node("Add", ["x", None]), node("Concat", []),
    node("Concat", {"tensors": ["x"]}), node("Neg", colour="red"), node("Neg", attrs={"axis": 0}),
    node("Sum", attrs={"axes": 0}), node("Sum", attrs={"axis": 0.5}),
    node("Sum", attrs={"keepDims": "yes"}), node("Reshape"), node("Reshape", attrs={"shape": None}),
    node("Pad", attrs={"paddings": [[0, 0, 0]]}),
    {**node("Neg"), "output": "y"}, {**node("Neg"), "outputs": ["y", "y"]},
    {**node("Neg"), "encoding": "hex"}, {**node("Neg"), "timeoutMs": 0},
    {**node("Neg"), "gradients": {"of": "y"}}, {**node("Neg"), "iterate": {"steps": 1, "step": 1}},
    {**node("Neg"), "gradients": {"of": "y", "wrt": "x", "dx": 1}},
]


def send(url: str, method: str, body: object, malformed: bool = False) -> int:
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {MALFORMED: "1"} if malformed else {},
                                     method=method)
    try:
        with urllib.request.urlopen(request, timeout=300) as response:
            response.read()
            return int(response.status)
    except urllib.error.HTTPError as error:
        return error.code


def tour(url: str, document: Json) -> list[str]:
    """Return the requests that the server did not treat as expected."""
    problems = [f"the server refuses {json.dumps(body)}" for body in WELL_FORMED
                if send(f"{url}/v1/run", "POST", body) != 200]
    problems += [f"the server takes {json.dumps(body)}" for body in ILL_FORMED
                 if send(f"{url}/v1/run", "POST", body, malformed=True) != 400]
    send(f"{url}/v1/models/m", "PUT", {**MODEL, "label": []}, malformed=True)
    for template, item in document["paths"].items():
        path = template.format(model="m", version=1, label="stable", rest="icon.svg", file="net")
        for method in item.keys() - {"parameters"}:
            send(f"{url}/v1/models/m", "PUT", MODEL)  # the last request may have removed it
            if "/labels/" in path:
                send(f"{url}/v1/models/m/labels/stable", "PUT", LABEL)
            else:
                send(f"{url}/v1/models/m/labels/stable", "DELETE", None)
            post = next((body for end, body in BODIES.items() if path.endswith(end)), UM)
            put = (ONNX_FILE.read_bytes() if path.endswith(".onnx")
                   else LABEL if "/labels/" in path else MODEL)
            status = send(url + path, method.upper(), {"put": put, "post": post}.get(method))
            if (status == 200) != ("200" in item[method]["responses"]):
                problems.append(f"{method.upper()} {path} got {status}")
    return problems
