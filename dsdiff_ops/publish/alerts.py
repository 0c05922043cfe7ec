"""Tell each channel what it has not heard yet, through Apprise, at least once."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dsdiff_ops.config import policy_of
from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import UNNAMED, Channel, Entry, Interval, Report
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import Delivery, news_for
from dsdiff_ops.publish.channels import deliver, sender_for
from dsdiff_ops.publish.links import pages_of, report_page
from dsdiff_ops.publish.messages import Shown, compose
from dsdiff_ops.publish.pagers import is_pager
from dsdiff_ops.publish.tracking import logged_link
from dsdiff_ops.report.assemble import failure_report
from dsdiff_ops.runner import Run
from dsdiff_ops.store.connections import apprise_url
from dsdiff_ops.store.folder import digest_of


def send_alerts(run_uri: str, channels: Sequence[Channel], monitor: str = UNNAMED) -> int:
    """Return the number of new deliveries. One channel's failure is raised only after the others have had theirs."""
    if not channels:
        return 0
    run, now = Run(run_uri), datetime.now(UTC)
    report, own = _outcome(run, monitor, now)
    journal, sent, errors = run.journal(report.monitor), 0, []
    remembers, redact = policy_of(report.is_gate).remembers, journal.redaction(own)
    for number, channel in enumerate(channels, 1):
        address = channel.connection, channel.env, channel.url and channel.url.get_secret_value()
        folder = f"deliveries/{digest_of(*address, channel.severity, channel.when)}"
        deliveries = list(journal.records(folder, Delivery))
        news = news_for(channel, journal, own, deliveries, remembers, now)
        if not (news or news.recovered):
            continue
        others = {item.incident.id: entry for item in news.items if (entry := item.shown_in(own)) is not own}
        elsewhere = {key: _shown(entry, journal, run) for key, entry in others.items()}
        alert = compose(report, _shown(own, journal, run), news, redact, elsewhere)
        try:
            sender = sender_for(channel, number, apprise_url)
            if services := [one for one in sender if news or is_pager(one)]:
                deliver(alert, services, number)
        except DsdiffError as error:
            errors.append(error)
            continue
        delivery = news.delivered(now, alert.title, alert.body).model_dump(mode="json", exclude_defaults=True)
        (journal.folder / folder).write_record(f"{now:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.json", delivery)
        sent += bool(services)
    if errors:
        kind = InputError if all(isinstance(error, InputError) for error in errors) else DsdiffError
        raise kind(" ".join(map(str, errors)))
    return sent


def _shown(entry: Entry, journal: Journal, speaker: Run) -> Shown:
    is_own = entry.run == speaker.identity and not journal.was_redone(entry)
    run = speaker if is_own else Run.within(speaker.home, journal.folder_of(entry))
    page = report_page(pages_of(speaker), journal, entry, run)
    return Shown(entry.interval.label, run.folder.uri, logged_link(run), page)


def _outcome(run: Run, monitor: str, now: datetime) -> tuple[Report, Entry]:
    try:
        return run.report(), run.entry()
    except DsdiffError:  # `finish` itself failed, and that is news too
        report = failure_report(monitor, run.folder.uri, "Its report could not be written; see the log of `finish`.")
        known: dict[str, Any] = {
            "monitor": monitor,
            "run": run.identity,
            "verdict": report.verdict,
            "trouble": "failed",
        }
        interval = Interval.between(now)
        with suppress(DsdiffError):
            if (beginning := run.beginning()) and beginning.occasion.interval:
                interval = interval.but(label=beginning.occasion.interval.label)
        return report, Entry(at=now, interval=interval, **known)
