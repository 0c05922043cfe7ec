"""A plain install, with no extra, outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.helpers import IS_THOROUGH, PROJECT, drifted_pair

pytestmark = pytest.mark.slow


def test_a_wheel_and_a_git_url_each_audit_two_files(tmp_path, home):
    def run(*command, check=True):
        return subprocess.run(list(map(str, command)), cwd=tmp_path, check=check, capture_output=True, text=True)

    # A repository of the working tree, so that uncommitted work is tested too.
    source = tmp_path / "source"
    shutil.copytree(PROJECT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "out"))
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source)
    run(sys.executable, "-m", "venv", "plain")
    for name, frame in zip("ab", drifted_pair(), strict=True):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)

    packages = [*tmp_path.glob("*.whl"), *[f"git+{source.as_uri()}"] * IS_THOROUGH]
    for package in packages:
        run("plain/bin/pip", "install", "--no-compile", "--constraint", PROJECT / "constraints.txt", package)
        audited = run("plain/bin/dsdiff", "audit", "a.csv", "b.csv", "--target", "returned", "--json")
        report = json.loads(audited.stdout)
        assert report["verdict"] == "drift"
        assert "failed" not in {engine["status"] for engine in report["engines"].values()}
        assert "dsdiff_ops[map]" in report["engines"]["map"]["reason"]
        assert "Logged to MLflow" in audited.stderr
        assert "dsdiff_ops[airflow]" in run("plain/bin/python", "-c", "import dsdiff_ops.airflow", check=False).stderr
        run("plain/bin/pip", "uninstall", "--yes", "dsdiff_ops")
    assert len(list(home.glob("mlartifacts/*/*/artifacts/report.html"))) == len(packages)
