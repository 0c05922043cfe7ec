"""Decisions on a monitor's page: what they record, and who may make them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date, timedelta
from html import unescape

import pytest
from fastapi.testclient import TestClient
from mlflow import MlflowClient

from dsdiff_ops.cli import main
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.questions import question_of
from dsdiff_ops.pages.app import make_app
from dsdiff_ops.pages.host import Deployment, Host
from dsdiff_ops.pages.local import local_app
from dsdiff_ops.publish.logged import Logged
from dsdiff_ops.runner import Run
from tests.helpers import drifted_pair, judge
from tests.histories import Written, client, fault, forms, patient, states  # noqa: F401

PAGE = "/monitor?name=orders"
MUTE = {"until": str(date.today() + timedelta(days=9)), "reason": "A campaign"}


@pytest.fixture
def written(home):
    written = Written(home, dag_id="orders").calm(3, 2)
    for ago in (1, 0):
        written.run(ago, fault("zip"))
    return written


def form(browser, action):
    return next(one for one in forms(browser.get(PAGE).text) if one["action"] == action)


def press(browser, action, **fields):
    return browser.post(PAGE, data=form(browser, action) | fields)


def standing(written):
    return [one.action for one in written.journal.standing]


@dataclass
class WithLogins(Host):
    who: str
    read: set
    edit: set
    approvers: tuple = ()
    answers: list = field(default_factory=list)
    secret, has_logins = b"shared", True

    def may(self, right, dags):
        return bool(dags) and dags <= getattr(self, right)

    def deployment(self, history):
        return Deployment(history.dags, approvers=self.approvers)

    def newcomers(self, histories):
        return {}

    def answer(self, question, accepts):
        self.answers.append((question.run, accepts))

    @property
    def browser(self):
        return TestClient(make_app(lambda: self))


@pytest.mark.parametrize(
    ("action", "state"), [("acknowledge", "Acknowledged"), ("mute", "Muted"), ("accept", "Accepted")]
)
def test_each_decision_is_recorded_once_and_can_be_undone_and_made_again(action, state, written):
    browser = client()
    for _ in range(2):
        filled = form(browser, action) | MUTE
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda data: browser.post(PAGE, data=data), [filled] * 4))
        assert len({one.raise_for_status().url for one in answers}) == 1
        assert (standing(written), states(browser.get("/").text)) == ([action], {"orders": state})
        undo = form(browser, "undo")
        assert all("Undone by" in browser.post(PAGE, data=undo).text for _ in range(2))
        assert "It has since been undone" in browser.post(PAGE, data=filled).text  # as by the back button
        assert (standing(written), states(browser.get("/").text)) == ([], {"orders": "Drift"})
    assert len(written.journal.decisions) == 4


def test_two_people_who_acknowledge_together_make_one_decision(written):
    ann, bob = (WithLogins(who, {"orders"}, {"orders"}).browser for who in ("ann", "bob"))
    bobs = form(bob, "acknowledge")
    press(ann, "acknowledge")
    assert "Acknowledged by ann" in bob.post(PAGE, data=bobs).text and standing(written) == ["acknowledge"]


@pytest.mark.parametrize(
    ("fields", "headers", "code", "words"),
    [
        ({"token": "é"}, {}, 403, "out of date"),
        ({"token": ""}, {}, 403, "out of date"),
        ({}, {"origin": "http://127.0.0.1:9"}, 403, "another site"),
        ({}, {"origin": "null"}, 403, "another site"),
        ({}, {"sec-fetch-site": "same-site"}, 403, "another site"),
        ({}, {"host": "rebound.example:8765"}, 400, "only at 127.0.0.1"),
        ({"reason": " "}, {}, 400, "needs a reason"),
        ({"reason": "x" * 501}, {}, 400, "too long"),
        ({"reason": "x" * 50_000}, {}, 413, "too long"),
        ({"until": "2020-01-01"}, {}, 400, "in the future"),
        ({"until": "soon"}, {}, 400, "needs an end"),
        ({"target": "nothing"}, {}, 400, "no such incident"),
        ({"action": "withdraw"}, {}, 400, "Nothing was recorded"),
    ],
)
def test_a_refusal_is_a_sentence_and_records_nothing(fields, headers, code, words, written):
    answer = (browser := client()).post(PAGE, data=form(browser, "mute") | MUTE | fields, headers=headers)
    assert (answer.status_code, words in answer.text, written.journal.decisions) == (code, True, [])


def test_a_stranger_on_the_machine_neither_reads_nor_decides(written):
    stranger = TestClient(local_app(None, "key"), "http://127.0.0.1:8765")
    answers = [stranger.get(path) for path in ("/", PAGE, "/enter?key=wrong", "/report?monitor=orders&run=x")]
    assert {one.status_code for one in [*answers, stranger.post(PAGE, data=form(client(), "accept"))]} == {403}


def test_rights_go_by_every_dag_that_ran_the_monitor(written):
    Written(written.home.path, "salaries", dag_id="salaries").calm()
    editor, reader = WithLogins("ann", {"orders"}, {"orders"}), WithLogins("ann", {"orders"}, set())
    assert [*states(reader.browser.get("/").text)] == ["orders"] and not forms(reader.browser.get(PAGE).text)
    report = f"/report?monitor=salaries&run={written.entry(0).interval.label}"
    assert [editor.browser.get(path).status_code for path in ("/monitor?name=salaries", report)] == [404, 404]
    anns = form(editor.browser, "acknowledge")
    for other in (reader, WithLogins("bob", {"orders"}, {"orders"})):
        assert other.browser.post(PAGE, data=anns).status_code == 403
    written.journal.begin(written.entry(0, "elsewhere", dag_id="train", began=written.now + timedelta(minutes=2)))
    assert (editor.browser.get(PAGE).status_code, standing(written)) == (404, [])


def test_only_approvers_decide_on_the_reference(written):
    ann, bob = (WithLogins(who, {"orders"}, {"orders"}, ("ann",)).browser for who in ("ann", "bob"))
    token = {"token": form(bob, "acknowledge")["token"]}
    assert "Only ann may" in bob.post(PAGE, data=form(ann, "accept") | token).text and standing(written) == []
    press(ann, "accept")
    assert bob.post(PAGE, data=form(ann, "undo") | token).status_code == 403 and standing(written) == ["accept"]


def test_keeping_answers_the_approval_and_the_data_can_still_be_accepted(written):
    written.ask(entry := written.journal.entries[-1])
    browser = (host := WithLogins("ann", {"orders"}, {"orders"})).browser
    assert "Kept the old reference by ann" in press(browser, "keep").text
    assert question_of(written.journal, entry.run).relayed and states(browser.get("/").text) == {"orders": "Drift"}
    press(browser, "accept")
    assert (host.answers, written.journal.acceptance_of(entry).who) == ([(entry.run, False)], "ann")


def test_accepting_later_data_ends_an_earlier_approval(written):
    earlier, latest = written.journal.entries[-2:]
    written.ask(earlier)
    browser = (host := WithLogins("ann", {"orders"}, {"orders"})).browser
    stale = form(browser, "accept")
    press(browser, "accept", target=written.journal.id_of(latest))
    assert host.answers == [(earlier.run, False)] and "Airflow is waiting" not in browser.get(PAGE).text
    assert "accepted other data meanwhile" in browser.post(PAGE, data=stale).text and standing(written) == ["accept"]


def test_a_browser_fetches_airflows_colour_mode_before_a_report(written):
    (host := WithLogins("ann", {"orders"}, set())).home_url = "/"
    path, browser = f"report?monitor=orders&run={written.entry(0).interval.label}", host.browser
    browser.headers["accept"] = "text/html"
    assert f'content="0; url={path}&themed=1"' in unescape(browser.get(f"/{path}").text)
    assert "The report of" in browser.get(f"/{path}&themed=1").text  # also without cookies
    browser.cookies["dsdiff_theme"] = "dark"
    assert '<html data-theme="dark">' in browser.get(f"/{path}").text


def test_an_approval_that_has_timed_out_is_not_shown(written):
    written.ask(written.journal.entries[-1], days_left=-1)
    assert states(client().get("/").text) == {"orders": "Drift"}


def test_data_that_the_page_did_not_show_is_not_accepted(written):
    shown = form(browser := client(), "accept")
    written.run(0, fault("zip"), digest="reloaded", at=written.now + timedelta(minutes=6))
    assert "done again meanwhile" in browser.post(PAGE, data=shown).text and standing(written) == []


@pytest.mark.parametrize(
    ("meanwhile", "words"),
    [
        (lambda written: written.reload(0), "has replaced that data"),
        (lambda written: written.run(-1), "Another run has finished"),
        (lambda written: written.run(-1, began=written.now, at=written.now), "Another run has finished"),
        (lambda written: written.reload(3, after=timedelta(minutes=6)), "Another run has finished"),
    ],
)
def test_an_old_tab_accepts_nothing_once_another_run_has_finished(meanwhile, words, written):
    shown = form(browser := client(), "accept")
    meanwhile(written)
    assert words in browser.post(PAGE, data=shown).text and standing(written) == []


def test_a_waiting_approval_outlasts_later_runs_but_not_a_correction(written):
    written.ask(written.journal.entries[-2])
    written.ask(written.journal.entries[-1])
    shown = forms((browser := client()).get(PAGE).text)
    older, newer = (one for one in shown if one["action"] == "accept")
    written.reload(0, after=timedelta(minutes=6))
    assert "cannot be accepted" in browser.get(PAGE).text
    codes = {one["target"]: browser.post(PAGE, data=one).status_code for one in (older, newer)}
    assert codes == {written.entry(1).interval.label: 200, written.entry(0).interval.label: 400}


def test_a_shorter_mute_does_not_pretend_to_end_a_longer_one(written, capsys):
    shown, sooner = form(browser := client(), "mute") | MUTE, str(date.today() + timedelta(days=3))
    browser.post(PAGE, data=shown)
    assert f"Muted until {sooner}" not in browser.post(PAGE, data=shown | {"until": sooner}).text
    assert main(["review", "orders", "--mute", shown["target"], "--until", sooner, "--reason", "x"]) != 0
    assert "A longer mute holds" in capsys.readouterr().err and standing(written) == ["mute"]


@pytest.mark.slow
def test_an_audit_is_listed_without_a_replay_and_a_decision_reaches_mlflow(home, monkeypatch):
    report = judge(*drifted_pair(), name="orders", mlflow=True)
    with monkeypatch.context() as patch:
        patch.delattr(Journal, "finished")
        assert report.deciding[0].text in unescape(client().get("/").text)
    page = press(browser := client(), "acknowledge", reason="On it").text
    logged = MlflowClient(f"sqlite:///{home}/mlflow.db").get_run(Logged.of(Run(report.run_uri)).run_id)
    assert "On it" in logged.data.tags["review"] and "Not in MLflow" not in page
    assert "Accept as" not in page  # its reference was a DataFrame
    served = browser.get(f"/report?monitor=orders&run={report.run_uri.rpartition('/')[2]}")
    assert 'id="dsdiff-bar"' in served.text and "script-src 'sha256-" in served.headers["content-security-policy"]
