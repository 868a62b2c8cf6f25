"""The files for Compose, Kubernetes and Prometheus: their own tools accept them, and they agree
with the server."""

import json
import os
import re
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from typing import Any

from tests.deploy.client import Client, add_broken_model
from tests.deploy.commands import Background, output_of, succeeds, wait_until
from tools.serve import serving

BINARY = Path(os.environ["GRADSERVE"])
SLOW_CLIENT_SECONDS = 10
SECRET = {"api-key": "a-key-for-this-test", "predict-key": "a-key-that-predicts"}
PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


def objects_of(overlay: str) -> dict[str, Any]:
    """Return what kustomize builds, by kind."""
    built = output_of("kustomize", "build", f"docker/kubernetes/{overlay}")
    objects = json.loads(output_of("yq", "--slurp", ".", given=built.encode()))
    return {item["kind"]: item for item in objects}


def pod_of(overlay: str) -> Any:
    return objects_of(overlay)["Deployment"]["spec"]["template"]["spec"]


def compose_service(variables: list[str], *more: str) -> Any:
    project = output_of("env", *variables, "docker-compose", "--file", "docker/compose.yaml", *more,
                        "config", "--format", "json")
    return json.loads(project)["services"]["gradserve"]


def seconds_to_stop(drain_delay: str) -> float:
    timeout = re.findall(r"--timeout .*\((\d+)\)", output_of(BINARY, "--help"))[0]
    return float(drain_delay) + float(timeout) + SLOW_CLIENT_SECONDS


class ReplicaTest(unittest.TestCase):
    """The server with the settings that a manifest gives it. A folder stands for its mounts."""

    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, variables: dict[str, str]) -> Client:
        server = self.enterContext(Background(
            "env", *(f"{name}={value}" for name, value in variables.items()), BINARY,
            "--host=127.0.0.1", "--port=0", "--models", self.root / "models"))
        client = Client(self, (), SECRET["api-key"], server.url())
        wait_until("it has started", lambda: client.ask("/readyz")[0] == 200)
        return client

    def start_pod(self, pod: Any) -> Client:
        [container] = pod["containers"]
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        files = {}
        for volume in pod["volumes"]:
            for item in volume.get("secret", {}).get("items", ()):
                (self.root / item["key"]).write_text(SECRET[item["key"]])
                files[f"{mounts[volume['name']]}/{item['path']}"] = str(self.root / item["key"])
        return self.start({
            item["name"]: files.get(item["value"], item["value"]) if "value" in item
            else SECRET[item["valueFrom"]["secretKeyRef"]["key"]] for item in container["env"]})

    def failing_probes(self, pod: Any, client: Client) -> list[str]:
        keyless = replace(client, key="")
        return [probe for probe in PROBES
                if keyless.ask(pod["containers"][0][probe]["httpGet"]["path"])[0] != 200]

    def check_onnx_with_both_keys(self, client: Client) -> Client:
        """Return the client that only predicts."""
        client.store_onnx()
        client.check_onnx()
        predictor = replace(client, key=SECRET["predict-key"])
        predictor.check_onnx_prediction()
        predictor.expect(403, "/v1/models/text", method="DELETE")
        return predictor

    def test_a_pod_serves_and_explains_an_onnx_model(self) -> None:
        for overlay in ("base", "gpu"):
            with self.subTest(overlay):
                client = self.start_pod(pod_of(overlay))
                self.check_onnx_with_both_keys(client)
                client.expect(200, "/v1/models/text", method="DELETE")

    def test_a_replica_of_compose_serves_and_explains_an_onnx_model(self) -> None:
        service = compose_service([
            f"GRADSERVE_API_KEY={SECRET['api-key']}", "GRADSERVE_PREDICT_EXPLAIN=1",
            f"GRADSERVE_PREDICT_KEY={SECRET['predict-key']}"])
        self.check_onnx_with_both_keys(self.start(service["environment"])).check_onnx()

    def test_a_broken_model_stops_a_new_pod_and_not_a_running_one(self) -> None:
        """Kubernetes asks the startup probe until it has passed once, and then only the others."""
        pod = pod_of("base")
        old = self.start_pod(pod)
        old.store_onnx()
        self.assertEqual(self.failing_probes(pod, old), [])
        add_broken_model(self.root / "models")
        old.wait_for_failed_model()
        new = self.start_pod(pod)
        for client in (old, new):
            self.assertEqual(self.failing_probes(pod, client), ["startupProbe"])
        old.check_onnx()
        (self.root / "models/broken.onnx").unlink()
        wait_until("the new pod starts", lambda: not self.failing_probes(pod, new))


