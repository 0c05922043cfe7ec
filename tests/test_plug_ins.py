"""A third party's engines: free-form ones, and the worked example of docs/architecture.md."""

import re
import sys
from types import ModuleType

import pytest

from demo.data import orders
from dsdiff_ops import audit
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.registry import engine_classes
from dsdiff_ops.model import Finding, Grid, Result
from tests.helpers import PROJECT, calm_pair
from tests.test_redaction import LEAK, MARKER, published


class Chatty(Engine):
    name = "chatty"
    kind: str = "note"

    def explain(self, context):
        top = context.tables["current"].value_counts("channel").index[0]
        table = Grid(title=f"About {top}", columns=["value"], rows=[[top]])
        finding = Finding(kind=self.kind, text=f"Mostly {top}.", detail={"top": top}, picture=table)
        return Result(findings=[finding], evidence=[table], notes=[top], metrics={f"share_{top}": 1, "rows": 2})


@pytest.fixture
def register(monkeypatch):
    return lambda engine: monkeypatch.setitem(engine_classes(), engine.name, engine)


@pytest.mark.parametrize("kind", ["note", "case", "shift", "schema", "phrase", "marginal"])
def test_free_form_findings_may_have_any_kind_and_go_whole_under_redaction(register, home, kind):
    register(Chatty)
    sides = [frame.assign(channel=frame.channel + MARKER) for frame in calm_pair(300)]
    options = {"engines": ["segments", "chatty"], "settings": {"chatty": {"kind": kind}}}
    report = audit(*sides, **options)
    assert (report.verdict, report.findings[0].detail) == ("no_drift", {"top": f"web{MARKER}"})
    report = audit(*sides, **options, redact=["channel"])
    assert [(one.kind, one.detail) for one in report.findings] == [(kind, {"withheld": True})]
    assert report.metrics["chatty/rows"] == 2 and not LEAK.search(published(report, home))


def test_a_free_form_engine_can_decide(register):
    register(type("Deciding", (Chatty,), {"role": "decides", "__module__": __name__}))
    assert audit(*calm_pair(300), engines=["chatty"]).verdict == "drift"


def test_the_worked_example_decides_is_masked_and_is_followed_across_runs(register, home, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / "architecture.md").read_text(), re.DOTALL)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    exec(code, vars(module))
    register(module.Dominance)

    def run(day, frame, **options):
        return audit(orders(500, 0), frame, engines=["dominance"], name="shop", at=f"2026-03-0{day}", **options)

    first = run(1, orders(500, 1).assign(region=MARKER))
    (finding,) = first.deciding
    assert (first.verdict, finding.detail) == ("drift", {"value": MARKER})
    assert finding.text == f"{MARKER} fills 100% of region. Check for a default."
    second = run(2, orders(500, 2).assign(region=MARKER), redact=["region"])
    assert [(one.id, one.status) for one in second.deciding] == [(finding.id, "recurring")]
    assert not LEAK.search(published(second, home))
    third = run(3, orders(500, 3))
    assert (third.verdict, [one.text[:10] for one in third.resolved]) == ("no_drift", ["(withheld)"])
