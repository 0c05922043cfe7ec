"""Hand an alert to a channel's service, through Apprise."""

import copy
import logging
import os
from collections.abc import Callable
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import Channel
from dsdiff_ops.publish.markup import Message, written_for
from dsdiff_ops.publish.messages import Alert
from dsdiff_ops.publish.pagers import is_pager, page

ReadConnection = Callable[[str], str]


def sender_for(channel: Channel, number: int, read_connection: ReadConnection) -> Any:
    import apprise

    if channel.url:
        url = channel.url.get_secret_value()
    elif channel.connection:
        url = read_connection(channel.connection)
    elif not (url := os.environ.get(channel.env or "", "")):
        raise InputError(f"The environment variable {channel.env} is not set. Set it to an Apprise URL.")
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages can quote the URL, which is the secret
    sender = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="dsdiff", app_desc="dsdiff", image_url_mask="", image_url_logo="")
    )
    if not sender.add(url):
        raise InputError(
            f"Alert channel {number} is not an Apprise URL. Give one such as slack://..., mailto://... or json://..."
        )
    return sender


def deliver(alert: Alert, sender: Any, number: int) -> None:
    """A channel may hold several URLs. One marked `optional=yes` may fail, as long as another took the alert."""
    failed = [service for service in sender if not _is_accepted(alert, service)]
    if len(failed) == len(sender) or not all(service.optional for service in failed):
        names = ", ".join(str(service.service_name) for service in failed)
        raise DsdiffError(f"Alert channel {number} ({names}) did not accept the alert. Check its address and token.")


def _is_accepted(alert: Alert, service: Any) -> bool:
    if is_pager(service):
        return page(service, alert, _notify)
    return _notify(service, alert.message, alert.tone)


def _notify(configured: Any, message: Message, tone: str) -> bool:
    import apprise

    service = copy.copy(configured)
    service.optional = False  # else its failure is reported as success
    return bool(apprise.Apprise(service).notify(notify_type=tone, **written_for(service, message)))
