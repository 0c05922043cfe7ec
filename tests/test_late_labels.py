"""A model in a monitor: labels that come late, MLflow's models, and alerts."""

import json
import os
import time
from datetime import date, datetime

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from demo.data import stream, with_return_risk
from dsdiff_ops import InputError, audit, backtest
from dsdiff_ops.cli import main
from dsdiff_ops.model import Entry, Interval, ScoredWindow
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.scores import calls_for_retraining, scored_by_run, scored_windows
from dsdiff_ops.store.home import default_home
from tests.helpers import thorough, titles
from tests.models import customers, days, flipped, of_kind, scored, watch

INPUTS = ["tenure", "calls"]


def auc(rows, scores=None):
    return roc_auc_score(rows["status"] == "churned", rows["score"] if scores is None else scores)


class Late:
    """A monitor of one dated table, whose labels take some days."""

    def __init__(self, folder, table, delay=2, **keys):
        self.folder, self.table, self.delay = folder, table, delay
        table.drop(columns="status").to_parquet(folder / "rows.parquet")
        labels = {"source": "labels.csv", "key": "customer_id"}
        own = {"source": "rows.parquet", "target": "status", "prediction": "score", "labels": labels}
        (folder / "churn.yaml").write_text(json.dumps(own | {"engines": ["segments"]} | keys))

    def day(self, day):
        return self.table[self.table["day"] == pd.Timestamp(2026, 3, day)]

    def run(self, day, **options):
        known = self.table[self.table["day"] <= pd.Timestamp(2026, 3, day) - pd.Timedelta(days=self.delay)]
        known[["status", "customer_id"]].sample(frac=1, random_state=0).to_csv(self.folder / "labels.csv", index=False)
        report = audit(config=self.folder / "churn.yaml", at=f"2026-03-{day:02}", **options)
        assert report.error is None, report.error
        return report


def logged(home, name):
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id], run_view_type=3)
    return sorted(runs, key=lambda run: run.info.start_time)


def test_late_labels_update_earlier_windows_and_the_alert_names_the_one_that_fell(tmp_path, home, receiver, capsys):
    table = days(19)
    table = flipped(table, table["day"].isin(pd.to_datetime(["2026-03-14", "2026-03-15"])) & (table["plan"] != "max"))
    monitor = Late(tmp_path, table, alerts=[{"url": receiver.url}])
    reports = {day: monitor.run(day, mlflow=day < 17) for day in range(13, 19)}
    assert [one.verdict for one in reports.values()] == ["no_drift"] * 3 + ["drift", "drift", "no_drift"]
    assert titles(receiver) == ["Drift", "Resolved"]
    alert = receiver.alerts[0]["message"]
    assert f"the model was worse in the window of 2026-03-14: its ROC AUC was {auc(monitor.day(14)):.3f}" in alert
    assert "Retrain: on held-out recent rows" in alert and len(alert) < 1_000
    assert reports[17].findings[0].id == reports[16].findings[0].id

    first, second, *later = logged(home, "churn")
    assert [run.data.metrics["performance/roc_auc/current"] for run in (first, second)] == pytest.approx(
        [auc(monitor.day(day)) for day in (13, 14)]
    )
    assert second.data.metrics["performance/labelled"] == 1 and "Labels show" in second.data.tags["mlflow.note.content"]
    assert ["performance/roc_auc/current" in run.data.metrics for run in later] == [False, False]
    (lines,) = [run for run in logged(home, "churn trends") if run.info.lifecycle_stage == "active"]
    points = MlflowClient(f"sqlite:///{home}/mlflow.db").get_metric_history(
        lines.info.run_id, "system/roc_auc/measured"
    )
    assert [point.value for point in points] == pytest.approx([auc(monitor.day(day)) for day in (13, 14)])
    assert main(["review", "churn", "--accept", "--run", "2026-03-13"]) == 0  # logs that run again
    assert [run.info.lifecycle_stage for run in logged(home, "churn")] == ["active"] * 4

    capsys.readouterr()
    main(["history", "churn", "--json"])
    past = {run["date"]: run["metrics"] for run in json.loads(capsys.readouterr().out)["runs"]}
    assert past["2026-03-16"]["performance/roc_auc/current"] == pytest.approx(auc(monitor.day(16)))
    errors = [
        abs(one["performance/roc_auc/estimated"] - one["performance/roc_auc/current"])
        for one in past.values()
        if one["performance/labelled"]
    ]
    assert reports[18].metrics["performance/roc_auc/estimate_error"] == pytest.approx(np.mean(errors))
    entries = Journal.of(default_home(), "churn").entries
    assert [calls_for_retraining(entries, entry) for entry in entries] == [False] * 3 + [True, False, False]


