"""The report's first screen as a short message, delivered through Apprise at least once."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dsdiff_ops.config import Channel, Outcome
from dsdiff_ops.errors import DsdiffError, InputError, without_secrets
from dsdiff_ops.model import Report
from dsdiff_ops.publish.tracking import logged_link
from dsdiff_ops.report.assemble import failure_report
from dsdiff_ops.report.render import title
from dsdiff_ops.report.wording.phrases import name, printable
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import digest_of

LONGEST_ALERT = 990  # title and body together
_MOST_FINDINGS = 5
# Where chat tools would see a tag, a mention or a link. A zero-width space there leaves the text as it reads.
_LIVE_MARKUP = re.compile(r"(?<=<)(?=[^\s=\d])|(?<=@)(?=\w)|(?<=\])(?=\()|(?<=:)(?=//)")


@dataclass(frozen=True)
class Alert:
    title: str
    body: str


def _inert(text: str) -> str:
    return _LIVE_MARKUP.sub("\u200b", printable(text))


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: max(room - 1, 0)]}…"


def compose(report: Report, link: str | None) -> Alert:
    heading = f"{title(report)}: {_inert(name(report.monitor))}"
    footer = _cut(link or f"Not in MLflow. The report is at {without_secrets(report.run_uri)}/report.html", 400)
    room = LONGEST_ALERT - len(heading) - len(footer) - len("\n... and 9,999 more.\n")
    deciding = report.deciding
    lines = [_cut(_inert(report.lead), room // 2 if deciding else room)]
    room -= len(lines[0])
    for number, finding in enumerate(deciding[:_MOST_FINDINGS], 1):
        line = f"{number}. {_inert(finding.text)}"
        if len(line) >= room and number > 1:
            break
        lines.append(_cut(line, room - 1))
        room -= len(line) + 1
    if left := len(deciding) - len(lines) + 1:
        lines.append(f"... and {left:,} more.")
    for remark in map(_inert, filter(None, [report.caveat, *(finding.text for finding in report.aside)])):
        if len(remark) < room:
            lines.append(remark)
            room -= len(remark) + 1
    return Alert(heading, "\n".join([*lines, footer]))


def outside_airflow(connection: str) -> str:
    raise InputError(f"The connection {connection!r} can be read only in Airflow. Use `env` to alert from elsewhere.")


def send_alerts(
    run_uri: str,
    channels: Sequence[Channel],
    read_connection: Callable[[str], str] = outside_airflow,
    monitor: str = "adhoc",
) -> int:
    """Return the number of new deliveries. One channel's failure is raised only after the others have had theirs."""
    run = Run(run_uri)
    try:
        report = run.report()
    except DsdiffError:  # `finish` itself failed, and that is news too
        report = failure_report(monitor, run_uri, "Its report could not be written; see the log of `finish`.")
    outcomes: set[Outcome] = {report.verdict} if report.error is None else {"failed"}
    outcomes |= {"drift"} if report.verdict == "drift" else set()
    alert, deliveries = compose(report, logged_link(run)), run.folder / "deliveries"
    # The link is no part of the key: logging to MLflow late does not make the news new.
    news = [sorted(outcomes), [finding.text for finding in report.deciding]]
    sent, errors = 0, []
    for number, channel in enumerate(channels, 1):
        key = digest_of(
            run.identity, news, channel.connection, channel.env, channel.url and channel.url.get_secret_value()
        )
        if outcomes.isdisjoint(channel.when) or deliveries.has(f"{key}.json"):
            continue
        try:
            _deliver(alert, _url(channel, read_connection), report, f"Alert channel {number}")
        except DsdiffError as error:
            errors.append(error)
            continue
        deliveries.write_record(f"{key}.json", {"channel": number, "at": datetime.now(UTC).isoformat(), **vars(alert)})
        sent += 1
    if errors:
        kind = InputError if all(isinstance(error, InputError) for error in errors) else DsdiffError
        raise kind(" ".join(map(str, errors)))
    return sent


def _url(channel: Channel, read_connection: Callable[[str], str]) -> str:
    if channel.url:
        return channel.url.get_secret_value()
    if channel.connection:
        return read_connection(channel.connection)
    if not (url := os.environ.get(channel.env or "")):
        raise InputError(f"The environment variable {channel.env} is not set. Set it to an Apprise URL.")
    return url


def _deliver(alert: Alert, url: str, report: Report, label: str) -> None:
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages can quote the URL, which is the secret
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="dsdiff", image_url_mask="", image_url_logo=""))
    if not sender.add(url):
        raise InputError(f"{label} is not an Apprise URL. Give one such as slack://..., mailto://... or json://...")
    kinds = {"drift": apprise.NotifyType.WARNING, "no_drift": apprise.NotifyType.SUCCESS}
    kind = apprise.NotifyType.FAILURE if report.error else kinds.get(report.verdict, apprise.NotifyType.INFO)
    if not sender.notify(body=alert.body, title=alert.title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT):
        raise DsdiffError(f"{label} ({sender[0].service_name}) did not accept the alert. Check its address and token.")
