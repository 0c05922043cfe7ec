"""Histories that are written directly, for the tests of the pages. No audit runs."""

import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from dsdiff_ops.config import load_monitor
from dsdiff_ops.model import NO_REDACTION, Condition, Entry, Finding, Interval, Observation, Retest
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.questions import Question
from dsdiff_ops.pages import histories
from dsdiff_ops.pages.local import local_app
from dsdiff_ops.runner.ownership import claim_name
from dsdiff_ops.store.folder import Folder, digest_of, safe_name
from dsdiff_ops.store.home import snapshot_folder

REPORT = "<!DOCTYPE html><html><head></head><body><h1>The report of {}</h1></body></html>"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, the list would leave histories for later."""
    monkeypatch.setattr(histories, "_WAIT_SECONDS", 60)


def client(folder=None):
    """As the browser of the person who runs `dsdiff serve`."""
    browser = TestClient(local_app(folder, "key"), "http://127.0.0.1:8765", raise_server_exceptions=False)
    browser.get("/enter?key=key", follow_redirects=False)
    return browser


def states(listing):
    """Each monitor's, in the order of the list."""
    found = re.findall(r'<span class="pill \w+">(.*?)</span>.*?<h2><a [^>]*>(.*?)</a>', listing, re.DOTALL)
    return {unescape(name): state for state, name in found}


def forms(page):
    """The hidden fields of each form that decides."""
    found = re.findall(r'<form method="post".*?</form>', page, re.DOTALL)
    return [dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form)) for form in found]


def is_dark(page):
    return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128


def fault(column, text=None, share=0.3, value="store"):
    where = [Condition(column=column, op="in", value=[value])]
    finding = Finding(kind="segment", columns=[column], where=where, reference=0.01, current=share, decides=True)
    return Observation(finding=finding, text=text or f"Rows where {column} is {value} rose.", id=digest_of(column)[:6])


class Written:
    """A daily monitor. The run that is `ago` days old began that long before five minutes ago."""

    def __init__(self, home, name="orders", dag_id=None):
        self.home, self.name, self.dag_id = Folder.at(str(home)), name, dag_id
        self.now, self.open = datetime.now(UTC) - timedelta(minutes=5), []

    @property
    def journal(self):
        return Journal.of(self.home, self.name)

    def entry(self, ago, run=None, **fields):
        began = self.now - timedelta(days=ago)
        day = began.date() - timedelta(days=1)
        known = {"monitor": self.name, "run": f"{safe_name(self.name)}/{run or day}", "dag_id": self.dag_id}
        known |= {"began": began, "at": began + timedelta(minutes=1), "verdict": "unfinished"}
        return Entry(**known | {"interval": Interval.between(day, day + timedelta(days=1))} | fields)

    def run(self, ago, *found, metrics=None, **fields):
        known = {"verdict": "drift" if found else "no_drift", "sightings": found, "redact": NO_REDACTION}
        if "trouble" not in fields:
            known |= {"rows": 1000, "digest": digest_of(self.name, ago), "reference": "baseline.csv"}
            known["retests"] = [Retest(finding=one.finding, holds=False) for one in self.open if one not in found]
            known["lead"], self.open = "It differs." if found else "No change was confirmed.", found
        self.journal.record(entry := self.entry(ago, **known | fields))
        (folder := self.home / "runs" / entry.run).write("report.html", REPORT.format(entry.interval.label).encode())
        folder.write("report.json", json.dumps({"metrics": metrics or {}}).encode())
        if entry.digest:
            snapshot_folder(self.home, entry.digest).write("manifest.json", b"{}")
        return entry

    def reload(self, ago, *found, after=timedelta(minutes=2), **fields):
        """That day's data again, under another run id."""
        known = {"began": self.now + after, "at": self.now + after + timedelta(seconds=1)}
        known |= {"interval": self.entry(ago).interval.but(revision=1), "run": f"again{ago}"}
        return self.run(ago, *found, **known | ({} if "trouble" in fields else {"digest": f"reloaded{ago}"}) | fields)

    def calm(self, first=3, last=0):
        for ago in range(first, last - 1, -1):
            self.run(ago)
        return self

    def declare(self, folder, **keys):
        (file := Path(folder, f"{self.name}.yaml")).write_text(json.dumps({"source": "a.csv"} | keys))
        claim_name(load_monitor(file), self.home)
        return file

    def ask(self, entry, days_left=7, approvers=()):
        times = {"asked": entry.at, "until": self.now + timedelta(days=days_left)}
        task = self.name, entry.run.partition("/")[2], "approval"
        (question := Question(run=entry.run, interval=entry.interval, task=task, approvers=approvers, **times)).post(
            self.journal
        )
        return question
