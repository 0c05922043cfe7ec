"""Who may answer the approval task. tests/test_fab.py does the same on real servers."""

from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from unittest.mock import patch

import pytest

from dsdiff_ops.config import make_monitor
from dsdiff_ops.monitor.questions import question_of
from dsdiff_ops.publish.review import accept
from dsdiff_ops.runner import Run, finish, prepare, run_step
from tests.helpers import drifted_pair

pytestmark = pytest.mark.slow


def answer_in_turn(folder):
    from airflow.providers.standard.operators.hitl import HITLOperator
    from airflow.sdk import DAG

    from dsdiff_ops.airflow.approval import ACCEPT, KEEP, ApprovalOperator

    sources = {side: str(folder / f"{side}.csv") for side in ("reference", "current")}
    for path, frame in zip(sources.values(), drifted_pair(), strict=True):
        frame.to_csv(path, index=False)
    monitor = make_monitor(sources | {"name": "orders", "engines": ["segments"], "approval": {"users": ["ann", "2"]}})
    context = {"run_id": "first"}

    def task():
        """Airflow makes it anew each time that it wakes."""
        with DAG("orders"):
            return ApprovalOperator(task_id="approval", monitor=monitor)

    def answer(choice, name, number):
        user = name and {"id": number, "name": name}
        event = {"chosen_options": [choice], "params_input": {}, "responded_at": datetime.now(UTC)}
        task().execute_complete(context, event | {"responded_by_user": user})

    def decisions():
        return [(one.action, one.who) for one in run.journal("orders").standing]

    run = Run(prepare(monitor, task().run_uri("first")))
    for step in monitor.steps():
        run_step(run.folder.uri, step)
    finish(run.folder.uri)
    with patch.object(HITLOperator, "execute", autospec=True, side_effect=Waits) as ask:
        with pytest.raises(Waits):
            task().execute(context)
        first = ask.call_args.args[0]
        assert first.assigned_users is None  # FAB would turn away everyone
        for choice in (ACCEPT, KEEP):
            with pytest.raises(Waits):
                answer(choice, "bob", "2")
        again = ask.call_args.args[0]
        assert (decisions(), again.body) == ([], first.body) and "ann, 2" in first.body
        assert timedelta(days=6) < again.response_timeout < first.response_timeout

        run.folder.write_record("question.json", {"body": "", "asked": "2026-01-01T00:00:00Z"})
        answer(ACCEPT, "bob", "2")
        assert decisions() == [("keep", "default, as nobody answered,")]
        answer(ACCEPT, "ann", "1")
        assert decisions()[-1] == ("accept", "ann")
        assert question_of(run.journal("orders"), run.identity) is None

        def asked_anew():
            for one in (journal := run.journal("orders")).standing:
                journal.decide(run.entry(), action="undo", undoes=one.id, who="ann")
            with pytest.raises(Waits):
                task().execute(context)
            return question_of(journal, run.identity)

        assert asked_anew().task == ("orders", "first", "approval")
        accept(run.home, run.entry(), "cli")
        answer(KEEP, None, None)  # its time ran out
        assert decisions() == [("accept", "cli")]
        answer(KEEP, "ann", "1")
        assert decisions() == [("keep", "ann")]

        question, on_the_page = asked_anew(), accept(run.home, run.entry(), "ann")
        question.but(relayed=on_the_page.id).post(run.journal("orders"))
        run.journal("orders").decide(run.entry(), action="undo", undoes=on_the_page.id, who="ann")
        answer(ACCEPT, "ann", "1")  # the page's own answer, which reaches the task after the undoing
        assert decisions() == []

        asked_anew()
        old = run.entry()
        reloaded = {"run": "orders/again", "at": datetime.now(UTC), "interval": old.interval.but(revision=1)}
        run.journal("orders").record(old.but(digest="corrected", **reloaded))
        answer(ACCEPT, "ann", "1")
        assert decisions() == [("keep", "ann")]


class Waits(Exception):
    pass


def test_only_a_listed_name_decides_and_other_decisions_are_respected(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    with ProcessPoolExecutor(1, get_context("spawn")) as process:  # Airflow takes over the logging of its process
        process.submit(answer_in_turn, tmp_path).result()
