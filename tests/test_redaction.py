"""What is withheld is in nothing that is published."""

import json
import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import InputError, audit, gate
from dsdiff_ops.cli import main
from tests.helpers import drifted_pair, judge

MARKER, NUMBER = "zebra7", 987654


def published(report, home, *others):
    """The three files with their pictures decoded, MLflow's database and artifacts, and whatever else is given."""
    files = [Path(report.run_uri, name) for name in ("report.html", "report.json", "summary.md")]
    files += [path for path in [*home.glob("mlflow.db*"), *home.glob("mlartifacts/**/*")] if path.is_file()]
    text = "".join(path.read_bytes().decode(errors="ignore") for path in files) + json.dumps(others)
    return text + "".join(b64decode(svg).decode() for svg in re.findall(r'svg\+xml;base64,([^"]+)', text))


def with_markers():
    reference, current = drifted_pair()
    for frame in (reference, current):
        frame["channel"] = frame["channel"].replace({"store": MARKER})
        frame["age"] = frame["age"].replace({80: NUMBER})
    return reference, current


@pytest.mark.slow
@pytest.mark.parametrize("compare", [audit, gate])
def test_a_marker_in_a_redacted_column_is_published_nowhere(compare, home, tmp_path, receiver, capsys):
    (tmp_path / "m.yaml").write_text(f"alerts: [{{url: '{receiver.url}'}}]\nredact: [Channel, age]")
    reference, current = with_markers()
    report = compare(reference, current, target="returned", config=tmp_path / "m.yaml", mlflow=True)
    assert report.deciding
    assert "failed" not in {state.status for state in report.engines.values()}
    later = judge(reference, reference, config=tmp_path / "m.yaml")
    main(["history", "m"])
    text = published(report, home, receiver.alerts, capsys.readouterr().out) + published(later, home)
    assert "withheld" in text
    assert not re.search(rf"{MARKER}|(?<![\d.a-f])987,?654(?![\da-f])", text)


def test_without_redaction_the_same_search_finds_the_marker(home):
    assert MARKER in published(judge(*with_markers()), home)


def test_a_gate_shows_no_real_row_and_no_copy(home):
    real, fresh = orders(900, 1), orders(900, 2)
    synthetic = pd.concat([real.head(200), fresh[fresh["channel"] != "store"]], ignore_index=True)
    synthetic.loc[::5, "amount"] *= -1
    report = gate(real, synthetic, engines=["neighbourhoods"])
    (memorised,) = [finding for finding in report.deciding if finding.kind == "memorised"]
    assert memorised.rows["current"] == memorised.rows["reference"] != []
    text = published(report, home)
    assert {order[0] for order in re.findall(r"\b\d-\d{6}\b", text)} == {"2"}
    assert "1-000" in published(gate(real, synthetic, engines=["fidelity"], redact=False), home)


def test_a_gate_shows_no_real_id_on_a_new_row(home):
    real, fresh = orders(900, 1), orders(900, 2)
    real["email"] = [f"real{row}@example.com" for row in real.index]
    fresh["email"] = real["email"].where(real.index % 2 == 0, real["email"].str.replace("real", "made"))
    report = gate(
        real.iloc[:, ::-1], fresh.assign(amount=fresh["amount"] * 3), engines=["fidelity"], redact={"show": ["email"]}
    )
    assert {*re.findall(r"(real|made)\d+@", published(report, home))} == {"made"}


def test_rare_categories_and_all_rows_can_be_withheld(home):
    reference, current = drifted_pair()
    current["region"] = np.where(current.index < 8, MARKER, current["region"])
    report = audit(reference, current, engines=["segments", "checks", "cases"], redact=True)
    assert "channel is store" in report.summary or "age" in report.summary
    assert not re.search(rf"{MARKER}|\b\d-\d{{6}}\b", published(report, home))


def test_a_misspelled_column_is_refused():
    with pytest.raises(InputError, match="Did you mean 'channel'"):
        judge(*drifted_pair(), redact=["chanel"])
