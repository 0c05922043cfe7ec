"""What happens with no settings is safe."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.runner import Run
from dsdiff_ops.stats import draws
from tests.helpers import calm_pair, drifted_pair, judge
from tests.texts import compare, serving, tickets

SECRET = "zebra7"


def stored_text(home):
    """Parquet is compressed, so it is read."""
    files = [path for path in home.rglob("*") if path.is_file()]
    return "".join(
        pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_bytes().decode(errors="ignore")
        for path in files
    )


@pytest.mark.parametrize("how", ["frame", "csv", "large parquet", "large partitions"])
def test_an_ignored_column_is_never_stored(how, tmp_path, home, monkeypatch):
    monkeypatch.setattr(draws, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(draws, "_MOST_ROWS", 500)
    sources = frames = [frame.assign(Note=SECRET + frame.region) for frame in drifted_pair()]
    if how != "frame":
        sources = [tmp_path / f"{side}.{'csv' if how == 'csv' else 'parquet'}" for side in "ab"]
        for frame, path in zip(frames, sources, strict=True):
            frame.to_csv(path, index=False) if how == "csv" else frame.to_parquet(
                path, partition_cols=["Note"] if "partitions" in how else None
            )
    report = judge(*sources, ignore=["note"])
    assert (report.verdict, report.left_out["Note"]) == ("drift", "ignored")
    assert SECRET not in stored_text(home)
    judge(*sources)
    assert SECRET in stored_text(home)


def test_a_rolling_reference_survives_a_change_of_what_is_ignored():
    def run(day, ignore):
        monitor = {"reference": {"rolling": 2}, "ignore": ignore, "engines": ["segments"]}
        (file := Path(os.environ["DSDIFF_HOME"]).with_name("m.yaml")).write_text(json.dumps(monitor))
        return audit(None, orders(600, day), config=file, at=f"2026-03-0{day}")

    reports = [run(day, ignore) for day, ignore in enumerate([[], ["age"], ["age"], [], [], []], 1)]
    assert [report.verdict for report in reports[1:]] == ["no_drift"] * 5
    assert (reports[2].datasets["reference"].rows, reports[-1].compared["age"]) == (1200, "number")


def test_a_suite_cannot_pass_on_an_ignored_column():
    suite = {"expectations": [{"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "age"}}]}
    report = audit(*calm_pair(), engines=["segments", "checks"], ignore=["age"], settings={"checks": {"suite": suite}})
    assert (report.verdict, "Use the kind skip" in report.error) == ("inconclusive", True)


def test_a_new_home_is_closed_and_ignores_itself_and_one_that_exists_is_left(home, tmp_path, monkeypatch):
    judge(*calm_pair(200))
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True, check=True).stdout == b""
    assert home.stat().st_mode & 0o777 == 0o700
    (shared := tmp_path / "shared").mkdir(0o750)
    monkeypatch.setenv("DSDIFF_HOME", str(shared))
    judge(*calm_pair(200))
    assert (shared.stat().st_mode & 0o777, (shared / ".gitignore").exists()) == (0o750, False)


def test_an_unnamed_audit_without_a_home_keeps_its_report_and_no_data(tmp_path, monkeypatch):
    monkeypatch.delenv("DSDIFF_HOME")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    report = judge(*drifted_pair(), mlflow=True)
    assert Path(report.run_uri, "report.html").read_text() == report.page
    assert {path.name for path in tmp_path.glob(".dsdiff/*")} - {"outbox"} == {
        ".gitignore",
        "runs",
        "mlflow.db",
        "mlartifacts",
    }
    assert 0 < len({*re.findall(r"\b\d-\d{6}\b", stored_text(tmp_path))}) <= 10 * len(report.findings)  # its examples
    with pytest.raises(InputError, match="not in the reference"):
        judge(*drifted_pair(), target="nothing")
    judge(*drifted_pair(), name="kept")
    assert len([*tmp_path.glob(".dsdiff/snapshots/*")]) == 2


def test_fail_on_drift_stops_on_too_few_rows_but_not_while_a_reference_is_gathered(tmp_path, capsys):
    for name, frame in {"all": orders(900, 1), "calm": orders(900, 2), "cut": orders(39, 2)}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    options = ["--engines", "segments", "--no-mlflow", "--fail-on-drift"]
    assert [
        main(["audit", str(tmp_path / "all.csv"), str(tmp_path / f"{name}.csv"), *options]) for name in ("calm", "cut")
    ] == [0, 3]
    (tmp_path / "m.yaml").write_text("reference: {rolling: 3}\ncurrent: all.csv")
    assert main(["audit", "--config", str(tmp_path / "m.yaml"), *options]) == 0
    assert "no reference yet" in (said := capsys.readouterr().out) and "lets it pass" in said


def test_a_model_that_does_not_load_is_never_no_drift(tmp_path):
    sides = (pd.DataFrame({"text": tickets(150, seed)}) for seed in (1, 2))
    report = judge(*sides, settings={"text_embeddings": {"model": str(tmp_path)}})
    assert (report.verdict, report.engines["text_embeddings"].status) == ("inconclusive", "failed")
    assert compare(tickets(150, 1), tickets(150, 2)).verdict == "no_drift"


def test_a_judge_that_cannot_be_understood_is_never_no_drift():
    with serving(lambda *_: "Bananas") as model:
        report = compare(
            tickets(120, 1), tickets(120, 2), judge={"model": "m", "url": model.url, "questions": ["Is it rude?"]}
        )
    assert (report.verdict, "240 of the judge's 240 replies" in report.error) == ("inconclusive", True)


def test_a_seed_of_zero_overrides_the_files(tmp_path):
    (tmp_path / "m.yaml").write_text("seed: 5")
    reports = [judge(*calm_pair(200), config=tmp_path / "m.yaml", **given) for given in ({}, {"seed": 0})]
    assert [Run(report.run_uri).plan().seed for report in reports] == [5, 0]


def test_importing_keeps_a_telemetry_variable_of_the_users():
    code = "import os, dsdiff_ops; print(os.environ['DO_NOT_TRACK'], os.environ['MLFLOW_DISABLE_TELEMETRY'])"
    done = subprocess.run(
        [sys.executable, "-c", code], env={"DO_NOT_TRACK": "0"}, capture_output=True, text=True, check=True
    )
    assert done.stdout == "0 true\n"
