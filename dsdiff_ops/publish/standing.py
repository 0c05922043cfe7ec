"""Where each run stands in its monitor's history now. Later runs and decisions change that."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from dsdiff_ops.model import TITLES, Entry
from dsdiff_ops.model.interval import Order
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import outcome_of

State = Literal["current", "replaced", "withdrawn"]
_TITLES = TITLES | {"late": "Late data", "failed": "Could not finish"}
# MLflow ticks every run that finished in green. The dot beside the tick takes this colour.
_RED, _AMBER, _GREEN, _GREY = "#c82d4c", "#de7921", "#3ca45e", "#a3aeb8"
_COLOURS = {"drift": _RED, "fail": _RED, "no_drift": _GREEN, "pass": _GREEN}
_MOST_IDS = 600  # a tag holds 5,000 characters


def outcome_title(entry: Entry) -> str:
    return _TITLES[outcome_of(entry)]


def run_name(entry: Entry) -> str:
    """The date comes first, so that names sort by it."""
    return f"{entry.interval.label} {outcome_title(entry)}"


def marked(name: str, state: State, outcome: str = "") -> dict[str, str]:
    if state == "current":
        return {"mlflow.runName": name, "state": state, "mlflow.runColor": _COLOURS.get(outcome, _AMBER)}
    return {"mlflow.runName": f"{name} ({state})", "state": state, "mlflow.runColor": _GREY}


@dataclass(frozen=True)
class Standing:
    entry: Entry
    state: State
    open: list[str]  # the ids of incidents
    resolved: list[str]
    replaced_by: Entry | None

    def tags(self, is_shared: bool) -> dict[str, str]:
        """In an experiment that is not named after its monitor, the run's name says whose it is."""
        entry = self.entry
        name = run_name(entry) + f" in {entry.monitor}" * is_shared
        return marked(name, self.state, outcome_of(entry)) | {
            "date": entry.interval.label,
            "outcome": outcome_of(entry),
            "incidents": " ".join(self.open[:_MOST_IDS]) or "none",
            "resolved": " ".join(self.resolved[:_MOST_IDS]) or "none",
            "run": entry.run.partition("/")[2],
        }


@dataclass(frozen=True)
class Standings:
    journal: Journal

    @cached_property
    def versions(self) -> dict[tuple[float, float], list[Entry]]:
        """For each interval, the last attempt of each of its runs, the oldest first."""
        journal, entries = self.journal, self.journal.finished
        if len((journal.folder / "entries").names()) > len(entries):  # it leaves out those that were merely repeated
            entries = journal.every_attempt()
        last = {entry.run: entry for entry in sorted(entries, key=lambda one: one.at)}
        found = defaultdict(list)
        for entry in sorted(last.values(), key=lambda one: one.at):
            found[entry.interval.span].append(entry)
        return dict(sorted(found.items()))

    def of(self, entry: Entry) -> Standing:
        order, last = entry.interval.order, self.journal.successor(entry)
        is_withdrawn = self.journal.is_withdrawn(entry)
        is_replaced = last is not None and last.run != entry.run and not is_withdrawn
        state: State = "withdrawn" if is_withdrawn else "replaced" if is_replaced else "current"
        still_open, resolved = self._incidents
        return Standing(entry, state, still_open.get(order, []), resolved.get(order, []), last if is_replaced else None)

    def replaced_by(self, entry: Entry) -> list[Entry]:
        versions = self.versions.get(entry.interval.span, [])
        return [one for one in versions if (later := self.of(one).replaced_by) and later.run == entry.run]

    @cached_property
    def _incidents(self) -> tuple[dict[Order, list[str]], dict[Order, list[str]]]:
        """Those that were open at each place in the history, and those that ended there."""
        orders = sorted({entry.interval.order for entry in self.journal.finished})
        still_open, resolved = defaultdict(list), defaultdict(list)
        for incident in self.journal.incidents:
            own = incident.id
            for start, end in incident.spells:
                for order in orders[bisect_left(orders, start) : bisect_left(orders, end) if end else None]:
                    still_open[order].append(own)
                if end:
                    resolved[end].append(own)
        return still_open, resolved
