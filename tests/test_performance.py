"""Is the model still good? On two samples."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import dsdiff_ops
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.stats import draws
from tests.helpers import shared_file, shared_table
from tests.models import customers, flipped, of_kind, scored, watch

REFERENCE, CURRENT = customers(4_000, 1), customers(3_000, 2)


def auc(rows):
    return metrics.roc_auc_score(rows["status"] == "churned", rows["score"])


def unlabelled(rows):
    return rows.drop(columns="status")


def shuffled(rows):
    return rows.assign(score=np.random.default_rng(0).permutation(rows["score"]))


def harder(count=3_000):
    pool = customers(40_000, 3)
    return pool.sample(count, weights=0.02 + (pool["score"] * (1 - pool["score"])) ** 2 * 16, random_state=0)


def test_a_sound_model_is_measured_as_scikit_learn_would_and_raises_nothing():
    report, left = watch(REFERENCE, CURRENT), CURRENT["status"] == "churned"
    assert (report.verdict, report.model.advice.action) == ("no_drift", "nothing")
    assert (
        f"The model is sound: its ROC AUC is {auc(CURRENT):.3f}, against a usual {auc(REFERENCE):.3f}."
        in report.summary
    )
    assert report.model.text in report.page
    found = {key.removeprefix("performance/"): value for key, value in report.metrics.items()}
    assert found["log_loss/current"] == pytest.approx(metrics.log_loss(left, CURRENT["score"]), rel=1e-9)
    assert found["f1/current"] == pytest.approx(metrics.f1_score(left, CURRENT["score"] > 0.5), rel=1e-9)
    assert found["roc_auc/current_low"] < found["roc_auc/current"] < found["roc_auc/current_high"]
    assert found["roc_auc/estimated_low"] < auc(CURRENT) < found["roc_auc/estimated_high"]


@pytest.mark.parametrize("names", [("churned", "stayed"), ("stayed", "churned"), (True, False), (0, 1), ("Yes", "No")])
def test_the_class_of_a_chance_is_read_from_the_labels(names):
    worse = flipped(CURRENT, CURRENT.index % 4 == 0)
    sides = (
        one.assign(status=one["status"].map(dict(zip(("churned", "stayed"), names, strict=True))))
        for one in (REFERENCE, worse)
    )
    report = watch(*sides)
    assert report.metrics["performance/roc_auc/current"] == pytest.approx(auc(worse))
    assert report.metrics["segments/error/current"] == pytest.approx(
        ((worse.score > 0.5) != (worse.status == "churned")).mean()
    )
    assert report.findings[0].kind == "performance"


def test_true_beside_one_is_still_a_class_and_a_wrong_positive_is_not_called_sound():
    reference, current = (one.assign(status=one["status"] == "churned") for one in (REFERENCE, CURRENT))
    assert watch(reference, current.astype({"status": int})).metrics["performance/roc_auc/current"] == pytest.approx(
        auc(CURRENT)
    )
    assert "worse than chance" in watch(REFERENCE, CURRENT, positive="stayed").model.text


def test_labels_that_cannot_tell_ask_for_the_positive_class():
    assert "Set `positive`" in watch(shuffled(REFERENCE), shuffled(CURRENT)).error
    assert watch(shuffled(REFERENCE), shuffled(CURRENT), positive="churned").verdict == "no_drift"


@pytest.mark.parametrize("with_labels", [True, False])
@pytest.mark.parametrize(
    "fault", [shuffled, lambda rows: rows.assign(score=1 - rows.score), lambda rows: rows.assign(score=0.3)]
)
def test_broken_predictions_of_a_rare_class_are_one_finding(fault, with_labels):
    reference, current = customers(8_000, 1, -5.5), fault(customers(4_000, 2, -5.5))
    assert (reference["status"] == "churned").mean() < 0.03
    report = watch(reference, current if with_labels else unlabelled(current))
    assert [one.kind for one in report.deciding] == ["performance" if with_labels else "prediction"]
    assert (report.model.advice.action, report.model.is_trusted) == ("fix_data", with_labels)
    assert report.metrics["performance/roc_auc/estimated"] < 0.65


def test_predictions_are_compared_without_a_target_or_any_feature():
    higher = CURRENT.assign(score=CURRENT["score"] ** 0.3)
    (finding,) = audit(REFERENCE[["score"]], higher[["score"]], prediction="score", engines=["segments"]).deciding
    assert (
        finding.text
        == f"The model's mean prediction went from {REFERENCE.score.mean():.3g} to {higher.score.mean():.3g}."
    )
    assert watch(unlabelled(REFERENCE), unlabelled(CURRENT), target=None).verdict == "no_drift"


@pytest.mark.parametrize("how", ["labels", "predictions"])
def test_a_segment_where_the_model_broke_is_named(how):
    inside = CURRENT["region"] == "C"
    current = (
        flipped(CURRENT, inside)
        if how == "labels"
        else CURRENT.assign(score=CURRENT.score.mask(inside, shuffled(CURRENT).score))
    )
    report = watch(REFERENCE, current)
    (finding,) = of_kind(report, "performance")
    assert [(test.column, test.value) for test in finding.where] == [("region", ["C"])]
    assert (finding.detail["value"], finding.current) == pytest.approx((auc(current[inside]), inside.mean()))
    assert inside[finding.rows["current"]].all()
    assert (report.model.cause, report.model.advice.action) == (how, "retrain" if how == "labels" else "fix_data")


def test_a_harder_mix_is_estimated_split_and_needs_nothing():
    current = harder()
    early, late = watch(REFERENCE, unlabelled(current)), watch(REFERENCE, current)
    assert early.metrics["performance/roc_auc/estimated"] == pytest.approx(auc(current), abs=0.025)
    assert "an estimate cannot see" in early.summary and "estimated ROC AUC fell" in early.findings[0].text
    parts = late.findings[0].detail["split"]
    assert sum(parts.values()) == pytest.approx(auc(REFERENCE) - auc(current))
    assert [(one.model.cause, one.model.advice.action) for one in (early, late)] == [("mix", "nothing")] * 2


def test_a_changed_base_rate_calls_for_recalibration():
    report = watch(REFERENCE, scored(customers(3_000, 2, offset=0.8)))
    advice = report.model.advice
    assert (report.model.cause, advice.action, report.findings[0].detail["metric"]) == (
        "labels",
        "recalibrate",
        "brier",
    )
    assert report.findings[0].where == []
    assert advice.evidence["recalibrated"] < 0.85 * advice.evidence["now"]


@pytest.mark.parametrize("with_labels", [True, False])
@pytest.mark.parametrize("fault", [lambda cells: cells * 100, lambda cells: cells + 45, lambda cells: cells * np.nan])
def test_a_broken_input_outranks_a_larger_fault_that_does_not_matter(fault, with_labels):
    current = scored(CURRENT.assign(tenure=fault(CURRENT["tenure"]), shoe_size=np.nan))
    report = watch(REFERENCE, current if with_labels else unlabelled(current))
    costly, harmless = (one for one in report.deciding if one.impact)
    assert (costly.columns[0], costly.impact.touches, harmless.columns) == ("tenure", True, ["shoe_size"])
    assert harmless.text.endswith("It does not touch the model.")
    assert (report.model.advice.action, report.metrics["performance/estimate_trusted"]) == ("fix_data", 0)
    assert with_labels or "cannot be trusted, as tenure is broken" in report.summary


@pytest.mark.parametrize(
    "fault",
    [
        lambda rows: rows.rename(columns={"tenure": "bill", "bill": "tenure"}),
        lambda rows: rows.assign(tenure=rows["tenure"].to_numpy()[::-1]),
    ],
)
def test_inputs_that_are_swapped_or_misaligned_are_to_be_fixed_and_not_trained_on(fault):
    health = watch(REFERENCE, scored(fault(CURRENT))).model
    assert (health.cause, health.advice.action) == ("inputs", "fix_data")


def test_one_extreme_prediction_is_no_finding():
    reference, current = (unlabelled(one).assign(score=one["bill"]) for one in (REFERENCE, CURRENT))
    assert (
        of_kind(
            watch(reference, current.assign(score=current.score.mask(current.index == 5, 1e5)), target=None),
            "prediction",
        )
        == []
    )


def test_labels_of_one_class_measure_nothing_even_where_the_model_fell():
    worse = flipped(CURRENT, CURRENT.index % 3 == 0)
    report = watch(REFERENCE, worse.assign(status=worse["status"].where(worse["status"] == "churned")))
    assert (report.verdict, report.model.basis) == ("no_drift", "estimated")
    assert "nearly all of one class" in report.model.text


def test_an_estimate_on_unfamiliar_rows_is_given_and_not_trusted():
    pool = customers(12_000, 4)
    report = watch(pool[pool["tenure"] < 35], unlabelled(CURRENT[CURRENT["tenure"] > 40]))
    assert "performance/roc_auc/estimated" in report.metrics
    assert "cannot be trusted, as" in report.model.text and "unlike any in the reference" in report.model.text
    assert of_kind(report, "performance") == []


@pytest.mark.parametrize(
    "first", [lambda rows: np.where(rows.status == "churned", 0.9, 0.15), lambda rows: (rows.score > 0.4) * 0.9 + 0.03]
)
def test_labels_that_come_first_are_allowed_for(first):
    whole = customers(8_000, 5)
    part = whole.assign(status=whole["status"].where(np.random.default_rng(0).random(8_000) < first(whole)))
    report, known = watch(REFERENCE, part), part.dropna()
    truth, naive = (
        metrics.precision_score(one.status == "churned", one.score > 0.5)
        - metrics.brier_score_loss(one.status == "churned", one.score)
        for one in (whole, known)
    )
    found = report.metrics["performance/precision/current"] - report.metrics["performance/brier/current"]
    assert abs(found - truth) < min(0.035, abs(naive - truth) / 2)
    assert (report.verdict, f"{len(known) / 8_000:.0%} of rows with a label, allowing for" in report.summary) == (
        "no_drift",
        True,
    )


def test_limits_of_the_users_own():
    slightly = flipped(CURRENT, CURRENT.index % 12 == 0)
    assert "below your limit of 0.95" in watch(REFERENCE, CURRENT, metrics={"roc_auc": {"min": 0.95}}).findings[0].text
    assert (
        watch(REFERENCE, unlabelled(CURRENT), metrics={"log_loss": {"max": 0.2}}).findings[0].detail["basis"]
        == "estimated"
    )
    falls = [
        of_kind(watch(REFERENCE, slightly, metrics={"roc_auc": {"drop": drop}}), "performance") for drop in (0.03, 0.2)
    ]
    assert [len(one) for one in falls] == [1, 0]


def missed_value(labels, chances):
    return np.mean(5 * labels * (chances < 0.3) + (1 - labels) * (chances >= 0.3))


def test_metrics_of_the_users_own():
    worse, own = (
        flipped(CURRENT, CURRENT.index % 4 == 0),
        ["tests.test_performance:missed_value", "sklearn.metrics.matthews_corrcoef"],
    )
    report, left = watch(REFERENCE, worse, metrics=own), (worse["status"] == "churned") * 1
    assert report.metrics["performance/missed_value/current"] == pytest.approx(missed_value(left, worse["score"]))
    assert report.metrics["performance/matthews_corrcoef/current"] == pytest.approx(
        metrics.matthews_corrcoef(left, worse["score"] > 0.5)
    )
    assert report.metrics["performance/missed_value/estimated"] == pytest.approx(
        report.metrics["performance/missed_value/reference"], abs=0.04
    )
    assert (report.findings[0].detail["metric"], report.findings[0].detail["also"]) == (
        "missed_value",
        ["matthews_corrcoef"],
    )
    assert "cannot be imported" in watch(REFERENCE, CURRENT, metrics=["nowhere.metric"]).error


def three_classes(seed, count=2_500):
    rows, random = unlabelled(customers(count, seed)).drop(columns="score"), np.random.default_rng(seed)
    chances = softmax(np.column_stack([rows.tenure / 10, rows.calls * 1.2, np.full(count, 2.5)]), axis=1)
    labels = np.array(["keep", "call", "drop"])[(random.random(count)[:, None] > chances.cumsum(axis=1)).sum(axis=1)]
    return rows.assign(action=labels, p_keep=chances[:, 0], p_call=chances[:, 1], p_drop=chances[:, 2])


CHANCES = {"target": "action", "prediction": {"keep": "p_keep", "call": "p_call", "drop": "p_drop"}}


def test_several_classes_as_chances_and_as_classes():
    reference, current = three_classes(1), three_classes(2)
    report = watch(reference, current, **CHANCES)
    expected = metrics.roc_auc_score(current.action, current[["p_call", "p_drop", "p_keep"]], multi_class="ovr")
    assert (report.verdict, report.metrics["performance/roc_auc/current"]) == ("no_drift", pytest.approx(expected))
    assert report.metrics["performance/roc_auc/estimated"] == pytest.approx(expected, abs=0.02)
    swapped = current.rename(columns={"p_keep": "p_call", "p_call": "p_keep"})
    assert watch(reference, swapped, **CHANCES).model.cause == "predictions"

    def chosen(rows):
        columns = ["p_keep", "p_call", "p_drop"]
        return rows.drop(columns=columns).assign(guess=rows[columns].idxmax(axis=1).str[2:].str.upper())

    report = watch(chosen(reference), guessed := chosen(swapped), target="action", prediction="guess")
    assert report.metrics["performance/f1/current"] == pytest.approx(
        metrics.f1_score(guessed.action, guessed.guess.str.lower(), average="macro")
    )
    assert (report.findings[0].kind, "performance/roc_auc/current" in report.metrics) == ("performance", False)


def test_amounts():
    def bills(seed, extra=0.0):
        rows = unlabelled(customers(3_000, seed))
        noise = np.random.default_rng(seed).normal(size=3_000) * (1 + 2 * rows["calls"])
        return rows.assign(bill=60 + rows["tenure"] + noise + extra, score=60 + rows["tenure"])

    pool = pd.concat([bills(seed) for seed in (2, 3, 4)])
    busy = pool[pool["calls"] >= 4]
    found = watch(bills(1), busy.drop(columns="bill"), target="bill").metrics
    for name, theirs in {"mae": metrics.mean_absolute_error, "rmse": metrics.root_mean_squared_error}.items():
        assert found[f"performance/{name}/estimated"] == pytest.approx(theirs(busy.bill, busy.score), rel=0.12)
    assert watch(bills(1), bills(2, extra=9), target="bill").model.advice.action == "recalibrate"


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda rows: rows.assign(score=rows.score * 100), {}, "outside 0 to 1 .* Divide percentages"),
        (lambda rows: rows.assign(status=rows.status.mask(rows.index < 9, "paused")), {}, "unknown class 'paused'"),
        (lambda rows: rows, {"positive": "gone"}, "'gone' is unknown. Choose from"),
        (lambda rows: rows, {"metrics": ["mae"]}, "mae does not fit"),
        (
            lambda rows: rows,
            {"labels": {"source": pd.concat([CURRENT, CURRENT[:3]]), "key": "customer_id"}},
            "repeats 3 of its keys",
        ),
        (lambda rows: rows, {"labels": {"source": CURRENT, "key": "customer"}}, "Did you mean 'customer_id'"),
        (lambda rows: rows, {"prediction": None, "model": "/no/such/model"}, "cannot be read"),
    ],
)
def test_bad_input_is_named_and_the_data_is_still_audited(change, keys, message):
    report = watch(REFERENCE, change(CURRENT).assign(shoe_size=np.nan), **keys)
    assert pd.Series([report.error]).str.contains(message).all(), report.error
    assert ["shoe_size"] in [one.columns for one in report.deciding]


def test_chances_must_sum_to_one_and_the_command_says_so_with_its_exit_code(tmp_path, capsys):
    three_classes(1).to_csv(tmp_path / "a.csv", index=False)
    three_classes(2).assign(p_drop=0.9).to_csv(tmp_path / "b.csv", index=False)
    options = [
        "--target",
        "action",
        "--prediction",
        json.dumps(CHANCES["prediction"]),
        "--engines",
        "segments",
        "--no-mlflow",
    ]
    assert main(["audit", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), *options]) == 2
    assert "do not sum to one" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metrics": ["auc_roc"]}, "unknown metric"),
        ({"model": "models:/a/1"}, "Keep one"),
        ({"prediction": None, "metrics": ["f1"]}, "about a model"),
    ],
)
def test_keys_that_do_not_fit(keys, message):
    with pytest.raises(InputError, match=message):
        watch(REFERENCE, CURRENT, **keys)


def test_a_window_with_one_class_skips_what_needs_two():
    report = watch(REFERENCE, stayed := CURRENT[CURRENT["status"] == "stayed"])
    assert report.error is None and "performance/roc_auc/current" not in report.metrics
    assert report.metrics["performance/accuracy/current"] == pytest.approx((stayed.score <= 0.5).mean())
    assert any("all of one class" in note for note in report.notes)


def test_a_large_parquet_source_is_measured_on_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(draws, "_FEWEST_ROWS", 1_000)
    monkeypatch.setattr(draws, "_MOST_ROWS", 1_000)
    REFERENCE.to_parquet(tmp_path / "a.parquet")
    CURRENT.to_parquet(tmp_path / "b", partition_cols=["status"])
    report = watch(tmp_path / "a.parquet", tmp_path / "b")
    assert report.datasets["current"].sampled == 1_000
    found = [report.metrics[f"performance/roc_auc/{side}"] for side in ("reference", "current")]
    assert found == pytest.approx([auc(REFERENCE), auc(CURRENT)])


def test_redacted_values_stay_out_of_the_models_findings():
    current = flipped(CURRENT, CURRENT["region"] == "C")
    sides = (one.assign(region=one["region"] + "-secret") for one in (REFERENCE, current))
    report = watch(*sides, redact=["region"])
    assert of_kind(report, "performance") and "secret" not in report.page + json.dumps(report.to_dict())


def test_the_weights_make_the_reference_resemble_today(tmp_path):
    pool = customers(20_000, 6)
    current = pool.sample(
        4_000, weights=np.exp(pool["tenure"].clip(upper=60) / 20) * (1 + 2 * (pool["plan"] == "max")), random_state=0
    )
    rows = dsdiff_ops.weights(audit(REFERENCE, current, engines=["segments"], name="churn"))
    for values in (lambda one: one["tenure"], lambda one: one["plan"] == "max"):
        gap = values(current).mean() - values(REFERENCE).mean()
        assert np.average(values(rows), weights=rows["dsdiff_weight"]) == pytest.approx(
            values(current).mean(), abs=gap / 8
        )
    assert main(["weights", "churn", "--out", str(tmp_path / "w.parquet")]) == 0
    assert pd.read_parquet(tmp_path / "w.parquet")["dsdiff_weight"].tolist() == pytest.approx(
        rows["dsdiff_weight"].tolist()
    )


def test_elec2_alerts_on_the_week_that_the_model_lost_its_skill_and_not_on_the_others():
    rows = shared_table("elec2/electricity.csv.gz").drop(columns="date")[17_472:]
    model = HistGradientBoostingClassifier(random_state=0).fit(rows.iloc[:6_048, :-1], rows["class"][:6_048])
    rows = rows.assign(
        score=model.predict_proba(rows.iloc[:, :-1])[:, 1],
        at=pd.date_range("1997-05-05", periods=len(rows), freq="30min"),
    )
    weeks = [rows[start : start + 336] for start in range(6_048, len(rows), 336)]
    lost = weeks[26].assign(**{"class": np.roll(weeks[26]["class"], 24)})  # labels of half a day earlier
    reports = [watch(pd.concat(weeks[:26]), week, target="class") for week in (*weeks[26:30], lost)]
    assert [bool(of_kind(one, "performance")) for one in reports] == [False] * 4 + [True]


def test_beijings_winter_calls_for_retraining_and_not_for_a_new_thermometer():
    rows = pd.read_parquet(shared_file("beijing_air/beijing_air.parquet")).dropna(subset="PM2.5")
    rows = rows[rows["time"].dt.year == 2015].sample(frac=0.4, random_state=0)
    inputs, month = ["TEMP", "PRES", "DEWP", "WSPM", "NO2"], rows["time"].dt.month
    summer, winter = rows[month.between(5, 8)], rows[month == 12]
    model = HistGradientBoostingRegressor(random_state=0).fit(summer[inputs][:7_000], summer["PM2.5"][:7_000])
    sides = (one[[*inputs, "PM2.5"]].assign(score=model.predict(one[inputs])) for one in (summer[7_000:], winter))
    report = watch(*sides, target="PM2.5")
    assert (report.model.cause, report.model.advice.action) == ("unfamiliar", "retrain")
    assert not any("is measured" in one.text for one in report.deciding)