class ManifestTest(unittest.TestCase):
    def serve(self) -> Client:
        client = Client(self, url=self.enterContext(serving(str(BINARY))))
        client.check_readme()
        return client

    def test_promtool_accepts_the_metrics_of_a_used_server(self) -> None:
        client = self.serve()
        client.store_model()
        self.assertEqual(client.model_weight(), 3)
        client.expect(400, "/v1/run", "{")
        client.expect(404, "/v1/models/a%22b%5C%0A:run", "{}")
        status, metrics = client.ask("/metrics")
        self.assertEqual(status, 200)
        self.assertRegex(metrics, r'gradserve_requests_total\{.*status="400"\} 1\n')
        output_of("promtool", "check", "metrics", given=metrics.encode())

    def test_promtool_accepts_the_scrape_configuration(self) -> None:
        output_of("promtool", "check", "config", "--syntax-only", "docker/prometheus.yaml")

    def test_compose_accepts_its_files(self) -> None:
        for more in ((), ("--file", "docker/compose.nvidia.yaml")):
            server = compose_service(["GRADSERVE_API_KEY=secret"], *more)
            self.assertEqual(server["environment"]["GRADSERVE_API_KEY"], "secret")
            self.assertEqual([volume["target"] for volume in server["volumes"]], ["/models"])
            self.assertEqual(server["deploy"]["replicas"], 2)
            self.assertEqual("reservations" in server["deploy"]["resources"], bool(more))

    def test_compose_does_not_start_without_a_key(self) -> None:
        self.assertFalse(succeeds("env", "GRADSERVE_API_KEY=", "docker-compose", "--file",
                                  "docker/compose.yaml", "config"))

    def test_kubernetes_objects_fit_each_other_and_the_server(self) -> None:
        client = self.serve()
        for overlay in ("base", "gpu"):
            with self.subTest(overlay):
                objects = objects_of(overlay)
                template = objects["Deployment"]["spec"]["template"]
                pod, labels = template["spec"], template["metadata"]["labels"]
                [container] = pod["containers"]
                self.assertEqual(objects["Service"]["spec"]["selector"], labels)
                self.assertEqual(objects["PodDisruptionBudget"]["spec"]["selector"],
                                 {"matchLabels": labels})
                self.assertIs(pod["enableServiceLinks"], False)
                self.assertEqual(container["image"],
                                 ":".join(output_of(BINARY, "--version").split()))
                self.assertEqual("nvidia.com/gpu" in container["resources"]["limits"],
                                 overlay == "gpu")
                for probe in PROBES:
                    self.assertEqual(client.ask(container[probe]["httpGet"]["path"])[0], 200)
                variables = {item["name"]: item.get("value") for item in container["env"]}
                self.assertGreater(pod["terminationGracePeriodSeconds"],
                                   seconds_to_stop(variables["GRADSERVE_DRAIN_DELAY"]))

    def test_the_gpu_autoscaler_reads_a_metric_that_exists(self) -> None:
        [source] = objects_of("gpu")["HorizontalPodAutoscaler"]["spec"]["metrics"]
        metric = source["pods"]["metric"]
        [(label, value)] = metric["selector"]["matchLabels"].items()
        self.assertIn(f'\n{metric["name"]}{{{label}="{value}"}} ', self.serve().ask("/metrics")[1])
