"""The operator's commands."""

import json
import sqlite3

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml

from dsdiff_ops.cli import main
from dsdiff_ops.config import load_monitor
from tests.helpers import PROJECT, Daily, drifted_pair, judge


def test_init_writes_a_file_that_validates_and_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    odd = 'a: "b"\ntarget: x #'
    for name, frame in zip("ab", drifted_pair(), strict=True):
        frame.rename(columns={"age": odd}).assign(day="2026-03-01").to_csv(f"{name}.csv", index=False)
    init = ["init", "a.csv", "b.csv", "--out", "monitors/orders.yaml", "--target", "returned"]
    assert [main(init), main(init)] == [0, 2]
    monitor, text = load_monitor("monitors/orders.yaml"), (tmp_path / "monitors" / "orders.yaml").read_text()
    assert (monitor.name, monitor.target, monitor.reference.uri) == ("orders", "returned", "../a.csv")
    assert '"order_id": id' in text
    (tmp_path / "monitors" / "orders.yaml").write_text(text.replace("# kinds", "kinds").replace('#   "', '  "'))
    assert load_monitor("monitors/orders.yaml").kinds["region"] == "category"
    assert main(["validate", "monitors"]) == 0
    audit = ["audit", "--config", "monitors/orders.yaml", "--engines", "segments", "--no-mlflow", "--fail-on-drift"]
    assert main(audit) == 3


def test_validate_names_every_problem(tmp_path, receiver, capsys):
    daily = Daily(tmp_path, receiver.url)
    daily.configure(current="{{ ds }}.csv", mlflow={"enabled": False})
    assert main(["validate", str(daily.file), "--send"]) == 0
    assert len(receiver.alerts) == 1
    daily.configure(target="retruned", alerts=[{"url": "nope://hunter2"}, {"env": "UNSET_HOOK"}])
    (tmp_path / "typo.yaml").write_text("refrence: a.csv")
    assert main(["validate", str(tmp_path)]) == 2
    printed = capsys.readouterr().out
    for problem in ("Did you mean 'returned'", "not an Apprise URL", "UNSET_HOOK is not set", "'refrence'"):
        assert problem in printed
    assert "hunter2" not in printed


def test_the_published_schema_is_current_and_knows_short_forms(capsys):
    assert main(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    assert schema == json.loads((PROJECT / "docs" / "monitor.schema.json").read_text()), "run `make schema`"
    for path in (PROJECT / "dags" / "monitors").glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    jsonschema.validate({"reference": {"rolling": 3}, "redact": ["a"], "approval": True}, schema)
    for wrong in ({"refrence": "a"}, {"settings": {"segments": {"alhpa": 1}}}, {"gate": "harsh"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)


def test_rows_and_their_sql_filter_agree(tmp_path, capsys):
    reference, current = (frame.rename(columns={"channel": 'cha"nnel'}) for frame in drifted_pair())
    current.loc[::9, 'cha"nnel'] = "=it's new"
    report = judge(reference, current, name="orders")
    number, finding = next((n, one) for n, one in enumerate(report.findings, 1) if one.kind == "new_category")
    assert main(["rows", "orders", finding.id, "--out", str(tmp_path / "rows.csv")]) == 0
    exported = pd.read_csv(tmp_path / "rows.csv")
    assert exported["dsdiff_row"].tolist() == list(range(0, len(current), 9))
    assert set(exported['cha"nnel']) == {"'=it's new"}
    assert main(["rows", report.run_uri, str(number), "--sql"]) == 0
    current.to_sql("orders", database := sqlite3.connect(":memory:"))
    selected = pd.read_sql(f"select order_id from orders where {capsys.readouterr().out}", database)
    assert selected["order_id"].tolist() == exported["order_id"].tolist()
    assert main(["rows", "orders", "99"]) == main(["rows", "ordres", "1"]) == 2


def test_rows_exports_every_text_that_holds_a_phrase(tmp_path):
    random = np.random.default_rng(0)
    reference, current = (
        pd.DataFrame({"text": [" ".join(f"w{word}" for word in random.integers(300, size=20)) for _ in range(600)]})
        for _ in range(2)
    )
    current.loc[::6, "text"] += ". Please ask a doctor before you rely on this advice."
    report = judge(reference.assign(size=1), current.assign(size=1))
    place = [finding.kind for finding in report.findings].index("phrase") + 1
    assert main(["rows", report.run_uri, str(place), "--out", str(tmp_path / "rows.csv")]) == 0
    assert pd.read_csv(tmp_path / "rows.csv")["dsdiff_row"].tolist() == list(range(0, 600, 6))
