"""A step as a stock KubernetesPodOperator that runs `dsdiff step`. Only a monitor that asks for pods imports this."""

from typing import Any

from dsdiff_ops.config import Monitor
from dsdiff_ops.errors import InputError, missing_extra
from dsdiff_ops.model.cluster import NEEDS_GPU, Cluster

try:
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
except ModuleNotFoundError:
    raise InputError(missing_extra("A monitor with `kubernetes`", "kubernetes")) from None


def pod_task(step: str, prepare_id: str, *, monitor: Monitor, **common: Any) -> KubernetesPodOperator:
    cluster = monitor.kubernetes
    assert cluster is not None
    # The `prepare` task works the folder out from the run's id, so nothing travels in XCom.
    run_uri = f"{{{{ dag.get_task({prepare_id!r}).run_uri_in_pod(run_id) }}}}"
    return KubernetesPodOperator(
        task_id=step,
        name=f"dsdiff-{step}",
        namespace=cluster.namespace,
        image=cluster.image,
        cmds=["dsdiff"],
        arguments=["step", run_uri, step],
        pod_template_dict=_template(cluster),
        kubernetes_conn_id=cluster.connection or "kubernetes_default",
        config_file=cluster.config_file and str(monitor.folder / cluster.config_file),
        in_cluster=False if cluster.config_file else None,
        startup_timeout_seconds=cluster.start_seconds,
        startup_check_interval_seconds=1,
        **common,
    )


def _template(cluster: Cluster) -> dict[str, Any]:
    sources = [
        (volume.mount, volume.read_only, volume.source or {"persistentVolumeClaim": {"claimName": volume.claim}})
        for volume in cluster.volumes
    ] + [(secret.mount, True, {"secret": {"secretName": secret.name}}) for secret in cluster.secrets if secret.mount]
    environment = cluster.env | ({NEEDS_GPU: "1"} if cluster.gpus else {})
    container = {
        "name": "base",
        "env": [{"name": name, "value": value} for name, value in environment.items()],
        "envFrom": [{"secretRef": {"name": secret.name}} for secret in cluster.secrets if not secret.mount],
        "volumeMounts": [
            {"name": f"volume-{number}", "mountPath": mount, "readOnly": read_only}
            for number, (mount, read_only, _) in enumerate(sources)
        ],
        "resources": {
            "requests": _given({"cpu": cluster.cpu, "memory": cluster.memory}),
            "limits": _given({"memory": cluster.memory, "nvidia.com/gpu": cluster.gpus and str(cluster.gpus)}),
        },
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": f"volume-{number}", **source} for number, (_, _, source) in enumerate(sources)],
        "nodeSelector": cluster.node_selector,
        "tolerations": [toleration.model_dump(exclude_none=True) for toleration in cluster.tolerations],
        "serviceAccountName": cluster.service_account,
        "imagePullSecrets": [{"name": name} for name in cluster.image_pull_secrets],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": _given(spec)}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
