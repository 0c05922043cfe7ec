"""Hand an alert to a channel's service, through Apprise."""

import logging
import os
from collections.abc import Callable
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import Channel
from dsdiff_ops.publish.messages import Alert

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
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="dsdiff", image_url_mask="", image_url_logo=""))
    if not sender.add(url):
        raise InputError(
            f"Alert channel {number} is not an Apprise URL. Give one such as slack://..., mailto://... or json://..."
        )
    return sender


def deliver(alert: Alert, sender: Any, number: int) -> None:
    from apprise import NotifyFormat, NotifyType

    if not sender.notify(
        body=alert.body, title=alert.title, notify_type=NotifyType(alert.tone), body_format=NotifyFormat.TEXT
    ):
        raise DsdiffError(
            f"Alert channel {number} ({sender[0].service_name}) did not accept the alert. Check its address and token."
        )
