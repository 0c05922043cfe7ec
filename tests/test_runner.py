"""The three calls, failures in them, and the command line."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.config import load_monitor, make_monitor
from dsdiff_ops.engines.checks import Checks
from dsdiff_ops.engines.registry import engine_classes
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.products.prototypes import Prototypes
from dsdiff_ops.runner import finish, prepare, run_step, stepping
from tests.helpers import calm_pair, drifted_pair, judge

JUDGE = "segments"


@pytest.fixture
def files(tmp_path):
    for name, frame in zip(("reference", "drifted", "calm"), (*drifted_pair(), calm_pair()[1]), strict=True):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return {path.stem: str(path) for path in tmp_path.glob("*.csv")}


def broken(*arguments):
    raise RuntimeError("lost https://user:hunter2@127.0.0.1/x?token=hunter2")


def test_a_failed_engine_is_recorded_and_the_rest_go_on(monkeypatch, home):
    monkeypatch.setattr(Checks, "explain", broken)
    report = audit(*drifted_pair(), engines=["checks", JUDGE])
    assert (report.verdict, report.engines["checks"].status) == ("drift", "failed")
    assert "RuntimeError: lost" in report.engines["checks"].reason
    assert not [path for path in home.rglob("*.*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_failed_judge_is_never_no_drift(monkeypatch):
    monkeypatch.setattr(engine_classes()[JUDGE], "explain", broken)
    report = judge(*calm_pair())
    assert report.verdict == "inconclusive"
    assert f"The {JUDGE} engine failed" in report.summary


def test_a_failed_product_fails_its_engines(monkeypatch):
    monkeypatch.setattr(Prototypes, "build", broken)
    report = audit(*calm_pair(), engines=["neighbourhoods", "map"])
    assert report.verdict == "inconclusive"
    assert all("RuntimeError" in state.reason for state in report.engines.values())


def test_without_a_judge_only_a_schema_break_decides():
    reference, current = drifted_pair()
    report = audit(reference, current, engines=["columns"])
    assert report.verdict == "inconclusive"
    assert {finding.columns[0] for finding in report.findings} >= {"age", "channel"}
    assert audit(reference, current.drop(columns="age"), engines=["columns"]).verdict == "drift"


def test_a_missing_extra_is_named(monkeypatch, files):
    monkeypatch.setattr(stepping, "find_spec", lambda name: name != "evidently" and find_spec(name))
    sources = {"reference": files["reference"], "current": files["calm"]}
    for engines, status in ((None, "skipped"), (["columns"], "failed")):
        state = run_step(prepare(make_monitor(sources | {"engines": engines})), "columns").state
        assert state.status == status
        assert "pip install 'dsdiff_ops[columns]'" in state.reason


def test_products_of_the_reference_are_built_once(home):
    reference, current = calm_pair()
    for rows in (current, current.head(900)):
        audit(reference, rows, engines=["neighbourhoods"])
    assert len(list(home.glob("products/prototypes/*"))) == 1
    audit(reference, current, engines=["neighbourhoods"], ignore=["age"])
    assert len(list(home.glob("products/prototypes/*"))) == 2


def test_steps_run_in_other_processes_and_stale_records_do_not_count(files):
    fields = {"reference": files["reference"], "engines": [JUDGE]}
    run_uri = prepare(make_monitor(fields | {"current": files["calm"]}))
    assert finish(run_uri).engines[JUDGE].status == "failed"
    subprocess.run([sys.executable, "-m", "dsdiff_ops", "step", run_uri, JUDGE], check=True)
    assert finish(run_uri).verdict == "no_drift"
    prepare(make_monitor(fields | {"current": files["drifted"]}), run_uri)
    assert finish(run_uri).verdict == "inconclusive"
    assert main(["step", run_uri, "nonsense"]) == main(["step", f"{run_uri}-not", JUDGE]) == 2


def test_a_newer_format_is_refused(files, home):
    run_uri = prepare(make_monitor({"reference": files["reference"], "current": files["calm"]}))
    (plan,) = home.glob("runs/*/*/plan.json")
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"format_version": 99}))
    with pytest.raises(DsdiffError, match="format version 99"):
        finish(run_uri)


def test_a_home_on_another_file_system(monkeypatch):
    monkeypatch.setenv("DSDIFF_HOME", "memory://bucket/state")
    report = audit(*drifted_pair(), engines=["neighbourhoods"])
    assert (report.verdict, report.run_uri[:9]) == ("drift", "memory://")


def test_the_command_line(files, tmp_path, capsys, home):
    options = ["--engines", JUDGE, "--no-mlflow", "--fail-on-drift"]
    assert main(["audit", files["reference"], files["drifted"], *options, "--json", "--out", str(tmp_path / "o")]) == 3
    printed = capsys.readouterr()
    assert json.loads(printed.out) == json.loads((tmp_path / "o" / "report.json").read_text())
    assert json.loads(printed.out)["verdict"] == "drift"
    assert JUDGE in printed.err
    assert {path.name for path in (tmp_path / "o").iterdir()} == {"report.html", "report.json", "summary.md"}
    assert main(["audit", files["reference"], files["calm"], *options]) == 0
    assert capsys.readouterr().out.split()[:2] == ["No", "drift."]
    assert not (home / "mlflow.db").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "nowhere.csv) does not exist"),
        (["nowhere/*.csv"], "matches no file"),
        (["nope://user:hunter2@store/x.csv"], "nope://store/x.csv"),
        (["{calm}", "--target", "returend"], "Did you mean 'returned'?"),
        (["{calm}", "--ignore", "agee"], "Did you mean 'age'?"),
        (["{calm}", "--engines", "chekcs"], "Did you mean 'checks'?"),
        (["{calm}", "--set", "prototypes.cuont=3"], "Did you mean 'count'?"),
        (["{calm}", "--kind", "region=number"], "Use category"),
        (["{calm}", "--set", "checks.suite=nowhere.json"], "nowhere.json"),
        ([], "No current source"),
    ],
)
def test_bad_input_exits_2_with_one_line(files, capsys, arguments, message):
    assert main(["audit", files["reference"], *(argument.format(**files) for argument in arguments)]) == 2
    error = capsys.readouterr().err
    assert message in error.splitlines()[-1]
    assert "Traceback" not in error
    assert "hunter2" not in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shedule: '@daily'", "unknown key 'shedule'. Did you mean 'schedule'?"),
        ("current: {uri: a.csv, seperator: ';'}", "current: unknown key 'seperator'. Did you mean 'separator'?"),
        ("settings: {neighbourhoods: {alpha: 7}}", "neighbourhoods: alpha: Input should be less than 1"),
        ("alerts: [{url: 'json://hunter2@127.0.0.1', wehn: [drift]}]", "Did you mean 'when'?"),
        ("alerts: [{}]", "exactly one of"),
        ("target: a\ntarget: b", "line 2, the key 'target' is repeated"),
        ("alerts: [{url: hunter2", "not valid YAML"),
        ("", "holds no settings"),
    ],
)
def test_a_bad_monitor_file(tmp_path, text, message):
    (tmp_path / "orders.yaml").write_text(text)
    with pytest.raises(InputError, match=r"orders\.yaml") as raised:
        load_monitor(tmp_path / "orders.yaml")
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_monitor_file_with_the_users_own_suite(files, tmp_path):
    between = {"column": "items", "min_value": 1, "max_value": 4}
    suite = [
        {"type": "expect_column_values_to_be_between", "kwargs": between},
        {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "order_id"}},
        {"expectation_type": "expect_column_values_to_not_be_null", "kwargs": {"column": "gone"}},
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": suite}))
    (tmp_path / "m.yaml").write_text(
        "reference: reference.csv\ncurrent: calm.csv\nsettings: {checks: {suite: suite.json}}"
    )
    report = audit(None, None, engines=["checks", JUDGE], config=tmp_path / "m.yaml")
    absent, out_of_range = report.deciding
    assert (report.verdict, absent.columns) == ("drift", ["gone"])
    items = calm_pair()[1]["items"]
    assert out_of_range.current == pytest.approx((items > 4).mean())
    assert items.iloc[out_of_range.rows["current"]].min() > 4


def test_learned_checks_only_describe():
    reference, current = calm_pair()
    current.loc[:99, "amount"] = -5
    report = audit(reference, current, engines=["checks"])
    (finding,) = report.findings
    assert (report.verdict, finding.columns, finding.decides) == ("inconclusive", ["amount"], False)
    assert finding.rows["current"] == list(range(20))


def test_help_imports_nothing_heavy():
    script = "import sys, dsdiff_ops.cli; print({'numpy', 'pandas', 'pydantic', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
