"""The multi-host recipes give TensorFlow a cluster, and the command line flags that it takes."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from tfbivae.cli.dispatch import build_parser

TRAINERS = Path(__file__).parents[2] / "trainers"


def test_the_launch_script_describes_the_cluster(tmp_path):
    (echo := tmp_path / "tfbivae").write_text('#!/bin/sh\nprintf "%s\\n" "$TF_CONFIG" "$@"\n')
    echo.chmod(0o755)
    command = [TRAINERS / "multi_host.sh", "1", "a:1,b:2", "my data.csv", "--out", "model"]
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    config, *words = subprocess.check_output(command, env=environment, text=True).splitlines()
    task = {"type": "worker", "index": 1}
    assert json.loads(config) == {"cluster": {"worker": ["a:1", "b:2"]}, "task": task}
    args = build_parser("train").parse_args(words)
    assert (args.data, args.out, args.resume) == (["my data.csv"], "model", True)


def test_the_kubernetes_job_names_its_own_pods():
    service, _, job = yaml.safe_load_all((TRAINERS / "multi_host.yaml").read_text())
    pod = job["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    config = json.loads(container["env"][-1]["value"].replace("$(INDEX)", "1"))
    assert pod["subdomain"] == service["metadata"]["name"]
    assert config["cluster"]["worker"] == [
        f"{job['metadata']['name']}-{index}.{pod['subdomain']}:2222"
        for index in range(job["spec"]["parallelism"])
    ]
    assert build_parser("train").parse_args(container["command"][1:]).resume
