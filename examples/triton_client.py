#!/usr/bin/env python3
"""Classify a random image with NVIDIA's Triton client, then get its saliency map the same way.

Triton's protocol has no gradients, so the saliency map is first stored as a model of its own,
MODEL-saliency. It needs tritonclient[http]. The server's key, if it has one, is read from
GRADSERVE_API_KEY.
"""

import argparse
import importlib
import json
import os
import sys
import urllib.request
from typing import Any

# Imported by name, so that the type checker does not need them installed.
numpy = importlib.import_module("numpy")
triton = importlib.import_module("tritonclient.http")

KEY = os.environ.get("GRADSERVE_API_KEY")
HEADERS = {"Authorization": f"Bearer {KEY}"} if KEY else {}
SIDE = 224  # for a model that takes images of any size


def store_saliency(url: str, name: str, base: str, image: str, scores: str) -> None:
    nodes = [f"saliency = grad(max(`{scores}`, axis=-1), `{image}`)"]
    body = json.dumps({"base": base, "nodes": nodes}).encode()
    request = urllib.request.Request(f"{url}/v1/models/{name}", body, HEADERS, method="PUT")
    urllib.request.urlopen(request, timeout=120).close()


def infer(client: Any, model: str, image: Any, compression: str | None) -> Any:
    """Return the model's first output."""
    metadata = client.get_model_metadata(model, headers=HEADERS)
    tensor = triton.InferInput(metadata["inputs"][0]["name"], image.shape, "FP32")
    tensor.set_data_from_numpy(image)
    result = client.infer(model, [tensor], headers=HEADERS,
                          request_compression_algorithm=compression,
                          response_compression_algorithm=compression)
    return result.as_numpy(metadata["outputs"][0]["name"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", help="of the server",
                        default=os.environ.get("GRADSERVE_URL") or "http://127.0.0.1:8080")
    parser.add_argument("--model", default="emotion", help="an image classifier")
    parser.add_argument("--compression", choices=["gzip", "deflate"])
    args = parser.parse_args()

    client = triton.InferenceServerClient(args.url.removeprefix("http://"))
    if not (client.is_server_live() and client.is_model_ready(args.model, headers=HEADERS)):
        sys.exit(f"{args.url} does not serve {args.model}")
    metadata = client.get_model_metadata(args.model, headers=HEADERS)
    source, scores = metadata["inputs"][0], metadata["outputs"][0]
    shape = [1] + [SIDE if size < 0 else size for size in source["shape"][1:]]
    image = numpy.random.default_rng(0).random(shape, dtype="float32")
    print("scores:", infer(client, args.model, image, args.compression)[0].round(4))

    name = f"{args.model}-saliency"
    store_saliency(args.url, name, args.model, source["name"], scores["name"])
    saliency = abs(infer(client, name, image, args.compression))
    peak = [int(i) for i in numpy.unravel_index(saliency.argmax(), saliency.shape)]
    print(f"saliency: shape {list(saliency.shape)}, greatest {saliency.max():.4g} at {peak}")


if __name__ == "__main__":
    main()