def test_a_rerun_keeps_the_late_labels_of_its_window_and_a_correction_gets_its_own(tmp_path):
    monitor = Late(tmp_path, table := days(17), delay=1)

    def measured():
        return next(
            one for one in scored_windows(Journal.of(default_home(), "churn").entries) if one.label == "2026-03-13"
        )

    for day in (13, 14, 13):
        monitor.run(day)
    assert measured().measured["roc_auc"] == pytest.approx(auc(monitor.day(13)))
    monitor = Late(tmp_path, table[table.index % 5 > 0], delay=1)
    monitor.run(13)
    assert measured().measured == {}
    monitor.run(15)
    assert measured().measured["roc_auc"] == pytest.approx(auc(monitor.day(13)))


def test_the_history_takes_the_figure_that_was_measured_last():
    def entry(day, hour, figure):
        window = ScoredWindow(
            start=0, length=1, label="", rows=9, labelled=1, run="m/0", digest="0", measured={"roc_auc": figure}
        )
        known = {"monitor": "m", "run": f"m/{day}", "verdict": "no_drift", "digest": str(day), "scored": [window]}
        return Entry(at=datetime(2026, 3, 9, hour), interval=Interval.of(day, day + 1), **known)

    with_mended_labels, later_day = entry(0, 2, 0.9), entry(1, 1, 0.5)
    assert [one.measured for one in scored_windows([with_mended_labels, later_day])] == [{"roc_auc": 0.9}]


def test_a_day_of_bad_chances_fails_only_its_own_run(tmp_path):
    table = days(15)
    monitor = Late(
        tmp_path, table.assign(score=table["score"].mask(table["day"] == "2026-03-13", 100 * table["score"])), 1
    )
    with pytest.raises(AssertionError, match="outside 0 to 1"):
        monitor.run(13)
    assert monitor.run(14).model.basis == "estimated"


def test_the_run_that_only_gathered_a_reference_gets_its_labels_too(tmp_path):
    (tmp_path / "churn.yaml").write_text("reference: {rolling: 3}")
    windows = [customers(400, seed) for seed in range(3)]
    for day, rows in enumerate(windows, 1):
        labels = {"source": windows[0][: 400 * (day == 3)], "key": "customer_id"}
        watch(None, rows.drop(columns="status"), config=tmp_path / "churn.yaml", labels=labels, at=f"2026-03-0{day}")
    entries = Journal.of(default_home(), "churn").entries
    assert scored_by_run(entries)[entries[0].run].measured["roc_auc"] == pytest.approx(auc(windows[0]))


def test_a_prune_keeps_what_waits_for_labels(tmp_path):
    monitor = Late(tmp_path, days(17), delay=3)
    for day in (13, 14, 15):
        monitor.run(day)
    assert main(["prune", "--keep-days", "0", "--keep-runs", "0"]) == 0
    assert monitor.run(16).metrics["performance/roc_auc/estimates_checked"] == 1


def test_a_backtest_hides_labels_for_their_delay_even_past_the_rolling_reference():
    table = days(52, 150)
    table = flipped(table, table["day"] == "2026-03-31")
    labels = {"source": table[["customer_id", "status"]], "key": "customer_id", "delay": "17d"}
    result = backtest(table.drop(columns="status"), "day", "1d", since="2026-03-29", prediction="score", labels=labels)
    assert [(one.label, *one.events.values()) for one in result.windows if one.alerts] == [
        ("2026-04-17", "new"),
        ("2026-04-18", "resolved"),
    ]
    assert "window of 2026-03-31" in next(one for one in result.windows if one.alerts).findings[0].text
    assert all("performance/roc_auc/estimated" in one.metrics for one in result.windows)
    assert sum("performance/roc_auc/current" in one.metrics for one in result.windows) == len(result.windows) - 17


@thorough
def test_a_slow_decay_is_one_incident_that_stays_open():
    table = days(44, 500)
    age = (table["day"] - pd.Timestamp("2026-03-14")).dt.days.clip(0)
    table = flipped(table, np.random.default_rng(0).random(len(table)) < 0.007 * age)
    result = backtest(table, "day", "1d", since="2026-03-14", target="status", prediction="score")
    said = [event for window in result.windows for event in window.events.values()]
    assert said[-3:].count("new") == 1 and said[-1] != "resolved"
    assert all(window.findings[0].kind == "performance" for window in result.windows[-15:])


