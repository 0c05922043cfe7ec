"""`dsdiff history` and `dsdiff review`."""

from __future__ import annotations

import argparse
import getpass
import json
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from dsdiff_ops.commands import RAN, UNFINISHED
from dsdiff_ops.errors import InputError, listed

if TYPE_CHECKING:
    from dsdiff_ops.model import Decision, Entry
    from dsdiff_ops.monitor.journal import Journal
    from dsdiff_ops.report.overview import Overview


def register(commands: Any) -> None:
    history = commands.add_parser("history", help="a monitor's runs and open findings; or, alone, every monitor")
    history.set_defaults(run=_history)
    history.add_argument("monitor", nargs="?", help="its name")
    history.add_argument("--last", type=int, default=30, metavar="N", help="how many runs to list (30)")
    history.add_argument("--json", action="store_true")

    review = commands.add_parser("review", help="acknowledge or mute a finding, or accept new data as the reference")
    review.set_defaults(run=_review)
    review.add_argument("monitor", help="its name; alone, it lists what is open and what was decided")
    action = review.add_mutually_exclusive_group()
    action.add_argument("--acknowledge", metavar="FINDING", help="stop its reminders")
    action.add_argument("--mute", metavar="FINDING", help="stop all its alerts; needs --until and --reason")
    action.add_argument("--accept", action="store_true", help="make the latest data the reference")
    action.add_argument("--withdraw", metavar="RUN", help="a run that is not to count, by its date or its id")
    action.add_argument("--undo", metavar="DECISION", help="take a decision back")
    review.add_argument("--until", metavar="DATE")
    review.add_argument("--reason", default="")
    review.add_argument("--run", dest="which", metavar="RUN", help="the run to accept, by its date or its id")
    review.add_argument("--who", help="by default your login name")


def _show(*lines: str) -> None:
    from dsdiff_ops.model.wording import printable

    print(*map(printable, lines), sep="\n")


def _history(options: argparse.Namespace) -> int:
    from dsdiff_ops.monitor.journal import Journal
    from dsdiff_ops.report.overview import Overview
    from dsdiff_ops.store.home import default_home

    home = default_home()
    journals = Journal.all(home) if options.monitor is None else [Journal.existing(home, options.monitor)]
    overviews = [Overview.of(journal, max(options.last, 1)) for journal in journals if journal.runs]
    if options.json:
        content = [overview.model_dump(mode="json") for overview in overviews]
        print(json.dumps(content if options.monitor is None else content[0], indent=2))
    elif options.monitor is None:
        lines = [f"{one.monitor}: {one.latest.outcome} on {one.latest.date}, {len(one.open)} open" for one in overviews]
        _show(*lines or ["No monitor has run yet. Give an audit a --name, or check DSDIFF_HOME."])
    else:
        _show_runs(overviews[0])
        _show_open(overviews[0])
    return _tell_of_damage(journals)


def _tell_of_damage(journals: list[Journal]) -> int:
    damage = [sentence for journal in journals for sentence in journal.damage]
    for sentence in damage:
        print(f"dsdiff: {sentence} What is shown leaves it out.", file=sys.stderr)
    return UNFINISHED if damage else RAN


def _show_runs(overview: Overview) -> None:
    from dsdiff_ops.model.performance import figure, title

    keys = {
        "estimated": f"{overview.metric}/estimated",
        "measured": f"{overview.metric}/current",
        "labelled": "labelled",
    }
    keys = keys if overview.metric else {}
    _show(f"{'date':<17} {'outcome':<13} {'rows':>11} {'findings':>8}{''.join(f'{key:>10}' for key in keys)}  run")
    for run in overview.runs:
        figures = (run.metrics.get(f"performance/{key}") for key in keys.values())
        model = "".join(f"{'' if one is None else figure(one):>10}" for one in figures)
        _show(f"{run.date:<17} {run.outcome:<13} {run.rows or 0:>11,} {run.findings:>8}{model}  {run.id}")
    _show(
        "",
        *[f"The figures are of {title(overview.metric)}."] if overview.metric else [],
        *filter(None, [overview.model]),
    )


