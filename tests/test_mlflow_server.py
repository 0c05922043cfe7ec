"""A real MLflow server, with logins and with its artifacts on S3."""

import json
import os
import re
import shutil
from base64 import b64encode
from itertools import product
from pathlib import Path
from urllib.parse import quote

import mlflow
import pytest
from sklearn.linear_model import LogisticRegression

from demo.data import orders
from demo.stack import free_port
from dsdiff_ops import audit, backtest
from dsdiff_ops.cli import main
from dsdiff_ops.config import Tracking
from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import ModelVersion
from dsdiff_ops.monitor.registry import model_version
from dsdiff_ops.products.predictions.loading import load_model
from dsdiff_ops.publish.tracking import log_to_mlflow, logged_link, ui_url
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.mlflow_login import mlflow_login
from tests import servers
from tests.helpers import Daily, browser_page, calm_pair, judge
from tests.servers import PASSWORD

pytestmark = pytest.mark.slow
LOGIN = {"MLFLOW_TRACKING_USERNAME": "auditor", "MLFLOW_TRACKING_PASSWORD": PASSWORD}
BROWSER_LOGIN = {"Authorization": f"Basic {b64encode(f'auditor:{PASSWORD}'.encode()).decode()}"}
SCREENS = {"desktop": {"width": 1400, "height": 900}, "phone": {"width": 390, "height": 844}}
ARTIFACTS = "ajax-api/2.0/mlflow-artifacts/artifacts"
WITHOUT_THE_ASSISTANT = "localStorage['mlflow.assistant.fab.autoOpenedOnFirstLoad_v1'] = true"
RUN_NAMES = """[...document.querySelectorAll('.ag-row a[href*="/runs/"]')]
    .sort((a, b) => a.closest('.ag-row').ariaRowIndex - b.closest('.ag-row').ariaRowIndex).map(a => a.textContent)"""
FIRST_CHART = """() => {
    const chart = document.querySelector('.js-plotly-plot'), line = chart?.data?.find(one => one.x?.length);
    return line && chart.querySelector('.js-line') && {
        axis: chart.layout.xaxis.type, days: line.x.map(time => new Date(time).getUTCDate()), values: line.y,
        is_line: line.type == 'scatter',
    };
}"""


@pytest.fixture(scope="module")
def bucket():
    with servers.s3() as store:
        yield store


@pytest.fixture(scope="module")
def server(bucket, tmp_path_factory):
    with servers.mlflow_with_logins(tmp_path_factory.mktemp("mlflow")) as server:
        yield server


