"""The influence engine, on tables whose truth is known."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import influence_cases
from benchmarks.influence_cases import Case
from dsdiff_ops import audit
from dsdiff_ops.engines.influence.payloads import ImportanceChange
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import Terms
from dsdiff_ops.products import projection
from dsdiff_ops.products.importances import product as importances
from dsdiff_ops.products.importances import rashomon
from tests.helpers import shared_file

needs_treefarms = pytest.mark.skipif(rashomon.treefarms_library() is None, reason="TreeFARMS is not installed")
SMALL = {"thresholds": 6, "bootstraps": 4}


def sentence(finding):
    return finding.payload.sentence(finding, Terms())


def loans(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "debt": random.normal(size=rows).round(2),
            "age": random.integers(18, 80, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "noise": random.normal(size=rows),
        }
    )
    return table.assign(late=(table["debt"] > 0.3) ^ (random.random(rows) < 0.08))


def calm(rows=600):
    return Case(loans(rows, 1), loans(rows, 2), "late")


def new_rule(rows=1_000):
    """In the west, the old now pay late whatever their debt. Also returns the rows that go against the old rule."""
    case = calm(rows)
    changed = case.current.query("region == 'west' and age > 50 and debt <= 0.3").index
    case.current.loc[changed, "late"] = True
    return case, changed


def explain(case, settings=None, **options):
    return case.explain(SMALL | (settings or {}), **{"resamples": 10, "tries": 0} | options)


def shape(result, title):
    return next(found for found in result.evidence if title in found.title)


def says(result, words):
    return any(words in note for note in result.notes)


@pytest.fixture
def no_map(monkeypatch):
    """The first two dimensions stand in for PaCMAP, which takes longer than all the rest."""
    monkeypatch.setattr(projection, "flattened", lambda points, seed: points[:, [0, 2]])


@pytest.mark.parametrize("model", [pytest.param("rashomon", marks=needs_treefarms), "cart"])
def test_the_rows_behind_a_new_rule_are_blamed_and_described(model):
    case, changed = new_rule()
    result = explain(case, {"model": model}, curve=[0.02])
    first = result.findings[0]
    assert len(set(first.rows["current"])) == 50
    assert np.isin(first.rows["current"], changed).mean() >= 0.9
    assert first.payload.beyond_chance and not first.decides and first.p_value is None
    assert {"region", "age"} <= set(first.columns)
    assert "region is west" in sentence(first) and "started to matter" in sentence(first)
    assert result.metrics["alignment"] > 0.5 > 0.2 > result.metrics["alignment_random"]
    assert says(result, {"rashomon": "Rashomon sets (TreeFARMS)", "cart": "(CART), by way of the shap library"}[model])

    assert shape(result, "gap closes").x == [0, 20, 50]
    table = shape(result, "The influential rows beside")
    assert table.rows[0] == ["rows", 1_000, 1_000, 50]
    scores = [row[1] for row in result.evidence[-1].rows]
    assert scores == sorted(scores, reverse=True)
    columns, thresholds = shape(result, "each column"), shape(result, "each threshold")
    assert len(columns.series) == 3
    assert sum(columns.series["current"]) == pytest.approx(sum(thresholds.series["current"]), abs=1e-3)


@pytest.mark.slow
def test_150_flips_in_4000_rows_with_the_default_settings():
    case, changed = influence_cases.flipped(calm(4_000), "region == 'east' and age <= 33 and debt <= 0.3", seed=0)
    first = case.explain().findings[0]
    assert len(changed) > 140
    assert np.isin(first.rows["current"], changed).mean() >= 0.8
    assert first.payload.beyond_chance


def flipped_in_heloc(segment, seed):
    shared_file("heloc/heloc_dataset_v1.csv")
    calm = influence_cases.halves(influence_cases.heloc_table(), "RiskPerformance", 4_000, seed)
    return influence_cases.flipped(calm, segment, seed)


@pytest.mark.slow
@needs_treefarms
def test_flips_that_leave_a_segment_half_and_half_are_still_blamed():
    case, changed = flipped_in_heloc("NumInqLast6Mexcl7days > 3 and PercentTradesWBalance > 67", seed=1)
    first = case.explain(tries=0).findings[0]
    assert np.isin(first.rows["current"], changed).mean() >= 0.8
    assert "NumInqLast6Mexcl7days" in first.columns


@pytest.mark.slow
@needs_treefarms
def test_rows_whose_labels_changed_are_not_traded_for_rows_that_close_more_of_the_gap():
    case, changed = flipped_in_heloc("MSinceMostRecentInqexcl7days > 12", seed=101)
    assert np.isin(case.explain().findings[0].rows["current"], changed).mean() >= 0.8


@pytest.mark.slow
@needs_treefarms
def test_adult_men_against_women():
    shared_file("adult/adult_train.csv.gz")
    case = influence_cases.adult(seed=0)
    result = case.explain()
    assert result.metrics["alignment"] >= 0.3
    assert case.current["education_num"].iloc[result.findings[0].rows["current"]].mean() >= 12.5


def test_the_reference_can_be_trimmed_instead():
    case, changed = new_rule()
    first = explain(Case(case.current, case.reference, "late"), side="reference", rows=30).findings[0]
    assert first.rows["current"] == [] and len(first.rows["reference"]) == 30
    assert np.isin(first.rows["reference"], changed).mean() >= 0.9
    assert "30 reference rows" in sentence(first)


def test_algorithm_1_is_a_setting():
    case, _ = new_rule()
    printed, ours = (explain(case, ranking=ranking).findings[0].rows["current"] for ranking in ("algorithm_1", "gap"))
    assert len(printed) == 50 and printed != ours


def test_one_percent_of_a_large_side_is_listed_though_bootstraps_are_small():
    case, changed = new_rule(8_000)
    rows = explain(case, {"bootstrap_rows": 800}).findings[0].rows["current"]
    assert len(rows) == 80 and np.isin(rows, changed).mean() >= 0.9


def test_a_gap_that_may_be_chance_says_so_and_keeps_its_rows():
    result = explain(calm())
    first = result.findings[0]
    assert not first.payload.beyond_chance and "may be chance" in sentence(first)
    assert len(first.rows["current"]) == 10 and result.metrics["alignment"] is not None


@needs_treefarms
def test_a_new_rule_is_beyond_chance_though_twin_columns_trade_importance():
    case = calm(1_000)
    for table in (case.reference, case.current):
        table["debt_again"] = table["debt"] + table.pop("noise") / 100
        table["guest"] = (table["region"] == "west") & (table.pop("age") > 62)
        del table["region"]
    case.current.loc[case.current["guest"], "late"] = True
    result = explain(case, {"bootstraps": 10})
    first = result.findings[0]
    assert result.metrics["gap"] < result.metrics["gap_by_chance"]
    assert first.payload.beyond_chance and first.payload.beyond_chance_alone == ["guest"]
    assert sentence(first).startswith("What predicts late has changed: guest started to matter")
    assert "guest is true" in sentence(first)


@pytest.mark.parametrize(("cuts_moved", "words"), [(True, "matters at other values"), (False, "matters less")])
def test_a_column_matters_at_other_values_only_if_its_cuts_moved(cuts_moved, words):
    change = {"column": "debt", "reference": 0.4, "current": 0.34, "cuts_moved": cuts_moved}
    assert ImportanceChange(**change).verbs[0] == words


def test_identical_sides_rank_no_rows():
    table = loans(300, 0)
    first = explain(Case(table, table, "late")).findings[0]
    assert first.rows["current"] == [] and not first.payload.beyond_chance
    assert sentence(first).startswith("The same columns predict late")


@pytest.mark.parametrize("column", ["age", "region"])
def test_a_missing_value_can_be_the_rule(column):
    case = calm(1_000)
    for table in (case.reference, case.current):
        table[column] = table[column].mask(table.index % 6 == 0)
    case.current.loc[::6, "late"] = True
    first = explain(case).findings[0]
    assert f"{column} is missing" in sentence(first)
    assert all(row % 6 == 0 for row in first.rows["current"])


@pytest.mark.parametrize("kind", ["classes", "amount"])
def test_other_targets_get_cart_trees(kind):
    case = calm(1_000)
    west = case.current.query("region == 'west' and age > 50").index
    for table in (case.reference, case.current):
        table["late"] = table["debt"] if kind == "amount" else np.array(list("abc"))[np.digitize(table["debt"], [0, 1])]
        table["debt"] += table.pop("noise") / 2
    case.current.loc[west, "late"] = 4.5 if kind == "amount" else "a class that is new"
    result = explain(case)
    assert says(result, "need a target with two classes")
    assert np.isin(result.findings[0].rows["current"], west).mean() >= 0.9


@needs_treefarms
def test_a_vanished_rule_is_reported_without_ranking_rows():
    case = calm(2_000)
    case.current["late"] = np.random.default_rng(0).random(2_000) < 0.04
    result = explain(case)
    first = result.findings[0]
    assert says(result, "loosened on both sides")
    assert "debt stopped mattering" in sentence(first) and first.columns == ["debt"]
    assert first.rows["current"] == [] and first.payload.beyond_chance and "alignment" not in result.metrics


@needs_treefarms
def test_rare_labels_loosen_the_regularisation_until_a_rule_shows():
    case = calm(4_000)
    case.reference["late"], case.current["late"] = case.reference["debt"] > 2.4, case.current["noise"] > 2.4
    result = explain(case, {"regularisation": 0.016, "bound": 0.002})
    assert says(result, "loosened on both sides")
    assert result.findings[0].payload.model == "rashomon" and result.findings[0].payload.flat == []


@needs_treefarms
def test_a_risk_that_never_reaches_a_half_is_seen_by_cart_trees():
    case, random = calm(3_000), np.random.default_rng(0)
    for table, column in ((case.reference, "debt"), (case.current, "noise")):
        table["late"] = random.random(3_000) < np.where(table[column] > 0.5, 0.2, 0.01)
    result = explain(case)
    assert says(result, "no small tree beats")
    assert "debt stopped mattering" in sentence(result.findings[0])


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda case: Case(case.reference, case.current, None), "no target given"),
        (lambda case: Case(case.reference, case.current.drop(columns="late"), "late"), "current data has no labels"),
        (lambda case: Case(case.reference, case.current.assign(late=None), "late"), "current data has no labels"),
        (
            lambda case: Case(case.reference.assign(late=True), case.current, "late"),
            "reference data has only one class",
        ),
        (lambda case: Case(case.reference, case.current.head(30), "late"), "100 labelled rows a side, .* has 30"),
        (lambda case: Case(case.reference[["late"]], case.current[["late"]], "late"), "no column besides the target"),
    ],
)
def test_skips_name_their_reason(spoil, reason):
    with pytest.raises(NotApplicableError, match=reason):
        explain(spoil(calm(200)))


def test_unlabelled_rows_are_counted_and_positions_stay_true():
    case, changed = new_rule(1_400)
    case.current["late"] = case.current["late"].astype("boolean").mask(case.current.index % 4 == 0)
    result = explain(case)
    rows = result.findings[0].rows["current"]
    assert says(result, "no label in late were left out: 350")
    assert all(row % 4 for row in rows) and np.isin(rows, changed).mean() >= 0.9


def test_a_column_that_gives_the_label_away_is_named():
    case = calm()
    case.reference["fee"], case.current["fee"] = 0.0, case.current["late"] * (20 + case.current["noise"])
    leaks = [finding for finding in explain(case).findings if finding.kind == "leak"]
    assert [sentence(leak).split(":")[0] for leak in leaks] == ["fee gives late away in the current data"]


@needs_treefarms
def test_a_set_that_is_too_large_tightens_the_bound():
    result = explain(new_rule()[0], {"bound": 0.04, "max_trees": 60})
    assert says(result, "more than 60 trees in one set, so the Rashomon bound was tightened")
    assert result.findings[0].payload.model == "rashomon" and result.metrics["trees/current"] <= 60


@needs_treefarms
@pytest.mark.parametrize("when", ["at once", "while refitting"])
def test_a_crash_of_treefarms_leaves_a_full_answer(when, monkeypatch, tmp_path):
    case, changed = new_rule()
    if when == "while refitting":
        context = case.context(settings={"importances": SMALL})
        context.product(importances.Importances)
    (tmp_path / "child.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(rashomon, "_CHILD", tmp_path / "child.py")
    result = explain(case)
    assert says(result, "TreeFARMS crashed") and says(result, "while refitting") == (when == "while refitting")
    assert np.isin(result.findings[0].rows["current"], changed).mean() >= 0.9


def test_it_works_without_the_extra(monkeypatch):
    for module in ("shap", "treefarms"):
        monkeypatch.setitem(sys.modules, module, None)
    case, changed = new_rule()
    result = explain(case)
    assert says(result, "dsdiff_ops[influence]") and says(result, "SHAP on their leaves")
    assert np.isin(result.findings[0].rows["current"], changed).mean() >= 0.9


def test_a_monitor_keeps_its_thresholds_and_fits_the_reference_once(monkeypatch, home):
    first, later = calm(), Case(loans(600, 1), loans(600, 3), "late")
    later.current["noise"] += 1
    fitted = []
    for name in ("fit_importances", "resampled_importances"):
        real = getattr(importances, name)
        monkeypatch.setattr(importances, name, lambda *given, real=real: fitted.append(real.__name__) or real(*given))

    def thresholds(case, name, settings=None):
        return {*map(str, shape(explain(case, settings, name=name), "each threshold").labels)}

    fresh, kept = thresholds(later, "adhoc"), thresholds(first, "daily")
    fitted.clear()
    assert thresholds(later, "daily") == kept != fresh
    assert fitted == ["fit_importances"]
    assert thresholds(later, "daily", {"keep_thresholds": False}) == thresholds(later, "weekly") == fresh
    (home / "history" / "daily" / "thresholds").rename(home / "products" / "kept_thresholds")  # as format 1 had them
    assert thresholds(later, "daily") == kept
    shutil.rmtree(home / "products")
    assert thresholds(later, "daily") == kept


def test_a_monitor_is_told_when_its_thresholds_miss_a_column():
    explain(calm(), {"thresholds": 1}, name="daily")
    later = calm()
    later.current["late"] = later.current["region"] == "west"
    assert says(explain(later, {"thresholds": 1}, name="daily"), "None is on 'region'")


@pytest.mark.slow
def test_an_audit_draws_the_rows_and_logs_them_to_mlflow(no_map, home):
    from mlflow import MlflowClient

    case, _ = new_rule()
    tables = [table.rename(columns={"region": "x<script>"}) for table in (case.reference, case.current)]
    settings = {"importances": SMALL, "projection": {"sample_rows": 100}}
    report = audit(*tables, target="late", engines=["influence"], settings=settings, mlflow=True, out=home / "out")
    assert "<script>" in report.findings[0].text and "<script>" not in (home / "out" / "report.html").read_text()
    dots = next(found for found in report.evidence["influence"] if found.shape == "scatter").groups
    assert len(dots["influential rows"].x) == 50
    assert np.mean(dots["influential rows"].x) > 0.5  # x is the age, in standard deviations

    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("adhoc").experiment_id])
    assert run.data.metrics["influence/alignment"] == report.metrics["influence/alignment"]
    assert "influence/alignment_random" in run.data.metrics
    (table,) = (home / "mlartifacts").rglob("*-the-influential-rows.json")
    assert [row[0] for row in json.loads(table.read_text())["data"]] == report.findings[0].rows["current"]
