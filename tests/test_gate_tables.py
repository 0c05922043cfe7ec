"""A gate over groups of rows, and over related tables."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

from benchmarks import households
from dsdiff_ops import InputError, gate
from dsdiff_ops.cli import main
from dsdiff_ops.runner import Run
from tests.helpers import shared_file, thorough

KEYS = households.KEYS


def family(seed, count=120, most=16):
    """Larger households pay more, and each has habits of its own."""
    random = np.random.default_rng(seed)
    ids, size = random.choice(10**6, count, replace=False) + seed * 10**6, random.integers(1, 6, count)
    owner = np.repeat(np.arange(count), random.integers(2, most, count))
    habit = random.normal(size=count)
    paid = (size[owner] * 10 * random.lognormal(0.3 * habit[owner], 0.3)).round(2)
    purchases = pd.DataFrame({"household_id": ids[owner], "basket_id": np.arange(len(owner)) + 1, "paid": paid})
    purchases["at"] = pd.Timestamp(2024, 1, 1) + pd.to_timedelta(random.integers(10**7, size=len(owner)), "s")
    purchases["shop"] = random.choice([*"abc"], count)[owner]
    purchases = purchases.sort_values("at", ignore_index=True)
    purchases["balance"] = purchases.groupby("household_id")["paid"].cumsum().round(2)
    people = pd.DataFrame({"household_id": ids, "size": size, "region": random.choice(["north", "south"], count)})
    return {"households": people, "purchases": purchases}


def kinds(report):
    assert report.error is None
    return [finding.kind for finding in report.deciding]


def grouped(change=lambda rows, random: rows, count=120):
    real, fresh, held = (family(seed, size)["purchases"] for seed, size in ((1, 120), (2, count), (3, 120)))
    return gate(real, change(fresh, np.random.default_rng(0)), held, group="household_id", engines=["privacy"])


def related(change=lambda tables, random: tables, **options):
    fresh = change(family(2), np.random.default_rng(0))
    return gate(family(1), fresh, family(3), **{"tables": KEYS, "engines": ["privacy"]} | options)


def test_fresh_people_pass_and_too_few_cannot():
    assert grouped(count=30).verdict == "pass"
    few = gate(*(family(seed, 19, 30)["purchases"] for seed in (1, 2)), group="household_id", engines=["privacy"])
    assert (few.verdict, few.lead[-26:]) == ("inconclusive", "Each side needs 20 groups.")


@pytest.mark.parametrize("fault", households.GROUP_BREAKS)
def test_a_broken_grouping_is_one_finding(fault):
    assert kinds(grouped(households.GROUP_BREAKS[fault].make)) == [households.GROUP_BREAKS[fault].kind]


def test_what_is_constant_in_a_group_must_stay_so():
    (finding,) = grouped(lambda rows, random: rows.assign(shop=random.permutation(rows["shop"]))).deciding
    assert (finding.kind, finding.detail["check"], finding.columns) == ("sequence", "constant", ["shop"])


def test_copied_people_are_counted_as_people():
    real = family(1)["purchases"]
    copied = real[real["household_id"].isin(real["household_id"].unique()[:20])]
    copied = copied.assign(household_id=copied["household_id"] + 7 * 10**6, at=copied["at"] + pd.Timedelta(days=3))
    (finding,) = grouped(lambda rows, random: pd.concat([copied, rows])).deciding
    assert (finding.kind, finding.detail["people"], finding.detail["among"]) == (
        "memorised",
        pytest.approx(21, abs=1),
        120,
    )
    assert finding.members["current"][: len(copied)] == [*range(len(copied))]


def test_a_holdout_that_was_split_by_row_is_refused():
    rows = family(1)["purchases"]
    with pytest.raises(InputError, match="Split by that column"):
        gate(rows[::2], family(2)["purchases"], rows[1::2], group="household_id")


@pytest.mark.parametrize("fault", households.RELATED_BREAKS)
def test_a_fault_between_tables_is_one_finding(fault, tmp_path):
    report = related(households.RELATED_BREAKS[fault].make)
    assert kinds(report) == [households.RELATED_BREAKS[fault].kind]
    assert report.deciding[0].text.startswith(f"In {report.deciding[0].table}: ")
    if fault == "1% orphans":
        assert main(["rows", report.run_uri, "1", "--out", str(tmp_path / "rows.csv")]) == 0
        orphans = pd.read_csv(tmp_path / "rows.csv")["household_id"]
        assert {*orphans} == {-1} and len(orphans) == round(report.deciding[0].current * len(family(2)["purchases"]))


def test_folders_a_database_and_a_table_of_keys_alone(tmp_path, capsys):
    def with_tags(seed):
        tables = family(seed)
        baskets = tables["purchases"]["basket_id"]
        pairs = {"basket_id": baskets, "tag": np.random.default_rng(seed).integers(3, size=len(baskets))}
        return tables | {"tagged": pd.DataFrame(pairs), "tags": pd.DataFrame({"tag": [0, 1, 2], "label": [*"xyz"]})}

    for folder, seed in (("real", 1), ("held", 3)):
        (tmp_path / folder).mkdir()
        for name, rows in with_tags(seed).items():
            rows.to_csv(tmp_path / folder / f"{name.title()}.csv", index=False)
    with sqlite3.connect(tmp_path / "made.sqlite") as database:
        for name, rows in with_tags(2).items():
            rows.to_sql(name, database, index=False)
    tables = KEYS | {"purchases": KEYS["purchases"] | {"key": "basket_id"}, "tags": {"key": "tag", "public": True}}
    tables["tagged"] = {"key": ["basket_id", "tag"], "references": {"basket_id": "purchases", "tag": "tags"}}
    monitor = {"real": "real", "synthetic": "made.sqlite", "holdout": "held", "tables": tables, "engines": ["privacy"]}
    (tmp_path / "shop.yaml").write_text(json.dumps(monitor))
    assert main(["gate", "--config", str(tmp_path / "shop.yaml"), "--json", "--no-mlflow"]) == 0
    record = json.loads(capsys.readouterr().out)["record"]
    assert record["waivers"] == ["tags was declared public, so only its keys were checked."]
    assert {one["table"] for one in record["checks"] if one["kind"] == "key"} == {*tables}
    (folder,) = (tmp_path / "home" / "runs" / "shop").iterdir()
    assert Run(str(folder)).plan().snapshots == {*record["digests"].values()}  # or `prune` would remove some


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": {"households": KEYS["households"]}}, "has 'purchases', which is not in `tables`"),
        ({"tables": KEYS | {"households": {}}}, "needs a `key` of one column"),
        ({"tables": KEYS | {"households": {"key": "houshold_id"}}}, "In the table households: .*Did you mean"),
        ({"target": "paid"}, "give `target` under the table"),
    ],
)
def test_bad_descriptions_of_tables(options, message):
    with pytest.raises(InputError, match=message):
        related(**options)


@thorough
def test_real_households_pass_and_other_parents_do_not():
    shared_file("groceries")
    parents, lines = households.households(), households.lines()
    real, fresh, held = (
        {"households": households.rows_of(parents, own), "purchases": households.rows_of(lines, own)}
        for own in households.split_people(parents["household_id"], 1, 5)
    )
    assert gate(real, fresh, held, tables=KEYS, engines=["privacy"]).verdict == "pass"
    broken = households.RELATED_BREAKS["children of other parents"].make(fresh, np.random.default_rng(0))
    assert kinds(gate(real, broken, held, tables=KEYS, engines=["privacy"])) == ["dependence"]