@pytest.fixture
def shell(monkeypatch, tmp_path):
    """Changes to a shell that has only these of MLflow's variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    def enter(uri=None, **variables):
        for name in ("MLFLOW_TRACKING_URI", "DSDIFF_MLFLOW_UI", "AIRFLOW_CONN_TRACKING", *LOGIN):
            monkeypatch.delenv(name, raising=False)
        for name, value in (variables | ({"MLFLOW_TRACKING_URI": uri} if uri else {})).items():
            monkeypatch.setenv(name, str(value))

    return enter


@pytest.fixture
def name(request, server, shell):
    """Of the monitor. The shell is one that logs to the server."""
    shell(server.url, **LOGIN)
    return "".join(filter(str.isalnum, request.node.name))[-60:]


def audited(name, mlflow=True):
    reference, current = calm_pair(200)
    reference.to_parquet("reference.parquet")
    return Run(judge("reference.parquet", current, name=name, mlflow=mlflow).run_uri)


def rerun(home, run):
    """With other metrics, so that the run in MLflow is replaced."""
    own = Run.within(Folder.at(str(home)), run.identity)
    metrics = own.report().metrics
    own.save_report(own.report().but(metrics={key: value + 1 for key, value in metrics.items()}), own.entry())
    log_to_mlflow(own.folder.uri, Tracking())


def stages(server, name):
    return [run["state"] for run in server.runs(name) if run["lifecycle_stage"] == "active"]


def as_first_released(run, server):
    record = run.folder.read_record("mlflow.json")
    old = {key: record[key] for key in ("experiment_id", "run_id", "link", "settings", "tags")}
    run.folder.write("mlflow.json", json.dumps(old | {"format_version": 1}).encode())
    for key in ("dsdiff.claim", "dsdiff.home", "dsdiff.folder"):
        tag = {"run_id": record["run_id"], "key": key}
        server.call("POST", "api/2.0/mlflow/runs/delete-tag", json=tag).raise_for_status()


def waiting(home):
    return len([*home.glob("outbox/*")])


def test_two_homes_with_the_same_run_keep_a_run_each(server, name, home, tmp_path):
    run = audited(name, mlflow=False)
    shutil.copytree(home, staging := tmp_path / "staging")
    for one in (home, staging, staging):
        rerun(one, run)
    assert stages(server, name) == ["current", "replaced", "current"]


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "first_release"])
def test_a_copy_leaves_the_run_alone_and_a_moved_or_mounted_home_finds_it(server, name, home, tmp_path, is_old):
    run = audited(name)
    if is_old:
        as_first_released(run, server)
    shutil.copytree(home, tmp_path / "staging")
    rerun(tmp_path / "staging", run)
    assert stages(server, name) == ["current", "current"]
    link = logged_link(run)
    (tmp_path / "mounted").symlink_to(home)
    assert log_to_mlflow(str(tmp_path / "mounted" / "runs" / run.identity), Tracking()) == link
    shutil.copytree(home, tmp_path / "moved")  # as to another disk
    shutil.rmtree(home)
    rerun(tmp_path / "moved", run)
    assert stages(server, name) == ["replaced", "current", "current"]
    if not is_old:  # the first release left no trends to find
        assert [run["lifecycle_stage"] for run in server.runs(f"{name} trends")].count("active") == 2


def test_a_copy_on_another_machine_sees_that_the_original_has_gone_on(server, name, home, tmp_path):
    run = audited(name)
    shutil.copytree(home, tmp_path / "staging")
    audited(name)
    home.rename(tmp_path / "out of sight")
    (tmp_path / "staging").rename(home)  # containers have the same paths
    rerun(home, run)
    assert stages(server, name) == ["current"] * 3


def test_a_retry_finds_the_run_that_a_crash_left(server, name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(mlflow.MlflowClient, "log_batch", None)
        audited(name)
    assert main(["publish"]) == 0
    assert [run["status"] for run in server.runs(name)] == ["FINISHED"]


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "first_release"])
def test_a_decision_from_another_shell_reaches_the_run_or_waits(server, name, shell, home, tmp_path, is_old):
    shell(server.url, DSDIFF_MLFLOW_UI="https://mlflow.test", **LOGIN)
    link = logged_link(run := audited(name))
    if is_old:
        as_first_released(run, server)
    shell()
    assert main(["review", name, "--accept"]) == 0
    shell(f"sqlite:///{tmp_path}/another.db")
    assert (main(["publish"]), waiting(home), [*tmp_path.rglob("*.db")]) == (1, 1, [])
    shell(f"http://localhost:{server.port}" if is_old else None, **LOGIN)
    assert (main(["publish"]), waiting(home), logged_link(run)) == (0, 0, link)
    (logged,) = server.runs(name)
    assert "Accepted" in logged["review"]


def test_a_server_that_lacks_the_run_gets_it_only_when_told(server, name, shell, home, capsys):
    run = audited(name)
    record = run.folder.read_record("mlflow.json") | {"run_id": "0" * 32, "claim": "another"}
    run.folder.write_record("mlflow.json", record)
    main(["review", name, "--accept"])
    assert (waiting(home), "--here" in capsys.readouterr().err) == (1, True)
    shell(f"http://127.0.0.1:{free_port()}")
    audited(name)  # with a mistyped port
    shell(server.url, **LOGIN)
    assert (main(["publish"]), waiting(home), len(server.runs(name))) == (1, 2, 1)
    assert (main(["publish", "--here"]), waiting(home), len(server.runs(name))) == (0, 0, 3)


def test_every_command_goes_through_the_connection(server, bucket, name, shell, home, tmp_path, capsys):
    rows = orders(900, 1).assign(day=[f"2026-03-{1 + row // 100:02}" for row in range(900)])
    rows.to_parquet("rows.parquet")
    model = LogisticRegression().fit(rows[["age"]], rows["returned"])
    mlflow.sklearn.save_model(model, "model", pip_requirements=[], serialization_format="cloudpickle")
    client = mlflow.MlflowClient(server.url, server.url)
    training = client.create_run(client.create_experiment("training")).info
    client.log_artifacts(training.run_id, "model", "model")
    client.create_registered_model("returns")
    client.create_model_version("returns", f"{training.artifact_uri}/model", training.run_id)
    keys = {"name": name, "reference": "rows.parquet", "current": "rows.parquet", "mlflow": {"connection": "tracking"}}
    modelled = {"model": "models:/returns/1", "target": "returned", "engines": ["segments"], "time": False}
    Path("m.yaml").write_text(json.dumps(keys | modelled))
    Path("gate.yaml").write_text(json.dumps(keys | {"name": f"{name}gate", "gate": True, "engines": ["novelty"]}))
    connection = f"://auditor:{quote(PASSWORD, safe='')}@127.0.0.1:{server.port}"

    shell(AIRFLOW_CONN_TRACKING=f"http{connection}")
    assert main(["validate", "m.yaml"]) == 0
    assert audit(config="m.yaml", mlflow=True).engines["performance"].status == "ok"
    main(["gate", "--config", "gate.yaml"])
    assert backtest("rows.parquet", "day", config="m.yaml", since="2026-03-09").to_dict()["windows"]
    shell(AIRFLOW_CONN_TRACKING=f"https{connection}")  # this server speaks no TLS
    assert (main(["review", name, "--accept"]), waiting(home)) == (0, 1)
    shell(AIRFLOW_CONN_TRACKING=f"http{connection}")
    assert main(["publish"]) == 0

    (logged,), (gated,) = server.runs(name), server.runs(f"{name}gate")
    assert ("Accepted" in logged["review"], logged["model"], gated["verdict"]) == (True, "models:/returns/1", "fail")
    assert bucket.glob(f"{servers.BUCKET}/mlflow/*/{logged['run_id']}/artifacts/report.html")
    assert not [*tmp_path.rglob("mlflow.db"), *tmp_path.rglob("mlruns")]
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert "hunter2" not in f"{stored}{logged}{capsys.readouterr()}"


def test_a_model_that_cannot_be_fetched_is_worth_a_retry(shell, home):
    shell(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(DsdiffError) as caught:
        load_model(ModelVersion(uri="models:/returns/1", id="1"), Folder.at(str(home)))
    assert not isinstance(caught.value, InputError)


def test_on_a_mock_of_databricks(server, name, shell, home, monkeypatch):
    for variable in [variable for variable in os.environ if variable.startswith("DATABRICKS_")]:
        monkeypatch.delenv(variable)
    with servers.mock_databricks(server, "dapi-token") as (workspace, asked):
        connection = {"conn_type": "databricks", "host": workspace, "password": "dapi-token"}
        shell(AIRFLOW_CONN_TRACKING=json.dumps(connection))
        with mlflow_login("tracking"):
            link = logged_link(audited(name))
            assert ui_url() == workspace
            with pytest.raises(DsdiffError):
                model_version("models:/main.shop.returns@live", Path(), Folder.at(str(home)))
    (run,) = server.runs(f"/Shared/dsdiff-{name}")
    assert link == f"{workspace}/ml/experiments/{run['experiment_id']}/runs/{run['run_id']}"
    assert "unity-catalog" in asked[-1]
    with mlflow_login("tracking"), pytest.raises(DsdiffError, match="ConnectionError"):  # at once, now that it is down
        log_to_mlflow(str(next(home.glob("runs/*/*"))), Tracking())


def test_the_description_shows_the_data_as_it_is(server, name):
    summary = (
        "# @channel :smile: :+1: :100: me@example.com <me@example.com> WWW.example.com ftp://example.com/a #123 "
        r"$x^2$ $$y$$ a...b ~~c~~ **d** _e_ `f` [g](h) ![i](j) <b>k</b> &amp; \* 12:30:00 a|b"
    )
    run = audited(name, mlflow=False)
    run.save_report(run.report().but(summary=summary), run.entry())
    link = log_to_mlflow(run.folder.uri, Tracking())
    with browser_page() as page:
        page.set_extra_http_headers(BROWSER_LOGIN)
        page.goto(link.replace("/artifacts/report.html", ""))
        shown = page.get_by_test_id("note-editor-preview-content")
        assert shown.inner_text(timeout=60_000).strip() == summary
        assert shown.evaluate("note => [...note.querySelectorAll('*')].map(one => one.tagName)") == ["P"]


def test_a_phone_gets_no_report_alone_from_mlflow(server, name):
    """Which is why an alert links to the monitors' pages for that."""
    audited(name)
    (run,) = server.runs(name)
    stored = f"{run['experiment_id']}/{run['run_id']}/artifacts/report.html"
    for path in (f"get-artifact?run_uuid={run['run_id']}&path=report.html", f"{ARTIFACTS}/{stored}"):
        assert server.call("GET", path).headers["Content-Disposition"].startswith("attachment")


