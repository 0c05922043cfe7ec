"""What a backtest found."""

from collections import Counter
from typing import Any

from dsdiff_ops.model import Data, Finding, Health, Verdict
from dsdiff_ops.model.base import optional
from dsdiff_ops.model.wording import name, names, printable

_EVENTS = {"new": "New", "worse": "Worse", "reminder": "Open", "resolved": "Resolved", "passed": "Resolved"}


class Replayed(Data):
    at: str  # the window's start
    rows: int
    verdict: Verdict
    alerts: int = 0  # the messages that a channel with default settings would have got
    events: dict[str, str] = {}  # by incident, what that message would have said of it
    findings: list[Finding] = []
    resolved: list[Finding] = []
    summary: str
    model: Health | None = optional()
    metrics: dict[str, float] = optional({})  # those of the model, with what later labels added
    is_judged: bool = True

    @property
    def label(self) -> str:
        return self.at.removesuffix("+00:00").removesuffix("T00:00:00").replace("T", " ")


class Planted(Data):
    at: str
    kind: str
    columns: list[str]
    source: str | None = None  # where it was planted in one
    found: bool
    named: bool | None = None  # whether a finding named that source
    text: str = ""


class Backtest(Data):
    format_version: int = 1
    time: str
    by: list[str]
    window: str
    windows: list[Replayed]
    planted: list[Planted] = []
    notes: list[str] = []

    def to_dict(self) -> dict[str, Any]:
        """The content of backtest.json. Findings are as in report.json."""
        drawings = {"__all__": {"picture", "examples", "payload"}}
        return self.model_dump(
            mode="json", exclude={"windows": {"__all__": dict.fromkeys(("findings", "resolved"), drawings)}}
        )

    @property
    def summary(self) -> str:
        judged = [one for one in self.windows if one.is_judged]
        incidents = {finding.id for one in judged for finding in one.findings if finding.decides}
        alerts = sum(one.alerts for one in judged)
        span = f" from {judged[0].label} to {judged[-1].label}" if judged else ""
        sources = f", with {names(self.by)} as sources" * bool(self.by)
        sent = f"{alerts:,} alert{'s' * (alerts != 1)}, about {len(incidents):,} incident{'s' * (len(incidents) != 1)}"
        replayed = f"{len(judged):,} {self.window}s{span}, dated by {name(self.time)}{sources}"
        return f"In {replayed}, the monitor would have sent {sent}."

    def __str__(self) -> str:
        parts = [self.summary, "\n".join(self._alerts()), "\n".join(self._caught()), "\n".join(self.notes)]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"Backtest({self.summary!r})"

    def _alerts(self) -> list[str]:
        lines = []
        for window in (one for one in self.windows if one.alerts):
            texts = {one.id: one.text for one in (*window.findings, *window.resolved)}
            said = [
                f"{_EVENTS[event]} ({incident})" + (f": {texts.get(incident)}" if event in ("new", "worse") else "")
                for incident, event in window.events.items()
            ]
            lines += [f"{window.label}  {printable(one)}" for one in said or [window.summary]]
        return lines

    def _caught(self) -> list[str]:
        tried, found = Counter(one.kind for one in self.planted), Counter(one.kind for one in self.planted if one.found)
        lines = [f"Of {len(self.planted)} planted incidents, it would have caught {found.total()}:"] * bool(tried)
        for kind, count in tried.items():
            named = [one.named for one in self.planted if one.kind == kind and one.named is not None]
            missed = sorted(
                {column for one in self.planted if one.kind == kind and not one.found for column in one.columns}
            )
            line = f"  {kind:<28}{found[kind]} of {count}"
            line += f", source named in {sum(named)} of {len(named)}" * bool(named)
            lines.append(line + (f"; missed in {names(missed)}" if missed else ""))
        return lines
