"""Releases that tell of real people, and the record that a pass leaves."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from benchmarks.releases import LEAKS, Split, contacts, half_copied, noisy, unusual_copied
from demo.data import orders
from dsdiff_ops import __version__, gate
from dsdiff_ops.cli import main
from dsdiff_ops.synthetic.rules import PRIVACY
from tests.helpers import shared_table, thorough


def wide(rows=600, fresh=600):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(2 * rows + fresh, 3)) @ random.normal(size=(3, 12))
    return Split.of(pd.DataFrame((numbers + random.normal(size=numbers.shape)).round(2)).add_prefix("c"), rows, 0)


def checked(split, release, held=True, **options):
    return gate(split.real, release, split.holdout if held else None, engines=["privacy"], **options)


def leaks(report):
    assert report.error is None
    return [one for one in report.deciding if one.kind in PRIVACY]


def exported(report, number, tmp_path, *options):
    assert main(["rows", report.run_uri, str(number), "--out", str(tmp_path / "rows.csv"), *options]) == 0
    return pd.read_csv(tmp_path / "rows.csv")


@pytest.mark.parametrize("held", [True, False])
def test_half_of_each_row_is_one_membership_finding_and_no_row_is_shown(held):
    split = wide()
    report = checked(split, release := half_copied(split).assign(c0=lambda rows: rows["c0"] * 3), held)
    (finding,) = leaks(report)
    copied = {
        name for name in release if release[name].sort_values().tolist() == split.real[name].sort_values().tolist()
    }
    assert (finding.kind, {*finding.columns}) == ("membership", copied)
    low, high = finding.detail["interval"]
    assert 0.85 < low < finding.detail["value"] <= high
    assert len(report.deciding) > 1 and not any(one.examples for one in report.findings)


@pytest.mark.parametrize("held", [True, False])
def test_many_fresh_rows_hide_no_copies_and_every_one_is_exported(held, tmp_path):
    split = wide(fresh=6_000)
    release = unusual_copied(split, 30, 6_000)
    report = checked(split, release, held)
    (finding,) = report.deciding
    assert (finding.kind, finding.detail["people"], finding.current) == ("memorised", 30, 0.005)
    assert "30 of the 600 real people (5.0%)" in finding.text
    assert (
        exported(report, 1, tmp_path)["dsdiff_row"].tolist()
        == release.reset_index().merge(split.real)["index"].tolist()
    )
    assert len(exported(report, 1, tmp_path, "--side", "reference").merge(release)) == 30


def test_every_near_copy_of_a_person_is_exported(tmp_path):
    split = wide()
    near = pd.concat([noisy(split, 0.02).sort_values("c0").head(20) for _ in range(3)])
    report = checked(split, pd.concat([near, split.fresh]))
    assert leaks(report)[0].detail["check"] == "near_copies"
    assert exported(report, 1, tmp_path)["dsdiff_row"].tolist() == [*range(60)]


def test_a_column_that_is_drawn_from_the_real_values_is_named_and_its_remedy_works():
    split = wide()
    for rows in (split.real, split.holdout, split.fresh):
        rows["pay"] = split.random.integers(20_000, 90_000, len(rows))
    drawn = split.fresh.assign(pay=split.random.choice(split.real["pay"], 600))
    (finding,) = checked(split, drawn).deciding
    assert (finding.kind, finding.columns) == ("membership", ["pay"])
    assert finding.detail["remedy"].startswith("Add noise to pay")
    assert checked(split, drawn.assign(pay=drawn["pay"] + split.random.integers(-300, 300, 600))).verdict == "pass"


def test_a_value_that_only_the_release_ties_to_a_person_is_inferred():
    split = wide(rows=1_000)
    for rows in (split.real, split.holdout):
        rows["diagnosis"] = split.random.choice([*"abcd"], len(rows))
    report = checked(split, noisy(split, 0.3), sensitive="Diagnosis", warn=["memorised", "membership"])
    (finding,) = leaks(report)
    assert (finding.kind, finding.columns[0]) == ("inference", "diagnosis")
    assert finding.detail["yardstick"] == pytest.approx(0.25, abs=0.06)


def test_rejecting_the_rows_near_real_ones_leaves_gaps_that_tell():
    table = pd.DataFrame(np.random.default_rng(0).integers(6, size=(9_000, 4))).add_prefix("c")
    split = Split.of(table, 500, 0)
    release = split.fresh.merge(split.real.drop_duplicates(), how="left", indicator=True)
    (finding,) = leaks(checked(split, release[release.pop("_merge") == "left_only"].head(1_500)))
    assert finding.detail["check"] == "gaps"


def test_a_holdout_of_other_people_and_times_is_no_leak():
    split = wide()
    split.holdout = (split.holdout * 1.5 + 1).round(2)
    for rows, year in ((split.real, 2023), (split.fresh, 2023), (split.holdout, 2024)):
        rows["day"] = pd.Timestamp(year, 1, 1) + pd.to_timedelta(split.random.integers(365, size=600), "D")
    assert leaks(checked(split, split.fresh)) == []
    assert leaks(checked(split, split.fresh.assign(**split.real.iloc[:, :6])))


def with_contacts(rows=300):
    split = Split(*(orders(rows, seed).drop(columns="order_id") for seed in (1, 2, 3)), np.random.default_rng(0))
    split.real, split.holdout, split.fresh = (
        own.join(contacts(rows, split.random)).assign(
            note=[f"Parcel {at} was left at the door." for at in range(first, first + rows)]
        )
        for own, first in ((split.real, 3_000), (split.holdout, 4_000), (split.fresh, 5_000))
    )
    return split


IDENTIFIERS = {
    "customer_id": lambda real: {"customer_id": real["customer_id"].map("SYN-{:012}".format)},
    "email": lambda real: {"email": real["email"].str.upper()},
    "phone": lambda real: {"note": "Please call " + real["phone"].str[3:].str.replace("-", " ") + " before noon."},
}


@pytest.mark.parametrize("column", IDENTIFIERS)
def test_a_few_real_identifiers_fail_in_any_spelling(column):
    split = with_contacts()
    release = pd.concat([split.fresh.head(3).assign(**IDENTIFIERS[column](split.real.head(3))), split.fresh[3:]])
    release = release.astype({"customer_id": str})
    report = checked(split, release, held=column != "email")
    (finding,) = leaks(report)
    assert (finding.kind, finding.columns, finding.members["current"]) == ("identifier", [column], [0, 1, 2])
    assert not any(str(cell)[-8:].lower() in report.page.lower() for cell in split.real[column].head(3))


def test_addresses_that_repeat_on_a_persons_rows_are_identifiers_and_no_categories():
    split = with_contacts()
    for rows in (split.real, split.holdout, split.fresh):
        rows["email"] = rows["email"].head(60).repeat(5).to_numpy()
    assert checked(split, split.fresh, held=False).verdict == "pass"
    (finding,) = checked(split, split.fresh.assign(email=split.real["email"]), held=False).deciding
    assert (finding.kind, finding.detail["people"], len(finding.members["current"])) == ("identifier", 60, 300)


def test_texts_with_a_word_changed_are_memorised():
    split = with_contacts()
    words = np.array([f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrst"])
    for rows in (split.real, split.holdout, split.fresh):
        rows["note"] = [" ".join(own) for own in split.random.choice(words, (300, 14))]
    split.fresh.loc[:29, "note"] = split.real["note"][:30].str.replace(r"^\w+", "Hello,", regex=True)
    (finding,) = leaks(checked(split, split.fresh))
    assert (finding.kind, finding.columns, finding.members["current"]) == ("memorised", ["note"], [*range(30)])


def test_counters_and_ids_that_collide_by_chance_pass():
    split = with_contacts()
    for rows, first in ((split.real, 1), (split.holdout, 301), (split.fresh, 1)):
        rows["customer_id"], rows["ticket_id"] = first + np.arange(300), split.random.choice(2_000, 300, False) + 1_000
    assert len({*split.real["ticket_id"]} & {*split.fresh["ticket_id"]}) > 30
    assert checked(split, split.fresh).verdict == checked(split, split.fresh, held=False).verdict == "pass"


def test_a_waiver_is_on_the_first_screen_and_in_every_file(tmp_path):
    split = wide(300)
    for name, rows in (("real", split.real), ("held", split.holdout)):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    real, options = str(tmp_path / "real.csv"), ["--limit", "memorised=1", "--ignore", "c0", "--engines", "privacy"]
    options += ["--holdout", str(tmp_path / "held.csv"), "--out", str(tmp_path), "--junit", str(tmp_path / "gate.xml")]
    assert main(["gate", real, real, *options, "--no-mlflow", "--seed", "7"]) == 0
    saved = json.loads((tmp_path / "report.json").read_text())
    record, waiver = saved["record"], "The limit memorised was raised from 0 to 1. Measured: 100% of the real people"
    assert [one[:22] for one in record["waivers"]] == [waiver[:22], "Ignored, and so not ch"]
    header = (tmp_path / "report.html").read_text().partition("</header>")[0]
    stated = [one.get("value") for one in ElementTree.parse(tmp_path / "gate.xml").iter("property")]
    assert all(
        waiver in text for text in (saved["summary"], header, (tmp_path / "summary.md").read_text(), " ".join(stated))
    )
    assert {one["state"] for one in record["checks"] if one["value"] > 0.9 and one["kind"] in PRIVACY} == {"waived"}
    assert (record["version"], record["seed"], record["digests"]["real"]) == (
        __version__,
        7,
        saved["datasets"]["reference"]["digest"],
    )


def test_a_pass_lists_its_checks_and_what_a_holdout_would_add():
    split = wide(300)
    whole, partial = (checked(split, split.fresh, held).record for held in (True, False))
    assert whole.waivers == [] and all(one.value <= one.limit and one.state == "passed" for one in whole.checks)
    assert all(one.interval[0] <= one.value <= one.interval[1] for one in whole.checks if one.kind in PRIVACY)
    lacking = {one.check for one in whole.checks} - {one.check for one in partial.checks}
    assert lacking == {
        "linkage",
        "guessing a hidden value",
        "singling out, by several values",
        "by gaps around real rows",
    }
    assert "need a holdout" in " ".join(partial.not_checked) and "holdout" not in " ".join(whole.not_checked)


@thorough
@pytest.mark.parametrize("leak", LEAKS)
def test_each_leak_fails_on_a_real_table(leak):
    split = Split.of(shared_table("heloc/heloc_dataset_v1.csv"), 2_000, 5)
    release = LEAKS[leak](split)
    assert leaks(checked(split, release))