def _show_open(overview: Overview) -> None:
    _show("Open findings:" if overview.open else "No finding is open.")
    for one in overview.open:
        _show(
            f"{one.id}  {one.severity}, since {one.first_seen}: {one.text}", *(f"        {note}" for note in one.review)
        )


def _review(options: argparse.Namespace) -> int:
    from dsdiff_ops.monitor.journal import Journal
    from dsdiff_ops.report.overview import Overview
    from dsdiff_ops.runner.rechecking import recheck
    from dsdiff_ops.store.home import default_home

    journal = Journal.existing(default_home(), options.monitor)
    if options.acknowledge or options.mute or options.accept or options.withdraw or options.undo:
        decision = _decide(options, journal)
        undo = "" if options.undo else f" Take it back with --undo {decision.id}."
        data = ""
        if options.accept:
            entry = journal.entry_named(options.which)
            data = f" It is the {entry.rows or 0:,} rows of {entry.interval.label}."
        elif options.withdraw:
            data = f" The run of {decision.interval.label} no longer counts."
        _show(f"{decision}.{data}{undo}")
        if options.withdraw or options.undo:
            recheck(default_home(), options.monitor)
    else:
        _show_open(Overview.of(journal, 1))
        _show(*(f"Decision {one.id}, on the data of {one.interval.label}: {one}." for one in journal.standing))
    return _tell_of_damage([journal])


def _decide(options: argparse.Namespace, journal: Journal) -> Decision:
    from dsdiff_ops.model.interval import as_moment
    from dsdiff_ops.monitor.incidents import incident_named
    from dsdiff_ops.publish.review import accept, decide
    from dsdiff_ops.runner.triggers import as_date
    from dsdiff_ops.store.home import default_home

    home, by = default_home(), {"who": options.who or getpass.getuser(), "reason": options.reason}
    if options.accept:
        return accept(home, journal.entry_named(options.which), **by)
    if options.withdraw:
        return decide(home, _to_withdraw(journal, options.withdraw), action="withdraw", **by)
    if options.undo:
        standing = {decision.id: decision for decision in journal.standing}
        if (undone := standing.get(options.undo)) is None:
            raise InputError(f"No decision {options.undo!r} stands. Those that do: {listed(standing) or 'none'}.")
        return decide(home, journal.runs[-1], action="undo", undoes=undone.id, run=undone.run, **by)
    wanted, incidents = options.acknowledge or options.mute, journal.incidents
    if (incident := incident_named(wanted, incidents)) is None:
        still_open = listed(one.id for one in incidents if one.resolved is None) or "none"
        raise InputError(f"{options.monitor} has no finding {wanted!r}. Those that are open: {still_open}.")
    entry, observation = incident.seen[-1]
    if options.acknowledge:
        return decide(home, entry, action="acknowledge", sighting=observation, **by)
    if not options.until or not options.reason.strip():
        raise InputError("A mute needs an end and a reason. Add --until DATE and --reason TEXT.")
    if (until := as_moment(as_date(options.until, "--until"))) <= datetime.now(UTC):
        raise InputError(f"--until {options.until} is not in the future. Give a later date.")
    if longer := [one for one in incident.decisions(journal.standing) if one.until and one.until > until]:
        raise InputError(f"A longer mute holds ({longer[-1]}). To shorten it, first give --undo {longer[-1].id}.")
    return decide(home, entry, action="mute", sighting=observation, until=until, **by)


def _to_withdraw(journal: Journal, name: str) -> Entry:
    standing = (one for one in journal.runs if not journal.is_withdrawn(one))
    runs = {one.run: one for one in standing if name in (one.interval.label, journal.id_of(one))}
    if not runs:
        raise InputError(f"No run {name!r} stands in this monitor's history. See `dsdiff history`.")
    if len(runs) > 1:
        raise InputError(f"{name} has several runs: {listed(run.partition('/')[2] for run in runs)}. Give an id.")
    return runs.popitem()[1]
