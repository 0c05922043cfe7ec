"""The report's first screen, or what is news in it, as a short message."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal

from dsdiff_ops.errors import without_secrets
from dsdiff_ops.model import UNNAMED, Entry, Redact, Report
from dsdiff_ops.model.wording import name, printable
from dsdiff_ops.monitor.news import GOOD_OUTCOMES, Item, News, outcome_of
from dsdiff_ops.publish.markup import Message
from dsdiff_ops.report.presenting import republished
from dsdiff_ops.report.render import title

LONGEST_ALERT = 990  # title and body together
_MOST_FINDINGS = 5
_SHORTEST_LINE = 120  # cut to less, a finding says too little
_LONGEST_LINK = 400
_LONGEST_FOOTER = 520
_HEADINGS = {
    "new": "Drift",
    "worse": "Worse",
    "reminder": "Still open",
    "resolved": "Resolved",
    "accepted": "Accepted",
    "withdrawn": "Withdrawn",
    "passed": "Past drift",
}
# Where chat tools would see a tag, a mention or a link. A zero-width space there leaves the text as it reads.
_LIVE_MARKUP = re.compile(r"(?<=<)(?=[^\s=\d])|(?<=@)(?=\w)|(?<=\])(?=\()|(?<=:)(?=//)")


@dataclass(frozen=True)
class Update:
    """What an alert says of one incident, or of a run's own outcome, for services that open and close tickets."""

    key: str  # the same from its start to its end
    text: str
    is_over: bool
    link: str | None = None
    page: str | None = None
    date: str = ""


@dataclass(frozen=True)
class Alert:
    title: str
    body: str  # it ends in the links
    tone: Literal["info", "success", "warning", "failure"] = "info"
    link: str | None = None
    updates: tuple[Update, ...] = ()
    page: str | None = None

    @property
    def message(self) -> Message:
        """With the links apart from the text."""
        message = Message(self.title, self.body, self.link, self.page)
        return message._replace(text=self.body.removesuffix(message.footer()).rstrip())


@dataclass(frozen=True)
class Shown:
    """Where a run's report can be seen, and the date of its data."""

    date: str
    folder: str
    link: str | None = None  # to the run in MLflow
    page: str | None = None  # the report alone

    @property
    def address(self) -> str:
        return self.link or self.page or f"{without_secrets(self.folder)}/report.html"

    @property
    def fitting(self) -> "Shown":
        """A link that was cut would lead nowhere."""
        return replace(self, page=None) if len(f"{self.link or ''}{self.page}") > _LONGEST_FOOTER else self

    @property
    def footer(self) -> str:
        links = Message("", "", self.link and _cut(self.link, _LONGEST_LINK), self.page).footer()
        return links or _cut(f"Not in MLflow. The report is at {self.address}", _LONGEST_LINK)


def _inert(text: str) -> str:
    return _LIVE_MARKUP.sub("\u200b", printable(text))


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: max(room - 1, 0)]}…"


