"""Steps in pods: Airflow's stock operator against a real kube-apiserver."""

import json
import os
import sqlite3
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from demo.stack import Stack
from dsdiff_ops import InputError
from dsdiff_ops.config import make_monitor
from tests.cluster import NAMESPACE, Kubelet, api_server
from tests.media import waves

# Three audits in one DAG, as starting Airflow costs more than they do.
DAG = """
from datetime import timedelta
from airflow.sdk import DAG
from dsdiff_ops.airflow import audit_tasks

with DAG("pods") as dag:
    for monitor in {monitors!r}:
        audit_tasks(monitor)
for task in dag.tasks:
    task.retry_delay = timedelta(0)
"""


def monitors(home):
    unmounted = {"image": "dsdiff-ops:cuda", "namespace": NAMESPACE, "config_file": "kubeconfig", "start_seconds": 240}
    cluster = unmounted | {
        "gpus": 2,
        "node_selector": {"pool": "gpu"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "secrets": ["store"],
        "env": {"CUDA_VISIBLE_DEVICES": "-1"},
        "volumes": [{"mount": str(home), "claim": "dsdiff"}],
    }
    common = {"reference": "before.npy", "current": "after.npy", "engines": ["segments"], "retries": 1}
    common |= {"mlflow": {"enabled": False}, "kubernetes": cluster}
    quick = {"embeddings": {"signal_steps": 15}, "summary": {"checkpoint_seconds": 0.05}}
    return {
        "evicted": common
        | {"engines": ["segments", "summary"], "settings": quick, "kubernetes": cluster | {"gpus": 0}},
        "failing": common | {"current": "before.npy", "retries": 0},
        "unreachable": common | {"kubernetes": unmounted},
    }


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    home = tmp_path_factory.mktemp("pods")
    stack = Stack(home, extra_environment={"AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags")})
    stack.initialise()
    np.save(home / "before.npy", waves(150, 1, cycles=(1, 2))[0])
    np.save(home / "after.npy", waves(150, 2, cycles=(2, 4))[0])
    for name, monitor in monitors(home).items():
        (home / f"{name}.yaml").write_text(yaml.safe_dump(monitor))
    (home / "dags").mkdir()
    (home / "dags" / "pods.py").write_text(DAG.format(monitors=[str(path) for path in home.glob("*.yaml")]))

    def at_its_first_checkpoint(pod, earlier):
        is_first = [one.spec.containers[0].args[-1] for one in (*earlier, pod)].count("summary") == 1
        has_saved = any(home.glob("products/summary_network/*/weights.safetensors"))
        return pod.spec.containers[0].args[-1] == "summary" and is_first and has_saved

    with api_server(home) as core:
        core.create_namespaced_secret(NAMESPACE, {"metadata": {"name": "store"}, "stringData": {"KEY": "hunter2"}})
        with Kubelet(
            core, f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}", at_its_first_checkpoint
        ) as kubelet:
            stack.run("pods", "airflow", "dags", "test", "pods")
        assert core.list_namespaced_pod(NAMESPACE).items == []
    log, query = stack.log("pods").read_text(), "select task_id, state, try_number from task_instance"
    tasks = sqlite3.connect(home / "airflow" / "airflow.db").execute(query).fetchall()
    assert tasks and "hunter2" not in log + str(kubelet.pods), log[-3000:]

    def audit(name):
        own = [at for at, pod in enumerate(kubelet.pods) if f"/runs/{name}/" in pod.spec.containers[0].args[1]]
        (report,) = home.glob(f"runs/{name}/*/report.json")
        return SimpleNamespace(
            tasks={task.removeprefix(f"{name}."): (state, tries) for task, state, tries in tasks},
            report=json.loads(report.read_text()),
            **{key: [getattr(kubelet, key)[at] for at in own] for key in ("pods", "exit_codes", "logs")},
        )

    return audit


@pytest.mark.slow
def test_a_pod_gets_its_settings(ran):
    spec = ran("failing").pods[0].spec
    (container,) = spec.containers
    assert [container.image, *container.command, *container.args[::2]] == [
        "dsdiff-ops:cuda",
        "dsdiff",
        "step",
        "embeddings",
    ]
    assert (container.resources.limits, spec.node_selector) == ({"nvidia.com/gpu": "2"}, {"pool": "gpu"})
    assert ("nvidia.com/gpu", "NoSchedule") in [(one.key, one.effect) for one in spec.tolerations]
    assert container.env_from[0].secret_ref.name == "store"
    assert spec.volumes[0].persistent_volume_claim.claim_name == "dsdiff"


@pytest.mark.slow
def test_an_evicted_pod_is_retried_and_resumes(ran):
    run = ran("evicted")
    assert run.exit_codes == [0, 137, 0]
    assert [run.tasks[task] for task in ("embeddings", "summary", "gate")] == [
        ("success", tries) for tries in (1, 2, 1)
    ]
    assert "Resuming from the checkpoint at step" in run.logs[2]
    assert run.report["verdict"] == "drift" and run.report["metrics"]["summary/accuracy"] > 0.6


@pytest.mark.slow
def test_a_pod_without_its_gpu_fails_the_run_and_the_report_says_why(ran):
    run = ran("failing")
    assert run.exit_codes == [1]
    assert [run.tasks[task][0] for task in ("embeddings", "finish", "gate")] == ["failed", "success", "failed"]
    assert run.report["verdict"] == "inconclusive" and "This pod asked for a GPU" in run.report["summary"]


@pytest.mark.slow
def test_no_pod_starts_for_a_folder_that_it_cannot_reach(ran):
    run = ran("unreachable")
    assert (run.pods, run.tasks["prepare"], run.tasks["gate"][0]) == ([], ("failed", 1), "failed")
    assert "A pod cannot reach the run folder" in run.report["summary"]


@pytest.mark.parametrize(
    ("home", "keys", "in_pod"),
    [
        ("s3://bucket/home", {}, "s3://bucket/home"),
        ("/shared/home", {"volumes": [{"mount": "/shared", "claim": "a"}]}, "/shared/home"),
        ("/shared/home", {"home": "/mnt/home", "volumes": [{"mount": "/mnt", "claim": "a"}]}, "/mnt/home"),
        ("/shared-2/home", {"volumes": [{"mount": "/shared", "claim": "a"}]}, None),
        ("/shared/home", {"volumes": [{"mount": "/shared", "claim": "a", "read_only": True}]}, None),
        ("/shared/home", {"volumes": [{"mount": "/shared", "source": {"emptyDir": {}}}]}, None),
        ("memory://home", {}, None),
    ],
)
def test_which_run_folders_a_pod_can_reach(home, keys, in_pod):
    cluster = make_monitor({"kubernetes": {"image": "a", **keys}}).kubernetes
    if in_pod:
        assert cluster.run_uri_in_pod(f"{home}/runs/m/1") == f"{in_pod}/runs/m/1"
    else:
        with pytest.raises(InputError, match="cannot reach"):
            cluster.run_uri_in_pod(f"{home}/runs/m/1")