def test_labels_join_by_keys_of_other_types_and_from_a_database(tmp_path):
    import sqlite3

    reference, current = (customers(1_500, seed).assign(customer_id=np.arange(1_500) + 1_500 * seed) for seed in (1, 2))
    labels = current[["customer_id", "region", "status"]].astype(str).rename(columns=str.upper)
    with sqlite3.connect(tmp_path / "labels.sqlite") as database:
        labels.to_sql("outcomes", database, index=False)
    source = {"uri": f"sqlite:///{tmp_path}/labels.sqlite", "table": "outcomes"}
    for keys in ({"source": source, "key": "customer_id"}, {"source": labels, "key": ["region", "customer_id"]}):
        report = watch(reference, current.drop(columns="status"), labels=keys)
        assert (report.verdict, report.metrics["performance/roc_auc/current"]) == (
            "no_drift",
            pytest.approx(auc(current)),
        )
    absent = watch(
        reference, current.drop(columns="status"), labels={"source": tmp_path / "none.csv", "key": "customer_id"}
    )
    assert "No labels could be read" in absent.summary and "performance/roc_auc/estimated" in absent.metrics


def test_a_channel_can_hear_only_of_what_touches_the_model(tmp_path, receiver):
    (tmp_path / "m.yaml").write_text(
        json.dumps({"prediction": "score", "alerts": [{"url": receiver.url, "only_model": True}]})
    )
    reference, current = customers(3_000, 1), customers(2_000, 2).assign(shoe_size=np.nan)
    assert watch(reference, current, config=tmp_path / "m.yaml", at="2026-03-01").verdict == "drift"
    assert receiver.alerts == []
    watch(reference, scored(current.assign(calls=np.nan)), config=tmp_path / "m.yaml", at="2026-03-02")
    (alert,) = receiver.alerts
    assert "calls" in alert["message"] and "shoe_size" not in alert["message"]


@pytest.fixture
def register(home, tmp_path, monkeypatch):
    home.mkdir()
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow.db")

    def register(model, rows, inputs=INPUTS, dataset=None):
        with mlflow.start_run(experiment_id="0"):
            if dataset:
                mlflow.log_input(dataset, context="training")
            keys = {"pip_requirements": [], "serialization_format": "cloudpickle", "registered_model_name": "churn"}
            signature = mlflow.models.infer_signature(rows[inputs])
            info = mlflow.sklearn.log_model(
                model.fit(rows[inputs], rows["status"]), name="model", signature=signature, **keys
            )
        MlflowClient().set_registered_model_alias("churn", "live", info.registered_model_version)
        return model, info.model_id

    yield register
    mlflow.set_tracking_uri(None)
    os.environ.pop("MLFLOW_TRACKING_URI", None)


def test_a_registered_model_scores_both_sides_and_a_new_version_starts_anew(register, tmp_path, home):
    table = days(18).drop(columns="score")
    monitor = Late(tmp_path, table, delay=1, prediction=None, model="models:/churn@live")
    first, model_id = register(LogisticRegression(), customers(2_000, 1))
    for day in (13, 14):
        monitor.run(day, mlflow=True)
    weaker, _ = register(LogisticRegression(), customers(2_000, 1), ["calls"])
    reports = [monitor.run(day, mlflow=True) for day in (15, 16)]
    assert [(one.verdict, one.model.model.version) for one in reports] == [("no_drift", "2")] * 2
    runs = logged(home, "churn")
    for run, day, model in zip(runs, (13, 14, 15), (first, first, weaker), strict=False):
        scores = model.predict_proba(monitor.day(day)[model.feature_names_in_])[:, 0]
        assert run.data.metrics["performance/roc_auc/current"] == pytest.approx(auc(monitor.day(day), scores))
    assert [run.data.tags["model"] for run in runs] == ["models:/churn/1"] * 2 + ["models:/churn/2"] * 2
    assert "performance/roc_auc/current" in {one.key for one in MlflowClient().get_logged_model(model_id).metrics}

    os.environ.pop("MLFLOW_TRACKING_URI")
    replay = backtest(table, "day", "1d", since="2026-03-16", target="status", model="models:/churn/1")
    assert replay.windows[-1].metrics["performance/roc_auc/current"] == pytest.approx(
        auc(monitor.day(18), first.predict_proba(monitor.day(18)[INPUTS])[:, 0])
    )
    sides = (customers(500, seed).drop(columns=["calls", "score"]) for seed in (1, 2))
    assert (
        "needs 'calls', which the reference data lacks" in watch(*sides, prediction=None, model="models:/churn/1").error
    )
    assert "cannot be read from MLflow" in watch(table, table, prediction=None, model="models:/churn@gone").error