def test_each_screen(server, name, tmp_path):
    """The list, what is open and the trends. The pictures stay in the test's folder."""
    daily = Daily(tmp_path, None)
    daily.configure(name=name, alerts=[])
    reports = [
        daily.run(day, gaps, rows, mlflow=True) for day, gaps, rows in ((9, 0.2, 300), (9, 0.2, 409), (2, 0, 402))
    ]
    incident, experiment = reports[0].findings[0].id, server.runs(name)[0]["experiment_id"]
    with browser_page() as page:
        page.set_extra_http_headers(BROWSER_LOGIN)
        page.add_init_script(WITHOUT_THE_ASSISTANT)
        page.set_default_timeout(60_000)

        def listed(*names):
            page.wait_for_function(f"names => JSON.stringify({RUN_NAMES}) == JSON.stringify(names)", arg=names)

        page.goto(f"{server.url}/#/experiments/{experiment}/runs?workflowType=machine_learning")
        links = [page.get_by_role("link", name=words, exact=True) for words in ("Runs by date", "Trends")]
        by_date, trends = (f"{server.url}/{link.get_attribute('href')}" for link in links)
        for search, names in {
            "tags.verdict = 'no_drift'": ["2026-03-02 No drift"],
            f"tags.incidents LIKE '%{incident}%' AND tags.state = 'current'": ["2026-03-09 Drift"],
            "tags.date LIKE '2026-03-09%'": ["2026-03-09 Drift", "2026-03-09 Drift (replaced)"],
        }.items():
            page.get_by_test_id("search-box").fill(search)
            page.keyboard.press("Enter")
            listed(*names)

        for tag in ("verdict", "incidents"):
            page.get_by_role("button", name=re.compile("^(Views|Runs by)")).click()
            page.get_by_role("menu").get_by_text(f"Runs by {tag}").click()
            page.get_by_role("button", name=f"Sort: {tag}").wait_for()
            listed("2026-03-09 Drift", "2026-03-09 Drift (replaced)", "2026-03-02 No drift")

        for theme, screen in product(("light", "dark"), SCREENS):
            page.set_viewport_size(SCREENS[screen])
            if screen == "phone":
                page.get_by_label("Toggle sidebar").click()  # it takes half of the width
            elif theme == "dark":
                page.evaluate("localStorage._mlflow_dark_mode_toggle_enabled = true")
                page.goto("about:blank")  # the theme is read at the start
            page.goto(trends)
            page.get_by_text("Rows", exact=True).wait_for()
            drawn = page.wait_for_function(FIRST_CHART).json_value()
            assert drawn == {"axis": "date", "days": [2, 9], "values": [402, 409], "is_line": True}
            assert page.locator("body.dark-mode").count() == (theme == "dark")
            page.screenshot(path=tmp_path / f"trends-{screen}-{theme}.png")
            page.goto(by_date)
            listed("2026-03-09 Drift", "2026-03-09 Drift (replaced)", "2026-03-02 No drift")
            assert page.get_by_text(f"Now in {name}: 1 open incident.").is_visible()
            page.screenshot(path=tmp_path / f"list-{screen}-{theme}.png")
