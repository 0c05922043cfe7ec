"""MLflow and alerts, with a real store and a real webhook."""

import json
import re
from pathlib import Path

import pytest
from mlflow import MlflowClient

from demo.stack import free_port
from dsdiff_ops import audit
from dsdiff_ops.cli import main
from dsdiff_ops.config import Tracking
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Channel, Finding, Payload, Report
from dsdiff_ops.publish.alerts import send_alerts
from dsdiff_ops.publish.links import note_pages
from dsdiff_ops.publish.messages import Shown, compose
from dsdiff_ops.publish.tracking import log_to_mlflow
from dsdiff_ops.runner import Run
from tests.helpers import Daily, browser_page, calm_pair, drifted_pair, judge

HOSTILE = ["<script>alert(1)</script>", "{{ 7*7 }}", "=SUM(A1)", "<!channel>", "[x](http://127.0.0.1/)", "$\\x$ 数 50%"]


def client_and_runs(home, experiment):
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_one_complete_run_per_audit(home):
    report = audit(*drifted_pair(), "returned", ["neighbourhoods", "columns"], name="orders", mlflow=True)
    link = log_to_mlflow(report.run_uri, Tracking())
    client, (run,) = client_and_runs(home, "orders")
    run_id = run.info.run_id
    assert (run.info.status, run.data.tags["verdict"]) == ("FINISHED", "drift")
    assert run_id in link
    assert run.data.tags["mlflow.note.content"] == report.summary
    assert run.data.metrics.items() >= report.metrics.items()
    assert all(len(client.get_metric_history(run_id, key)) == 1 for key in run.data.metrics)
    assert run.data.params.items() >= {"target": "returned", "neighbourhoods.alpha": "0.005"}.items()
    inputs = {given.dataset.name: given.dataset.digest for given in client.get_run(run_id).inputs.dataset_inputs}
    assert inputs == {side: dataset.digest for side, dataset in report.datasets.items()}
    assert {"report.html", "report.json", "neighbourhoods", "columns"} <= {
        a.path for a in client.list_artifacts(run_id)
    }
    assert {Path(a.path).suffix for a in client.list_artifacts(run_id, "neighbourhoods")} == {".svg", ".json"}
    assert str(home) in run.info.artifact_uri

    changed = report.model_copy(update={"metrics": report.metrics | {"columns/moved": 99}})
    Run(report.run_uri).save_report(changed, Run(report.run_uri).entry())
    log_to_mlflow(report.run_uri, Tracking())
    log_to_mlflow(report.run_uri, Tracking())
    new, old = client_and_runs(home, "orders")[1]
    assert [metric.value for metric in client.get_metric_history(new.info.run_id, "columns/moved")] == [99]
    assert (old.info.run_id, old.info.run_name) == (run_id, f"{new.info.run_name} (replaced)")
    assert (old.data.tags["replaced_by"], new.data.tags["replaces"]) == (new.info.run_id, run_id)
    assert old.data.tags["mlflow.note.content"].count(f"/runs/{new.info.run_id}") == 1


def test_with_mlflow_down_the_report_and_the_alert_still_come(tmp_path, monkeypatch, receiver, capsys):
    for name, frame in zip("ab", drifted_pair(), strict=True):
        frame.to_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "m.yaml").write_text("reference: a.parquet\ncurrent: b.parquet\nalerts: [{env: HOOK}]")
    monkeypatch.setenv("HOOK", receiver.url)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    assert main(["audit", "--config", str(tmp_path / "m.yaml"), "--engines", "segments"]) == 0
    (alert,) = receiver.alerts
    assert Path(alert["message"].split()[-1]).exists()
    error = capsys.readouterr().err
    assert "not logged to MLflow" in error
    assert "hunter2" not in error


def test_a_delivery_is_retried_until_it_is_on_record_and_then_never(receiver):
    run_uri, channels = judge(*drifted_pair()).run_uri, [Channel(url=receiver.url)]
    receiver.status = 500
    with pytest.raises(DsdiffError, match="did not accept"):
        send_alerts(run_uri, channels)
    receiver.status = 200
    assert [send_alerts(run_uri, channels) for _ in range(2)] == [1, 0]
    assert len(receiver.alerts) == 1


