"""What MLflow says of a monitor's history: the names and marks of its runs, its trends, and what is open."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dsdiff_ops.cli import main
from dsdiff_ops.config import Tracking
from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Redact
from dsdiff_ops.publish import open_now, renewing, trends
from dsdiff_ops.publish.tracking import log_to_mlflow
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.tracking import Tracker
from tests.helpers import Daily
from tests.histories import client

NOTE = "mlflow.note.content"


class Seen:
    def __init__(self, home, experiment="orders"):
        self.client, self.name = Tracker(Folder.at(str(home))).client(), experiment

    def runs(self, search="", suffix="", **options):
        experiment = self.client.get_experiment_by_name(self.name + suffix)
        return self.client.search_runs([experiment.experiment_id], search, **options)

    def names(self, search=""):
        return [run.info.run_name for run in self.runs(search, order_by=["attributes.run_name"])]

    def line(self, key):
        """By day of the month, as the UI joins the points."""
        (run,) = self.runs(suffix=" trends")
        points = sorted(self.client.get_metric_history(run.info.run_id, f"system/{key}"), key=lambda one: one.step)
        return [(datetime.fromtimestamp(point.timestamp / 1000, UTC).day, point.value) for point in points]

    @property
    def description(self):
        return self.client.get_experiment_by_name(self.name).tags[NOTE]


@pytest.fixture
def daily(tmp_path, receiver):
    daily = Daily(tmp_path, receiver.url)
    daily.configure(alerts=[])
    return daily


def test_backfills_corrections_and_decisions_leave_every_mark_and_line_right(daily, home, capsys):
    incident = daily.run(2, 0.1, mlflow=True).findings[0].id
    seen = Seen(home)
    experiment = seen.client.get_experiment_by_name("orders").experiment_id
    seen.client.set_experiment_tag(experiment, NOTE, f"Ask Ann.\n\n{seen.description}\n\nOwned by *payments*.")
    daily.run(3, 0.1, rows=700, mlflow=True)
    daily.run(1, rows=600, mlflow=True, backfill=True)
    assert seen.line("rows") == [(1, 600), (2, 800), (3, 700)]
    assert len(seen.runs(suffix=" trends", run_view_type=3)) == 1  # points were only added
    assert seen.names(f"tags.incidents LIKE '%{incident}%'") == ["2026-03-02 Drift", "2026-03-03 Drift"]
    assert main(["review", "orders", "--acknowledge", incident, "--who", "bob"]) == 0
    for words in ("1 open incident", "Since 2026-03-02", "Missing values in amount", "Acknowledged by bob"):
        assert seen.description.count(words) == 1

    corrected = Path(daily.run(3, rows=750, mlflow=True).run_uri).name
    new, old = seen.runs("tags.date = '2026-03-03'")
    assert (new.info.run_name, old.info.run_name) == ("2026-03-03 No drift", "2026-03-03 Drift (replaced)")
    assert (new.data.tags["replaces"], old.data.tags["replaced_by"]) == (old.info.run_id, new.info.run_id)
    assert old.info.run_id in new.data.tags[NOTE] and new.info.run_id in old.data.tags[NOTE]
    assert (seen.line("rows")[2:], seen.line("open_incidents")) == ([(3, 750)], [(1, 0), (2, 1), (3, 0)])
    assert (new.data.tags["resolved"], "no open incident" in seen.description) == (incident, True)

    assert main(["review", "orders", "--withdraw", corrected]) == 0
    assert seen.names("tags.date = '2026-03-03'") == ["2026-03-03 Drift", "2026-03-03 No drift (withdrawn)"]
    assert not any({"replaces", "replaced_by"} & {*run.data.tags} for run in seen.runs())
    assert (seen.line("rows")[2:], "1 open incident" in seen.description) == ([(3, 700)], True)

    with pytest.raises(InputError):
        daily.run(4, rows=0)
    log_to_mlflow(str(max(home.glob("runs/orders/*"), key=lambda path: path.stat().st_mtime)), Tracking())
    assert seen.names("tags.outcome = 'late'") == ["2026-03-04 Late data"]
    assert seen.description.startswith("**Now in orders: late data, and 1 open incident.**")
    assert seen.line("rows")[-1] == (4, 0)
    assert seen.description.endswith("Ask Ann.\n\nOwned by *payments*.")


def test_a_corrected_day_has_no_incident_and_an_empty_reload_shows(daily, home):
    for day, share in ((1, 0.1), (2, 0.1), (1, 0)):
        daily.run(day, share, mlflow=True)
    seen = Seen(home)
    assert seen.line("open_incidents") == [(1, 0), (2, 1)]
    assert seen.names("tags.incidents = 'none'") == ["2026-03-01 No drift"]
    with pytest.raises(InputError):
        daily.run(2, rows=0)
    log_to_mlflow(str(max(home.glob("runs/orders/*"), key=lambda path: path.stat().st_mtime)), Tracking())
    assert seen.description.startswith("**Now in orders: late data, and 1 open incident.**")


def test_a_pruned_run_keeps_its_link_and_decisions_on_it_reach_mlflow(daily, home, monkeypatch, capsys):
    monkeypatch.setenv("DSDIFF_PAGES_URL", "http://127.0.0.1:8765")
    first, *_ = (daily.run(day, rows=300 + day, mlflow=True) for day in (1, 2, 3))
    seen, prune = Seen(home), ["prune", "--keep-days", "0", "--keep-runs", "1"]
    before = seen.runs()
    assert main(prune) == main(prune) == 0 and "Removed nothing" in capsys.readouterr().out
    assert {path.name for path in Path(first.run_uri).iterdir()} == {"mlflow.json", "pages.json"}
    page = client().get("/monitor?name=orders").text
    assert (page.count(">pruned<"), page.count(">MLflow<")) == (2, 3)
    assert before[-1].info.run_id in client().get(f"/report?monitor=orders&run={Path(first.run_uri).name}").text

    assert main(["review", "orders", "--withdraw", "2026-03-01", "--who", "bob"]) == 0
    tags = seen.runs()[-1].data.tags
    assert tags["state"] == "withdrawn" and "Withdrawn by bob" in tags["review"]
    for words in ("Withdrawn by bob", "(http://127.0.0.1:8765/monitor?name=orders)", first.summary[:30]):
        assert tags[NOTE].count(words) == 1
    assert [one.info.end_time for one in seen.runs()] == [one.info.end_time for one in before]

    shutil.rmtree(home / "runs" / "orders" / before[1].data.tags["run"])  # as earlier releases pruned
    assert main(["review", "orders", "--withdraw", "2026-03-02"]) == 0
    assert seen.line("rows") == [(3, 303)]


def test_a_run_that_ends_while_another_is_logged_is_not_overwritten(daily, home, monkeypatch):
    first, log_trends = daily.run(1, 0.1), trends.log_trends

    def overtaken(*arguments):
        monkeypatch.setattr(renewing, "log_trends", log_trends)
        daily.run(2, mlflow=True)
        return log_trends(*arguments)

    monkeypatch.setattr(renewing, "log_trends", overtaken)
    log_to_mlflow(first.run_uri, Tracking())
    assert Seen(home).line("open_incidents") == [(1, 1), (2, 0)]
    assert "no open incident" in Seen(home).description


def test_explanations_are_drawn_also_after_a_prune_and_a_line_stays_short(daily, home, monkeypatch):
    monkeypatch.setattr(trends, "MOST_POINTS", 2)
    for day in range(1, 6):
        run = Run(daily.run(day, rows=300).run_uri)
        metrics = {"influence/alignment": day / 10, "summary/aucc": 50.0 + day}
        run.save_report(run.report().but(metrics=metrics), run.entry())
        log_to_mlflow(run.folder.uri, Tracking())
        shutil.rmtree(run.folder.path)
    assert (Seen(home).line("alignment"), Seen(home).line("aucc")) == ([(4, 0.4), (5, 0.5)], [(4, 54), (5, 55)])


def test_monitors_share_an_experiment_and_a_deleted_one_of_trends_stops_nothing(daily, home, caplog):
    daily.configure(mlflow={"experiment": "shop"})
    daily.run(1, mlflow=True)
    seen = Seen(home, "shop")
    seen.client.delete_experiment(seen.client.get_experiment_by_name("shop trends").experiment_id)
    daily.run(1, 0.1, mlflow=True, name="<b>[x](y)")
    assert seen.names() == ["2026-03-01 Drift in <b>[x](y)", "2026-03-01 No drift in orders"]
    assert seen.description.startswith(r"**Now in &#60;b>\[x\](y): 1 open incident.**")
    assert "**Now in orders: no open incident.**" in seen.description
    assert "their experiment was deleted" in caplog.text and not [*home.glob("outbox/*")]


@pytest.mark.parametrize(
    ("monitors", "theirs", "said"),
    [(1, 10, "and 30 more"), (3, 10, "and 37 more"), (200, 10, "more monitors"), (1, 4_500, "40 open"), (1, 4_990, "")],
)
def test_a_description_says_what_it_leaves_out_and_keeps_what_people_wrote(monitors, theirs, said):
    part = open_now.Part(monitor="", home="", marks={}, status="40 open", incidents=["x" * 450] * 10, open=40)
    parts = {str(number): part.but(monitor=f"m{number}") for number in range(monitors)}
    text = open_now.description(parts, "y" * theirs)
    assert len(text) <= 5_000 and said in text and text.endswith("y" * theirs)
    assert open_now.description(parts, text) == text


def test_an_attempt_that_withheld_less_is_not_kept(daily, home):
    run = Run(daily.run(1, rows=300, mlflow=True).run_uri)
    run.save_report(run.report().but(metrics={}), run.entry().but(redact=Redact.model_validate(["channel"])))
    log_to_mlflow(run.folder.uri, Tracking())
    assert [one.info.lifecycle_stage for one in Seen(home).runs(run_view_type=3)] == ["active", "deleted"]
