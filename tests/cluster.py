"""A real kube-apiserver on loopback, and a stand-in kubelet that runs each pod's command as a local process."""

import base64
import json
import os
import secrets
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from kubernetes import client, config

from demo.stack import free_port
from tests.helpers import program

NAMESPACE = "audits"


@contextmanager
def _running(folder, name, **options):
    arguments = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen([program(name), *arguments], cwd=folder, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def api_server(folder):
    """Writes `folder`/kubeconfig, and yields a client."""
    etcd, peer, port, token = f"http://127.0.0.1:{free_port()}", free_port(), free_port(), secrets.token_hex()
    server = f"https://127.0.0.1:{port}"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (folder / "sa.key").write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*formats))
    cluster = {"server": server, "certificate-authority": str(folder / "certs" / "apiserver.crt")}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    store = {"listen_client_urls": etcd, "advertise_client_urls": etcd, "listen_peer_urls": f"http://127.0.0.1:{peer}"}
    api = {
        "etcd_servers": etcd,
        "bind_address": "127.0.0.1",
        "advertise_address": "127.0.0.1",
        "secure_port": port,
        "endpoint_reconciler_type": "none",
        "watch_cache": "false",  # with it, watches end in a 504
        "disable_admission_plugins": "ServiceAccount",
        "cert_dir": "certs",
        "token_auth_file": "tokens.csv",
        "authorization_mode": "RBAC",
        "service_cluster_ip_range": "10.0.0.0/24",
        "service_account_key_file": "sa.key",
        "service_account_signing_key_file": "sa.key",
        "service_account_issuer": server,
    }
    with ExitStack() as stack:
        stack.enter_context(_running(folder, "etcd", **store))
        stack.enter_context(_running(folder, "kube-apiserver", **api))
        # The server itself then refuses any pod that breaks the strictest of the Pod Security Standards.
        namespace = {"metadata": {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        deadline = time.monotonic() + 120
        while True:
            with suppress(Exception):
                core = client.CoreV1Api(config.new_client_from_config(str(folder / "kubeconfig")))
                core.create_namespace(namespace)
                break
            assert time.monotonic() < deadline, (folder / "kube-apiserver.log").read_text()[-2000:]
            time.sleep(0.5)
        yield core


class Kubelet(threading.Thread):
    """`evict(pod, earlier_pods)` is polled while a pod runs, and kills it by returning true."""

    def __init__(self, core, path, evict=lambda pod, earlier: False):
        super().__init__(daemon=True)
        self.core, self.path, self.evict = core, path, evict
        self.pods, self.exit_codes, self.logs = [], [], []
        self.stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.join()

    def run(self):
        while not self.stopping.wait(0.3):
            for pod in self.core.list_namespaced_pod(NAMESPACE, field_selector="status.phase=Pending").items:
                self._run_pod(pod)

    def _run_pod(self, pod):
        (container,) = pod.spec.containers
        # None of the worker's DSDIFF_ or AIRFLOW_ variables: the run's URI must be enough.
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("DSDIFF_", "AIRFLOW"))}
        environment |= {"PATH": self.path} | {variable.name: variable.value for variable in container.env or ()}
        for source in container.env_from or ():
            data = self.core.read_namespaced_secret(source.secret_ref.name, NAMESPACE).data
            environment |= {key: base64.b64decode(value).decode() for key, value in data.items()}
        command = container.command + container.args
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, cwd="/") as process:
            while process.poll() is None:
                if self.stopping.wait(0.05) or self.evict(pod, self.pods):
                    process.kill()
            self.logs.append(process.stderr.read())
        code = 137 if process.returncode < 0 else process.returncode
        self.pods.append(pod)
        self.exit_codes.append(code)
        state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
        ended = {"name": "base", "state": state, "ready": False, "restartCount": 0, "image": "", "imageID": ""}
        status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [ended]}
        status |= {"reason": "Evicted"} if code == 137 else {}
        self.core.patch_namespaced_pod_status(pod.metadata.name, NAMESPACE, {"status": status})