def test_an_alert_from_the_outbox_links_to_the_report_alone_without_the_login(tmp_path, monkeypatch, receiver):
    daily, receiver.status = Daily(tmp_path, receiver.url), 500
    daily.configure(name="a&b #1")
    with monkeypatch.context() as shell:
        shell.setenv("DSDIFF_PAGES_URL", "https://me:hunter2@pages.test/dsdiff/?token=hunter2")
        run = Path(daily.run(1, 0.1).run_uri)
    receiver.status = 200
    assert main(["publish"]) == 0
    (alert,) = receiver.alerts
    assert alert["title"] == "Drift: a&b #1, 2026-03-01"
    assert alert["message"].endswith(f"\nReport: https://pages.test/dsdiff/report?monitor=a%26b+%231&run={run.name}")
    assert "hunter2" not in (run / "pages.json").read_text()


def test_the_pages_have_no_report_of_a_run_without_a_name(receiver):
    run = Run(judge(*drifted_pair()).run_uri)
    note_pages(run, "https://pages.test")
    send_alerts(run.folder.uri, [Channel(url=receiver.url)])
    assert "pages.test" not in receiver.alerts[0]["message"]


def test_no_drift_is_silent_unless_asked_for(receiver):
    run_uri = judge(*calm_pair()).run_uri
    assert send_alerts(run_uri, [Channel(url=receiver.url)]) == 0
    assert send_alerts(run_uri, [Channel(url=receiver.url, when=["no_drift"])]) == 1


@pytest.mark.parametrize("length", [10, 300, 5000])
@pytest.mark.parametrize("path", [0, 330, 2000])
def test_an_alert_is_short_and_keeps_its_date_and_whole_links(length, path):
    page = f"http://127.0.0.1/{'p' * path}" if path else None
    findings = [Finding(kind="segment", text="<a " * length, decides=True)] * 40
    report = Report(monitor="m" * 200, verdict="drift", summary="", lead="y" * length, findings=findings)
    alert = compose(report, Shown("2026-03-01 14:00", "", link := "http://127.0.0.1/" + "z" * 150, page))
    assert len(f"{alert.title}\n{alert.body}") < 1000
    assert alert.title.endswith(", 2026-03-01 14:00")
    assert alert.body.endswith(f"more.\nReport: {page}\nIn MLflow: {link}" if path == 330 else f"more.\n{link}")
    assert "\n1. " in alert.body


@pytest.mark.slow
def test_users_text_stays_text_and_the_page_fits(home, receiver):
    reference, current = drifted_pair()
    for frame in (reference, current):
        frame["channel"] = frame["channel"].replace({"store": " ".join(HOSTILE[3:5]), "web": HOSTILE[0]})
        frame.rename(
            columns=dict(zip(["age", "channel", "items", "amount"], HOSTILE[:3] + HOSTILE[5:], strict=True)),
            inplace=True,
        )
    report = audit(reference, current, "returned", name=HOSTILE[3], mlflow=True)
    assert {state.status for name, state in report.engines.items() if name not in ("attributes", "summary")} == {"ok"}
    assert HOSTILE[0] in report.summary
    send_alerts(report.run_uri, [Channel(url=receiver.url)])
    (run,) = client_and_runs(home, HOSTILE[3])[1]
    assert len(run.data.metrics) > len(report.metrics)
    markdown = run.data.tags["mlflow.note.content"] + Path(report.run_uri, "summary.md").read_text()
    for text in (markdown, json.dumps(receiver.alerts, ensure_ascii=False)):
        assert not re.search(r"<script|<!channel|[^\\]\]\(", text)
    assert "{{ 7*7 }}" in receiver.alerts[0]["message"]

    page_file = Path(report.run_uri, "report.html")
    assert page_file.stat().st_size < 2_000_000
    with browser_page(width=625) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_file.as_uri())
        assert page.locator("script:not([id]), a:not([href^='#'])").count() == 0
        assert HOSTILE[0] in page.locator("article").first.inner_text() + page.locator("header").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 625
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert [url for url in requests if not url.startswith("data:")] == [page_file.as_uri()]


@pytest.mark.parametrize(("verdict", "beyond_chance"), [("drift", True), ("drift", False), ("no_drift", True)])
def test_only_a_gap_beyond_chance_reaches_the_alert(verdict, beyond_chance):
    gap = Finding(kind="influential_rows", text="Age matters more.", payload=Payload(beyond_chance=beyond_chance))
    alert = compose(Report(monitor="m", verdict=verdict, summary="", findings=[gap]), Shown("2026-03-01", ""))
    assert (gap.text in alert.body) == (verdict == "drift" and beyond_chance)
