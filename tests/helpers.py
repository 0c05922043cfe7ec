"""Data and shortcuts that tests share."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import audit

PROJECT = Path(__file__).resolve().parent.parent
SHARED = PROJECT.parent / "shared" / "data"
IS_THOROUGH = bool(os.environ.get("THOROUGH"))
thorough = pytest.mark.skipif(not IS_THOROUGH, reason="run `make test-thorough`")


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"the real data set {name} is not in ../shared/data")
    return SHARED / name


def program(name):
    if not (path := shutil.which(name) or shutil.which(name, path=PROJECT / ".tools" / "bin")):
        pytest.skip(f"{name} is neither on PATH nor in .tools/bin; run `make tools`")
    return path


def shared_table(name):
    return pd.read_csv(shared_file(name))


def calm_pair(rows=1500):
    return orders(rows, seed=1), orders(rows, seed=2)


def drifted_pair(rows=1500):
    reference, current = calm_pair(rows)
    current.loc[: rows // 3, ["age", "channel"]] = 80, "store"
    return reference, current


def judge(reference, current, **options):
    """An audit with only the engine that sets the verdict."""
    return audit(reference, current, engines=["segments"], **options)


def only(report):
    (finding,) = report.deciding
    return finding


def without_timings(report):
    content = report.to_dict()
    return content | {"engines": {name: engine["status"] for name, engine in content["engines"].items()}}


def essence(report):
    """What must not depend on how the data was saved."""
    return report.verdict, [(found.text, found.reference, found.current, found.rows) for found in report.findings]


@contextmanager
def browser_page(width=1400, height=1000):
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": width, "height": height})
        page.route(lambda url: not url.startswith(("http://127.0.0.1", "file:", "data:")), lambda route: route.abort())
        yield page
        browser.close()


class Daily:
    """A named monitor of made-up orders, one run a day. The fault is missing amounts."""

    def __init__(self, folder, webhook):
        self.file, self.current = folder / "orders.yaml", folder / "today.parquet"
        orders(2000, 100).to_parquet(folder / "baseline.parquet")
        self.keys = {"reference": "baseline.parquet", "current": "today.parquet", "engines": ["segments"]}
        self.configure(alerts=[{"url": webhook}])

    def configure(self, **keys):
        self.keys |= keys
        self.file.write_text(json.dumps(self.keys))

    def load(self, day, gaps=0.0, rows=800):
        today = orders(rows, day)
        today.assign(amount=today["amount"].mask(today.index < gaps * rows)).to_parquet(self.current)

    def run(self, day, gaps=0.0, rows=800, **options):
        self.load(day, gaps, rows)
        return audit(None, None, config=self.file, at=f"2026-03-{day:02}", **options)


def titles(receiver):
    return [alert["title"].partition(":")[0] for alert in receiver.alerts]
