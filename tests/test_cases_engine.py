"""The `cases` engine, through the public API."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import audit
from dsdiff_ops.engines.cases.forest.excess import Bar, excess
from tests.helpers import PROJECT, calm_pair, drifted_pair, shared_table


def cases(reference, current, settings=None, **options):
    report = audit(reference, current, engines=["cases"], settings=settings and {"cases": settings}, **options)
    assert report.engines["cases"].status == "ok", report.engines["cases"].reason
    return report


def of_side(report, side):
    return [finding for finding in report.findings if finding.detail.get("side") == side]


def titled(report, title):
    return next(shape for shape in report.evidence["cases"] if title in shape.title)


def young_mobile(frame):
    return ((frame["age"] <= 30) & (frame["channel"] == "mobile")).to_numpy()


@pytest.fixture
def campaign():
    reference, current = calm_pair(2000)
    current.loc[:299, "age"], current.loc[:299, "channel"] = np.arange(300) % 8 + 23, "mobile"
    return reference, current


@pytest.mark.parametrize(("side", "other"), [("current", "reference"), ("reference", "current")])
def test_a_planted_segment_is_shown_once_by_real_rows(campaign, side, other):
    frames = {other: campaign[0], side: campaign[1]}
    report = cases(frames["reference"], frames["current"])
    (finding,) = of_side(report, side)
    assert (finding.decides, finding.p_value, set(finding.columns)) == (False, None, {"age", "channel"})
    assert len(finding.rows[side]) >= 10
    assert young_mobile(frames[side])[finding.rows[side]].all()
    assert young_mobile(frames[side])[finding.detail["semifactual_row"]]
    assert not young_mobile(frames[other])[finding.rows[other][0]]
    assert getattr(finding, side) == pytest.approx(young_mobile(frames[side]).mean(), abs=0.04)
    assert f"{side.capitalize()} row {finding.rows[side][0]}," in finding.text
    assert "would look ordinary" in finding.text

    grid = finding.examples
    assert [row[2] for row in grid.rows] == [
        finding.rows[side][0],
        finding.rows[other][0],
        finding.detail["semifactual_row"],
    ]
    for line, row in enumerate(grid.rows):
        assert row[3:] == frames[row[0]].iloc[row[2]][grid.columns[3:]].tolist()
        differing = {at for at in range(4, len(row)) if row[at] != grid.rows[0][at]}
        assert {at for marked_line, at in grid.marked if marked_line == line} == differing


def test_two_changes_get_their_own_prototypes_and_critics_show_the_one_left_out():
    reference, current = orders(3000, 1), orders(3000, 2, bad_day=True)
    report = cases(reference, current)
    assert {frozenset(finding.columns) for finding in of_side(report, "current")} == {
        frozenset({"age", "channel"}),
        frozenset({"weight_kg"}),
    }
    for kind in ("prototypes", "critics", "counterfactuals", "semifactuals"):
        for measure in ("ood_distance", "diversity"):
            assert {f"cases/{kind}/{measure}/{under}" for under in ("l2", "gap")} <= set(report.metrics)

    single = cases(reference, current, {"prototypes": 1})
    lost = current["weight_kg"].isna().to_numpy()
    odd = [row[2] for row in titled(single, "Odd rows").rows if row[0] == "current"]
    assert len(odd) == 3
    assert (lost[odd] != lost[of_side(single, "current")[0].rows["current"][0]]).all()


@pytest.mark.parametrize("rows", [60, 1500])
def test_random_halves_show_no_cases(rows):
    report = cases(*calm_pair(rows), target="returned")
    assert report.findings == []
    assert [shape.title for shape in report.evidence["cases"]] == ["The forest cannot tell the sides apart"]
    assert any("cannot tell the sides apart" in note for note in report.notes)


def test_a_day_loaded_twice_is_no_new_kind_of_row():
    reference, current = calm_pair(1500)
    assert of_side(cases(reference, pd.concat([current] * 3), ignore="order_id"), "current") == []


def relabelled(seed):
    random = np.random.default_rng(seed)
    columns = {"a": random.normal(size=1000), "noise": random.normal(size=1000), "flag": random.random(1000) < 0.3}
    frame = pd.DataFrame(columns | {"kind": random.choice(list("xyz"), 1000)})
    return frame.assign(city=random.choice([f"c{at}" for at in range(200)], 1000), y=random.choice(list("pqr"), 1000))


def test_a_group_that_only_changed_its_label_is_not_said_to_have_gone():
    reference, current = relabelled(0), relabelled(1)
    current.loc[current["flag"] & (current["kind"] == "z"), "y"] = "new"
    gone = of_side(cases(reference, current), "reference")
    assert {frozenset(finding.columns) for finding in gone} == {frozenset({"flag", "kind", "y"})}


def test_columns_that_play_no_part_are_not_named():
    reference, current = relabelled(0), relabelled(1)
    reference["y"], current["y"] = reference["a"] > 0.5, np.random.default_rng(2).random(1000) < 0.3
    found = {(finding.detail["side"], frozenset(finding.columns)) for finding in cases(reference, current).findings}
    assert found == {(side, frozenset({"a", "y"})) for side in ("reference", "current")}


def test_a_changed_rule_lowers_the_reference_prototypes_f1():
    reference, current = calm_pair(1500)
    reference["late"], current["late"] = reference["items"] > 2, current["items"] <= 2
    report = cases(reference, current, target="late")
    assert report.metrics["cases/reference_prototypes_f1/reference"] > 0.9
    assert report.metrics["cases/reference_prototypes_f1/current"] < 0.1
    grid = titled(report, "each class")
    target, items = grid.columns.index("late"), grid.columns.index("items")
    assert {(row[0], row[target], row[items] > 2) for row in grid.rows} == {
        ("reference", True, True),
        ("reference", False, False),
        ("current", True, False),
        ("current", False, True),
    }


def test_targets_without_classes_or_without_current_labels_are_noted(campaign):
    reference, current = (frame.head(600) for frame in campaign)
    assert any("over 20 values" in note for note in cases(reference, current, target="amount").notes)
    report = cases(reference, current.drop(columns="returned"), target="returned")
    assert {row[0] for row in titled(report, "each class").rows} == {"reference"}
    assert "cases/reference_prototypes_f1/current" not in report.metrics


def test_sampled_rows_keep_their_input_positions_among_thousands_of_categories():
    reference, current = calm_pair(6000)
    for seed, frame in enumerate((reference, current)):
        frame["postcode"] = [f"P{code:05}" for code in np.random.default_rng(seed).integers(0, 2000, len(frame))]
        frame["dose"] = np.random.default_rng(seed + 2).random(len(frame)) * 1e-9
    current.loc[5000:, "dose"] += 2e-9
    (finding,) = of_side(cases(reference, current, {"sample_rows": 1000}), "current")
    assert finding.columns == ["dose"]
    assert min(finding.rows["current"]) >= 5000


def test_votes_without_signal_rarely_clear_the_bar():
    random, own = np.random.default_rng(0), np.arange(500) < 100
    assert sum(excess(random.random(500), own, Bar(0.01, 1.5, 0.005)).any() for _ in range(50)) == 0


def test_loading_the_engine_imports_nothing_heavy():
    code = "import sys, dsdiff_ops.engines.cases; sys.exit(bool({'pandas', 'sklearn', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=PROJECT).returncode == 0


@pytest.mark.slow
def test_a_segment_planted_in_adult():
    adult = shared_table("adult/adult_test.csv.gz")
    inside = ((adult["hours_per_week"] > 45) & (adult["occupation"] == "Sales")).to_numpy()
    is_current = np.random.default_rng(0).random(len(adult)) < np.where(inside, 0.85, 0.5)
    new = of_side(cases(adult[~is_current], adult[is_current]), "current")
    assert new
    for finding in new:
        assert inside[is_current][finding.rows["current"][0]]
        assert not inside[~is_current][finding.rows["reference"][0]]


def test_a_case_stands_under_the_finding_that_it_illustrates():
    report = audit(*drifted_pair(), engines=["segments", "cases"])
    (case,) = report.describing(illustrates=1)
    assert "is typical of finding 1." in case.text
    assert "%" not in case.text
    page = Path(report.run_uri, "report.html").read_text()
    assert page.count(case.text) == page.partition("</article>")[0].count(case.text) == 1
