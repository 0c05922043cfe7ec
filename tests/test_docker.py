"""The Docker files, as far as they can be checked without an engine."""

import json
import re
import shutil
import subprocess

import pytest

from tests.helpers import PROJECT, program

DOCKERFILES = sorted((PROJECT / "docker").glob("Dockerfile*"))


def test_compose_needs_secrets_holds_none_and_binds_to_loopback(tmp_path):
    folder = shutil.copytree(PROJECT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns(".env", "data"))
    command = [program("docker-compose"), "-f", folder / "compose.yaml", "config", "--format", "json"]
    refused = subprocess.run(command, capture_output=True, text=True, env={}, check=False)
    assert refused.returncode and "run docker/secrets.sh" in refused.stderr

    subprocess.run([folder / "secrets.sh"], check=True)
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    secrets = [line.partition("=")[2] for line in (folder / ".env").read_text().split()]
    services = json.loads(subprocess.run(command, capture_output=True, env={}, check=True).stdout)["services"]
    assert {"postgres", "store", "mlflow", "api-server", "scheduler", "dag-processor"} <= set(services)
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"] * 2
    for service in services.values():
        assert service["image"] == "dsdiff-ops" or service["user"] not in ("root", "0")
        for name, value in service["environment"].items():
            if re.search(r"(PASSWORD|SECRET|KEY|KEY_ID|CONN|STORE_URI)$", name):
                assert any(secret in value for secret in secrets), name


@pytest.mark.parametrize("path", DOCKERFILES, ids=lambda path: path.name)
def test_images_copy_what_exists_and_drop_root(path):
    lines = [line.split() for line in path.read_text().splitlines() if line[:1].isupper()]
    assert int([words for words in lines if words[0] == "USER"][-1][1]) > 0
    sent = [line[1:] for line in (PROJECT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    for words in lines:
        for source in words[1:-1] if words[0] == "COPY" and not words[1].startswith("--from") else ():
            assert list(PROJECT.glob(source)) and source.startswith(tuple(sent)), source


@pytest.mark.parametrize("path", DOCKERFILES, ids=lambda path: path.name)
def test_an_image_has_java_if_it_has_spark(path):
    build, final = path.read_text().rsplit("\nFROM ", 1)
    extras = re.search(r"RUN docker/install.sh \S+ (\S+)", build)[1].split(",")
    assert ("-jre-headless" in final) == bool({"all", "spark"} & {*extras})
