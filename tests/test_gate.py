"""The gate's verdicts, its kinds of failure, and its place in a pipeline."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from benchmarks.generators import FAULTS
from benchmarks.planting import Pair
from demo.data import orders
from dsdiff_ops import InputError, gate
from dsdiff_ops.cli import main
from dsdiff_ops.model import matches
from dsdiff_ops.synthetic.novelty import Novelty
from tests.helpers import shared_table


def sets(rows=900):
    return [orders(rows, seed) for seed in (1, 2, 3)]


def checked(*sources, **options):
    """A gate without the engines that only describe."""
    return gate(*sources, engines=["fidelity"], **options)


def kinds(report):
    return [finding.kind for finding in report.deciding]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_fails_with_its_kind_and_a_remedy(fault):
    real, fresh, holdout = sets()
    pair = Pair(real, fresh, "returned", ["age", "channel", "region", "amount"], np.random.default_rng(0))
    kind, make = FAULTS[fault]
    report = checked(real, make(pair), holdout, "returned")
    assert (report.verdict, kinds(report)[:1]) == (("fail", [kind]) if kind else ("pass", []))
    assert len(report.deciding) <= 1 or fault == "10% noisy copies"  # the noise adds digits too
    for finding in report.deciding:
        assert finding.detail["value"] > finding.detail["limit"]
        assert finding.text.endswith(finding.detail["remedy"])
        assert finding.rows["reference"] or finding.rows["current"]


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("distribution", lambda rows: rows.assign(amount=(rows["amount"] * 1.5).round(2))),
        ("missing", lambda rows: rows.assign(amount=rows["amount"].mask(rows.index % 8 == 0))),
        ("range", lambda rows: rows.assign(amount=rows["amount"].mask(rows.index % 15 == 0, -5))),
        ("precision", lambda rows: rows.assign(amount=rows["amount"] + 0.00037)),
    ],
)
def test_a_broken_column_is_named(check, spoil):
    real, fresh, _ = sets()
    report = checked(real, spoil(fresh))
    assert ("marginal", check, ["amount"]) in [(one.kind, one.detail["check"], one.columns) for one in report.deciding]
    assert "memorisation check is weaker" in report.summary


def test_a_rule_that_always_holds_and_its_remedy(tmp_path):
    real, fresh, holdout = (rows.assign(paid=(rows["amount"] * np.linspace(0.3, 1, 900)).round(2)) for rows in sets())
    spoiled = fresh.assign(paid=fresh["paid"].mask(fresh.index % 12 == 0, (fresh["amount"] * 1.05).round(2)))
    (finding,) = (report := checked(real, spoiled, holdout)).deciding
    assert main(["rows", report.run_uri, "1", "--out", str(tmp_path / "rows.csv")]) == 0
    assert pd.read_csv(tmp_path / "rows.csv")["dsdiff_row"].tolist() == [*range(0, 900, 12)]
    assert (finding.kind, finding.columns) == ("invented_mode", ["paid", "amount"])
    assert finding.current == pytest.approx(1 / 12)
    assert checked(real, spoiled[spoiled["paid"] <= spoiled["amount"]], holdout).verdict == "pass"


def test_generating_the_rows_that_a_remedy_asks_for_clears_it():
    real, fresh, holdout = sets()
    lacking = fresh[(fresh["channel"] != "web") | (fresh["region"] != "north")]
    finding = checked(real, lacking, holdout).deciding[0]
    assert finding.detail["remedy"].startswith("Generate more rows where")
    assert checked(real, pd.concat([lacking, fresh[matches(fresh, finding.where)]]), holdout).verdict == "pass"


def test_presets_limits_and_warnings():
    real, fresh, holdout = sets(3000)
    synthetic = pd.concat([fresh, real.head(60)])
    assert kinds(checked(real, synthetic, holdout)) == ["memorised"]
    assert checked(real, synthetic, holdout, preset="lenient").verdict == "pass"
    assert checked(real, synthetic, holdout, limits={"memorised": 0.05}).verdict == "pass"
    warned = checked(real, synthetic, holdout, warn=["memorised"])
    assert (warned.verdict, [finding.kind for finding in warned.warnings]) == ("pass", ["memorised"])
    assert "Warning: 2.0% of the synthetic rows are copies" in warned.summary
    with pytest.raises(InputError, match="Did you mean 'memorised'"):
        checked(real, synthetic, limits={"memorized": 0.1})


def test_shuffled_columns_are_one_finding_also_where_the_lacking_rows_are_most_rows():
    table = shared_table("heloc/heloc_dataset_v1.csv").sample(2_000, random_state=1)
    random = np.random.default_rng(0)
    assert kinds(checked(table[:1_000], table[1_000:].apply(lambda cells: random.permutation(cells)))) == ["dependence"]


def test_rebalanced_classes_cost_no_skill_and_can_be_declared():
    real, fresh, holdout = orders(2_000, 1), orders(8_000, 2), orders(2_000, 3)
    balanced = fresh.groupby("returned").head(900)
    undeclared = checked(real, balanced, holdout, "returned")
    assert [(one.kind, one.columns) for one in undeclared.deciding] == [("marginal", ["returned"])]
    assert undeclared.metrics["utility/skill_lost"] < 0.2
    declared = checked(real, balanced, holdout, "returned", intended="returned")
    assert (declared.verdict, len(declared.record.waivers)) == ("pass", 1)
    older = balanced.assign(age=balanced["age"].mask(~balanced["returned"], balanced["age"] + 6))
    (finding,) = checked(real, older, holdout, "returned", intended="returned").deciding
    assert finding.columns == ["age"] and "at an equal mix of returned" in finding.text


def test_rows_that_repeat_by_nature_are_no_copies():
    table = shared_table("blood_alcohol/blood_alcohol.csv").sample(frac=1, random_state=0)
    real, fresh, holdout = (table.iloc[part::3] for part in range(3))
    assert len(fresh.merge(real.drop_duplicates())) > 0.02 * len(fresh)
    assert checked(real, fresh, holdout).verdict == checked(real, fresh).verdict == "pass"


def test_bad_input():
    real, fresh, holdout = sets()
    with pytest.raises(InputError, match="overlaps the real data: 10%"):
        checked(real, fresh, pd.concat([holdout, real.head(100)]))
    with pytest.raises(InputError, match="lacks or retypes the real columns 'age'"):
        checked(real, fresh, holdout.drop(columns="age"))
    with pytest.raises(InputError, match=r"The synthetic source .* is empty"):
        checked(real, fresh.head(0))
    other = checked(real, fresh.drop(columns=["order_id", "returned", "age"]).assign(items="many"), holdout, "returned")
    assert {one.columns[0] for one in other.deciding if one.kind == "schema"} == {"returned", "age", "items"}
    assert other.error is None
    assert [checked(real, fresh.head(rows)).verdict for rows in (1, 60)] == ["inconclusive"] * 2
    assert checked(real, orders(30_000, 4), holdout, "returned").verdict == "pass"


def test_a_check_that_fails_is_never_a_pass(monkeypatch):
    monkeypatch.setattr(Novelty, "check", lambda *given: 1 / 0)
    assert checked(*sets()).verdict == "inconclusive"


def test_in_a_pipeline(tmp_path, home, capsys, receiver):
    real, fresh, holdout = sets()
    for name, rows in {"real": real, "v1": pd.concat([fresh, real.head(90)]), "v2": fresh, "held": holdout}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    suite = {"expectations": [{"type": "expect_column_values_to_be_unique", "kwargs": {"column": "order_id"}}]}
    monitor = {"real": "real.csv", "holdout": "held.csv", "engines": ["neighbourhoods"], "gate": "default"}
    monitor |= {"settings": {"checks": {"suite": suite}}, "alerts": [{"url": receiver.url}]}
    (tmp_path / "orders.yaml").write_text(json.dumps(monitor))
    options = ["--config", str(tmp_path / "orders.yaml"), "--junit", str(tmp_path / "gate.xml"), "--json"]

    assert main(["gate", str(tmp_path / "v1.csv"), *options]) == 3
    assert json.loads(capsys.readouterr().out)["engines"]["checks"]["status"] == "ok"
    tests = {case.get("name"): [part.tag for part in case] for case in ElementTree.parse(options[3]).iter("testcase")}
    assert {name: tags for name, tags in tests.items() if tags} == {"memorised": ["failure"], "utility": ["skipped"]}
    assert main(["gate", str(tmp_path / "v2.csv"), *options]) == 0
    assert [alert["title"].partition(",")[0] for alert in receiver.alerts] == ["Failed: orders"]
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("orders").experiment_id], order_by=["start_time"])
    assert [(run.data.metrics["gate/passed"], run.data.metrics["gate/memorised"]) for run in runs] == [(0, 1), (1, 0)]


@pytest.mark.parametrize("spelling", [None, "%d/%m/%Y %H:%M"])
def test_dates_may_be_of_another_period_but_must_keep_their_order(spelling):
    def with_dates(rows, year, early=0):
        hours = np.random.default_rng(year).integers(1, [8000, 200], (len(rows), 2))
        hours[:early, 1] = -1
        sent, came = (pd.Timestamp(year, 1, 1) + pd.to_timedelta(one, "h") for one in hours.cumsum(axis=1).T)
        return rows.assign(
            **{k: v.strftime(spelling) if spelling else v for k, v in {"sent": sent, "came": came}.items()}
        )

    real, fresh, holdout = sets()
    real, holdout = with_dates(real, 2024), with_dates(holdout, 2023)
    assert checked(real, with_dates(fresh, 2030), holdout).verdict == "pass"
    (finding,) = checked(real, with_dates(fresh, 2030, early=90), holdout).deciding
    assert (finding.kind, finding.current, max(finding.rows["current"]) < 90) == ("invented_mode", 0.1, True)
    assert "sent is never after came" in finding.text


def test_a_retyped_column_is_said_in_plain_words_without_its_cells():
    real, fresh, _ = sets()
    report = checked(real, fresh.assign(age=fresh["age"].astype(str) + " winters"))
    assert report.findings[0].text.startswith(
        "Column age changed type, from numbers to text: 100% of the synthetic rows hold words."
    )
    assert "winters" not in report.summary
