"""The files for Compose, Kubernetes and Prometheus: their own tools accept them, and they agree
with the server."""

import json
import os
import re
import unittest
from pathlib import Path
from typing import Any

from tests.deploy.client import Client
from tests.deploy.commands import output_of, succeeds
from tools.serve import serving

BINARY = Path(os.environ["GRADSERVE"])
SLOW_CLIENT_SECONDS = 10


def objects_of(overlay: str) -> dict[str, Any]:
    """Return what kustomize builds, by kind."""
    built = output_of("kustomize", "build", f"docker/kubernetes/{overlay}")
    return {item["kind"]: item for item in json.loads(output_of("yq", "--slurp", ".", given=built))}


def seconds_to_stop(drain_delay: str) -> float:
    timeout = re.findall(r"--timeout .*\((\d+)\)", output_of(BINARY, "--help"))[0]
    return float(drain_delay) + float(timeout) + SLOW_CLIENT_SECONDS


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
        output_of("promtool", "check", "metrics", given=metrics)

    def test_promtool_accepts_the_scrape_configuration(self) -> None:
        output_of("promtool", "check", "config", "--syntax-only", "docker/prometheus.yaml")

    def test_compose_accepts_its_files(self) -> None:
        for more in ((), ("--file", "docker/compose.nvidia.yaml")):
            project = json.loads(output_of(
                "env", "GRADSERVE_API_KEY=secret", "docker-compose", "--file",
                "docker/compose.yaml", *more, "config", "--format", "json"))
            server = project["services"]["gradserve"]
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
                for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                    self.assertEqual(client.ask(container[probe]["httpGet"]["path"])[0], 200)
                variables = {item["name"]: item["value"] for item in container["env"]}
                self.assertGreater(pod["terminationGracePeriodSeconds"],
                                   seconds_to_stop(variables["GRADSERVE_DRAIN_DELAY"]))

    def test_the_gpu_autoscaler_reads_a_metric_that_exists(self) -> None:
        [source] = objects_of("gpu")["HorizontalPodAutoscaler"]["spec"]["metrics"]
        metric = source["pods"]["metric"]
        [(label, value)] = metric["selector"]["matchLabels"].items()
        self.assertIn(f'\n{metric["name"]}{{{label}="{value}"}} ', self.serve().ask("/metrics")[1])
