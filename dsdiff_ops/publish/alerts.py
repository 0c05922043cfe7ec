"""Tell each channel what it has not heard yet, through Apprise, at least once."""

import logging
import os
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from dsdiff_ops.config import policy_of
from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import UNNAMED, Channel, Entry, Interval, Report
from dsdiff_ops.monitor.news import Delivery, News, news_for
from dsdiff_ops.publish.messages import Alert, compose
from dsdiff_ops.publish.tracking import logged_link
from dsdiff_ops.report.assemble import failure_report
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import digest_of

ReadConnection = Callable[[str], str]


def outside_airflow(connection: str) -> str:
    raise InputError(f"The connection {connection!r} can be read only in Airflow. Use `env` to alert from elsewhere.")


def send_alerts(
    run_uri: str, channels: Sequence[Channel], read_connection: ReadConnection = outside_airflow, monitor: str = UNNAMED
) -> int:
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
        if not (news := news_for(channel, journal.entries, own, journal.standing, deliveries, remembers, now)):
            continue
        alert = compose(report, logged_link(run), news, redact)
        try:
            deliver(alert, sender_for(channel, number, read_connection), _tone(report, news), number)
        except DsdiffError as error:
            errors.append(error)
            continue
        delivery = news.delivered(now, **vars(alert)).model_dump(mode="json", exclude_defaults=True)
        (journal.folder / folder).write_record(f"{now:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.json", delivery)
        sent += 1
    if errors:
        kind = InputError if all(isinstance(error, InputError) for error in errors) else DsdiffError
        raise kind(" ".join(map(str, errors)))
    return sent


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
        return report, Entry(at=now, interval=Interval.between(now), **known)


def _tone(report: Report, news: News) -> str:
    if report.error:
        return "failure"
    if report.verdict == "fail" or any(item.incident.resolved is None for item in news.items):
        return "warning"
    return "info" if report.verdict == "inconclusive" else "success"


def sender_for(channel: Channel, number: int, read_connection: ReadConnection) -> Any:
    import apprise

    if channel.url:
        url = channel.url.get_secret_value()
    elif channel.connection:
        url = read_connection(channel.connection)
    elif not (url := os.environ.get(channel.env or "", "")):
        raise InputError(f"The environment variable {channel.env} is not set. Set it to an Apprise URL.")
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages can quote the URL, which is the secret
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="dsdiff", image_url_mask="", image_url_logo=""))
    if not sender.add(url):
        raise InputError(
            f"Alert channel {number} is not an Apprise URL. Give one such as slack://..., mailto://... or json://..."
        )
    return sender


def deliver(alert: Alert, sender: Any, tone: str, number: int) -> None:
    from apprise import NotifyFormat, NotifyType

    if not sender.notify(
        body=alert.body, title=alert.title, notify_type=NotifyType(tone), body_format=NotifyFormat.TEXT
    ):
        raise DsdiffError(
            f"Alert channel {number} ({sender[0].service_name}) did not accept the alert. Check its address and token."
        )
