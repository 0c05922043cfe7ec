"""The experiment's description: what is open now, for each monitor that logs there, above whatever people wrote.

Each monitor keeps its part in a tag of its own, and the description is put together from those. So of two that write
at once, neither loses the other's part.
"""

import json
import logging
import re
from contextlib import suppress
from itertools import count

from dsdiff_ops.errors import without_secrets
from dsdiff_ops.model import Data, Entry
from dsdiff_ops.model.wording import name
from dsdiff_ops.monitor.incidents import Incident
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import GOOD_OUTCOMES, outcome_of
from dsdiff_ops.publish.experiment import DESCRIPTION, LONGEST_TAG, Experiment
from dsdiff_ops.publish.links import monitor_page
from dsdiff_ops.publish.logged import Logged, is_of_this_home, place_of
from dsdiff_ops.publish.standing import outcome_title, run_name
from dsdiff_ops.publish.views import BY_DATE
from dsdiff_ops.report.presenting import republished
from dsdiff_ops.report.render import as_markdown_text
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder, digest_of

log = logging.getLogger(__name__)
_TAG = "mlflow.dsdiff.monitor."  # the UI lists tags with any other start beside the experiment's name
_END = "*dsdiff renews the lines above. What you write below them stays.*"
_MOST_INCIDENTS, _LONGEST_FINDING, _LONGEST_DECISION = 10, 300, 150
_WRITES = 3


class Part(Data):
    format_version: int = 1
    monitor: str
    home: str
    marks: dict[str, str]  # of the run that renewed it
    status: str = ""
    links: str = ""
    incidents: list[str] = []  # the first of those that are open
    open: int = 0
    needs_a_person: bool = False

    def as_markdown(self, shown: int, has_a_namesake: bool) -> str:
        whose = as_markdown_text(name(self.monitor) + f" of {self.home}" * has_a_namesake)
        lines = [f"- {line}" for line in self.incidents[:shown]]
        if lines and (left := self.open - len(lines)):
            lines.append(f"- … and {left:,} more, which the latest report lists.")
        return "\n\n".join(filter(None, [f"**Now in {whose}: {self.status}.** {self.links}", "\n".join(lines)]))


def parts_in(tags: dict[str, str]) -> dict[str, Part]:
    parts = {}
    for tag in (one for one in tags if one.startswith(_TAG)):
        with suppress(ValueError):  # someone edited it, and its monitor writes it anew
            parts[tag.removeprefix(_TAG)] = Part.model_validate_json(tags[tag])
    return parts


def key_of(experiment: Experiment, parts: dict[str, Part], monitor: str, home: Folder) -> str:
    """It stands for this monitor in this home, also after a move."""
    for key, part in sorted(parts.items()):
        if part.monitor == monitor and is_of_this_home(part.marks, home, experiment.tracker):
            return key
    keys = (digest_of(monitor, place_of(home), number)[:12] for number in count())
    return next(key for key in keys if key not in parts)


def part_of(experiment: Experiment, run: Run, journal: Journal, trends: str | None, is_gate: bool) -> Part:
    monitor, latest = run.entry().monitor, journal.latest_of(journal.finished)
    still_open = [one for one in journal.incidents if one.resolved is None]
    still_open.sort(key=lambda one: one.first.interval.order, reverse=True)
    pages = {"Trends": trends, "Runs by date": experiment.page(viewStateShareKey=BY_DATE)}
    last = Run.within(run.home, latest.run) if latest else run
    pages["Review"] = monitor_page(run, monitor) or monitor_page(last, monitor)
    links = [f"[{words}]({link})" for words, link in pages.items() if link]
    if latest:
        links.insert(0, f"Latest: {_linked(experiment, run.home, latest, run_name(latest))}")
    part = Part(
        monitor=monitor,
        home=without_secrets(run.home.uri)[-200:],
        marks=Logged.of(run).marks(run),
        status=_status(latest, len(still_open), is_gate),
        links=" · ".join(links),
        incidents=[_line(experiment, run.home, journal, one) for one in still_open[:_MOST_INCIDENTS]],
        open=len(still_open),
        needs_a_person=bool(still_open or (latest and outcome_of(latest) not in GOOD_OUTCOMES)),
    )
    while part.incidents and len(_stored(part)) > LONGEST_TAG:
        part = part.but(incidents=part.incidents[:-1])
    return part


def _status(latest: Entry | None, still_open: int, is_gate: bool) -> str:
    if latest is None:
        return "every run is withdrawn"
    if is_gate:
        return outcome_title(latest).lower()
    incidents = f"{still_open or 'no'} open incident{'s' * (still_open > 1)}"
    return incidents if latest.verdict in ("drift", "no_drift") else f"{outcome_title(latest).lower()}, and {incidents}"


def _line(experiment: Experiment, home: Folder, journal: Journal, incident: Incident) -> str:
    entry, seen = incident.seen[-1]
    said = [_cut(republished(entry, seen, journal.redaction()).text, _LONGEST_FINDING)]
    said += [f"{_cut(str(one), _LONGEST_DECISION)}." for one in incident.decisions(journal.standing)[-1:]]
    link = _linked(experiment, home, entry, incident.id)
    return f"Since {incident.first.interval.label} ({link}): {as_markdown_text(' '.join(said))}"


def _linked(experiment: Experiment, home: Folder, entry: Entry, words: str) -> str:
    logged = Logged.of(Run.within(home, entry.run))
    is_here = logged.run_id and logged.experiment_id == experiment.id
    return f"[{words}]({experiment.report_page(logged.run_id or '')})" if is_here else words


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1]}…"


def _stored(part: Part) -> str:
    return json.dumps(part.model_dump(), ensure_ascii=False)


def show(experiment: Experiment, key: str, part: Part) -> None:
    experiment.client.set_experiment_tag(experiment.id, _TAG + key, _stored(part))
    for _ in range(_WRITES):  # until it finds what it wrote, as another monitor may write between the two
        present = (tags := experiment.tags()).get(DESCRIPTION, "")
        if (wanted := description(parts_in(tags), present)) == present:
            return
        experiment.client.set_experiment_tag(experiment.id, DESCRIPTION, wanted)


def description(parts: dict[str, Part], present: str) -> str:
    """With as many incidents as fit, and else as many monitors. It says what it leaves out."""
    theirs = _without_ours(present)
    ordered = sorted(parts.values(), key=lambda part: (not part.needs_a_person, part.monitor, part.home))
    names = [part.monitor for part in ordered]
    sizes = [(len(ordered), shown) for shown in range(_MOST_INCIDENTS, 0, -1)]
    for monitors, shown in [*sizes, *((monitors, 0) for monitors in range(len(ordered), 0, -1))]:
        lines = [part.as_markdown(shown, names.count(part.monitor) > 1) for part in ordered[:monitors]]
        if left := ordered[monitors:]:
            troubled = sum(part.needs_a_person for part in left)
            lines.append(f"… and {len(left):,} more monitors, {troubled:,} of them in need of a person.")
        if len(text := "\n\n".join([*lines, _END, theirs]).rstrip()) <= LONGEST_TAG:
            return text
    log.warning("The description of the MLflow experiment has no room to say what is open. Shorten your text there.")
    return theirs


def _without_ours(text: str) -> str:
    if (end := text.find(_END)) < 0 or not (start := re.search(r"^\*\*Now in ", text[:end], re.MULTILINE)):
        return text.replace(_END, "").strip()
    return "\n\n".join(filter(None, [text[: start.start()].strip(), text[end + len(_END) :].strip()]))