def test_a_model_with_one_output_and_categories_by_its_logged_id(register):
    import lightgbm

    training, reference, current = (customers(1_500, seed).drop(columns="score") for seed in (1, 2, 3))
    inputs = lambda rows: rows[[*INPUTS, "plan"]].astype({"plan": "category"})  # noqa: E731
    booster = lightgbm.train(
        {"objective": "binary", "verbosity": -1},
        lightgbm.Dataset(inputs(training), training["status"] == "churned"),
        20,
    )
    with mlflow.start_run(experiment_id="0"):
        uri = mlflow.lightgbm.log_model(booster, name="model", pip_requirements=[]).model_uri
    report = watch(reference, current, prediction=None, model=uri)
    assert report.metrics["performance/roc_auc/current"] == pytest.approx(
        auc(current, booster.predict(inputs(current)))
    )


def test_a_models_training_data_is_checked_and_does_not_flatter_it(register, tmp_path, monkeypatch):
    training = customers(3_000, 1).drop(columns="score")
    training.to_csv(tmp_path / "training.csv", index=False)
    dataset = mlflow.data.from_pandas(training, source=str(tmp_path / "training.csv"))
    register(RandomForestClassifier(20, random_state=0), training, [*INPUTS, "bill", "shoe_size"], dataset)
    (tmp_path / "m.yaml").write_text(json.dumps({"reference": {"model": "models:/churn@live"}}))
    current, keys = customers(3_000, 2).drop(columns="score"), {"config": tmp_path / "m.yaml", "prediction": None}
    assert watch(None, current, model="models:/churn@live", **keys).verdict == "no_drift"
    assert of_kind(
        watch(None, flipped(current, current.index % 3 == 0), model="models:/churn@live", **keys), "performance"
    )

    assert watch(training, current, prediction=None, model="models:/churn@live").verdict == "no_drift"

    monkeypatch.setattr(mlflow.pyfunc, "load_model", lambda *_: pytest.fail("a reference must not load its model"))
    time.sleep(0.01)
    training.to_csv(tmp_path / "training.csv", index=False)
    assert watch(None, current, **keys).reference == "the training data of version 1 of the model churn"
    current.to_csv(tmp_path / "training.csv", index=False)
    with pytest.raises(InputError, match="as it was logged: its digest differs"):
        watch(None, current, **keys)


def test_a_delta_table_is_read_at_the_version_that_was_logged(register, tmp_path):
    from deltalake import write_deltalake
    from mlflow.data.delta_dataset_source import DeltaDatasetSource
    from mlflow.data.meta_dataset import MetaDataset

    training = customers(900, 1)
    write_deltalake(tmp_path / "table", training)
    register(
        LogisticRegression(),
        training,
        dataset=MetaDataset(DeltaDatasetSource(str(tmp_path / "table"), delta_table_version=0)),
    )
    write_deltalake(tmp_path / "table", customers(500, 3).assign(bill=0.0), mode="overwrite")
    (tmp_path / "m.yaml").write_text(json.dumps({"reference": {"model": "models:/churn/1"}}))
    report = audit(None, customers(900, 2), config=tmp_path / "m.yaml", engines=["segments"])
    assert (report.verdict, report.datasets["reference"].rows) == ("no_drift", 900)


def test_rows_that_a_broken_input_made_unfamiliar_get_no_advice_to_recalibrate(tmp_path):
    table = stream(date(2026, 12, 30), 49, 1_200)
    is_broken = table["placed"].between("2026-12-19", "2026-12-20", "left") & (table["warehouse"] == "Munich")
    table = with_return_risk(table.assign(amount=table["amount"].mask(is_broken, 100 * table["amount"])))
    table.drop(columns="returned").to_parquet(tmp_path / "orders.parquet")
    keys = {"source": "orders.parquet", "prediction": "return_risk", "target": "returned", "engines": ["segments"]}
    keys["labels"] = {"source": "returns.parquet", "key": "order_id"}
    (tmp_path / "orders.yaml").write_text(json.dumps(keys))
    for day in ("2026-12-19", "2026-12-20"):
        table.loc[table["placed"] < day, ["order_id", "returned"]].to_parquet(tmp_path / "returns.parquet")
        report = audit(config=tmp_path / "orders.yaml", at=day)
    assert (report.model.cause, report.model.advice.action) == ("inputs", "fix_data")
    assert report.model.advice.text.startswith("For the rows of 2026-12-19")