def compose(
    report: Report,
    own: Shown,
    news: News | None = None,
    redact: Redact | None = None,
    elsewhere: Mapping[str, Shown] = {},
) -> Alert:
    """`elsewhere` gives, by an incident's id, the run that has its report where that is another."""
    kind, lead, said = _contents(report, news, redact)
    dates = dict.fromkeys(news.backfilled[end].interval.label for end in (0, -1)) if news and kind == "Backfill" else ()
    heading = f"{kind}: {_inert(name(report.monitor))}, {' to '.join(dates) or own.date}"
    places = [elsewhere.get(item.incident.id, own).fitting for item in news.items] if news else []
    main = places[0] if places and (kind == "Backfill" or not report.error) else own.fitting
    footer = main.footer
    room = LONGEST_ALERT - len(heading) - len(footer) - len("\n... and 9,999 more.\n")
    lines = [_cut(_inert(lead), room // 2 if said else room)]
    room -= len(lines[0])
    health = [_cut(_inert(str(report.model)), room * 3 // 5)] if report.model and kind != "Backfill" else []
    room -= sum(len(line) + 1 for line in health)
    for number, (text, place) in enumerate(zip_longest(said[:_MOST_FINDINGS], places[:_MOST_FINDINGS]), 1):
        line, end = f"{number}. {_inert(text)}", f" {place.address}" if place and place != main else ""
        if min(len(line), _SHORTEST_LINE) + len(end) >= room and number > 1:
            break
        end = end if 2 * len(end) < room else ""
        lines.append(_cut(line, room - 1 - len(end)) + end)
        room -= len(line) + len(end) + 1
    if left := len(said) - len(lines) + 1:
        lines.append(f"... and {left:,} more.")
    for remark in map(_inert, filter(None, [report.caveat, *(finding.text for finding in report.aside)])):
        if len(remark) < room and kind in (title(report), "Worse"):
            lines.append(remark)
            room -= len(remark) + 1
    body = "\n".join([lines[0], *health, *lines[1:], footer])
    updates = tuple(_updates(report, own, news, redact, elsewhere))
    return Alert(heading, body, _tone(report, news), main.link, updates, main.page)


def _tone(report: Report, news: News | None) -> Literal["info", "success", "warning", "failure"]:
    if report.error:
        return "failure"
    if report.verdict == "fail" or (news and any(not item.is_over for item in news.items)):
        return "warning"
    return "info" if report.verdict == "inconclusive" else "success"


def _updates(
    report: Report, own: Shown, news: News | None, redact: Redact | None, elsewhere: Mapping[str, Shown]
) -> Iterator[Update]:
    def update(key: str, text: str, is_over: bool, shown: Shown) -> Update:
        return Update(f"{report.monitor}/{key}", _inert(text), is_over, shown.link, shown.fitting.page, shown.date)

    for item in news.items if news else ():
        key = item.incident.id
        yield update(key, _line(item, report.monitor != UNNAMED, redact), item.is_over, elsewhere.get(key, own))
    for entry in news.runs if news else ():
        yield update("run", entry.lead, outcome_of(entry) in GOOD_OUTCOMES, replace(own, date=entry.interval.label))
    if news is not None and news.recovered:
        yield update("run", "Its runs are finishing again.", True, own)


def _contents(report: Report, news: News | None, redact: Redact | None) -> tuple[str, str, list[str]]:
    """The kind of alert, its opening, and its numbered lines."""
    if news is None or not (news.items or news.backfilled):
        return title(report), report.lead, [finding.text for finding in report.deciding]
    said = [_line(item, report.monitor != UNNAMED, redact) for item in news.items]
    if news.backfilled:
        said += [f"{entry.interval.label}: {entry.lead}" for entry in news.runs if entry.trouble]
        return "Backfill", _backfill(news.backfilled), said
    return title(report) if report.error and not report.deciding else _HEADINGS[news.items[0].event], report.lead, said


def _line(item: Item, is_tracked: bool, redact: Redact | None) -> str:
    incident, text = item.incident, republished(*item.incident.seen[-1], redact).text
    if not is_tracked:
        return text
    first, end = incident.first.interval.label, incident.resolved and incident.resolved.interval.label
    opening = {
        "new": "New" if incident.first.interval.span == incident.seen[-1][0].interval.span else f"Open since {first}",
        "worse": f"Worse, open since {first}",
        "reminder": f"Open since {first}",
        "resolved": f"Resolved, first seen {first}",
        "accepted": f"Accepted as normal by {incident.acceptance and incident.acceptance.who}, first seen {first}",
        "withdrawn": f"Withdrawn with its run of {first}",
        "passed": f"Came on {first} and went on {end}",
    }[item.event]
    return f"{opening} ({incident.id}): {text}"


def _backfill(entries: list[Entry]) -> str:
    drifted, troubled = sum(one.verdict == "drift" for one in entries), sum(bool(one.trouble) for one in entries)
    return (
        f"The backfill had {len(entries):,} run{'s' * (len(entries) > 1)}, from {entries[0].interval.label} to "
        f"{entries[-1].interval.label}: {drifted:,} found drift, and {troubled:,} could not finish."
    )
