"""Services that keep an item open until it is closed. They know it by a key of ours, so nothing is remembered here."""

import copy
import time
import uuid
from collections.abc import Callable
from typing import Any

from dsdiff_ops.model.wording import printable
from dsdiff_ops.publish.markup import Message
from dsdiff_ops.publish.messages import Alert, Update
from dsdiff_ops.store.folder import digest_of

Notify = Callable[[Any, Message, str], bool]

# Apprise's plug-in, and the attribute in which it takes the key.
_KEY_ATTRIBUTES = {
    "NotifyFireHydrant": "dedup",
    "NotifyGoAlert": "dedup",
    "NotifyILert": "dedup",
    "NotifyIncidentIO": "dedup",
    "NotifyJira": "alias",
    "NotifyOpsgenie": "alias",
    "NotifyOpsiMate": "dedup",
    "NotifyPagerDuty": "dedup",
    "NotifyPagerTree": "thirdparty",
    "NotifySIGNL4": "external_id",
    "NotifySplunk": "entity_id",
    "NotifySquadcast": "dedup",
}
_LONGEST_TITLE, _LONGEST_MESSAGE = 130, 1_000  # Opsgenie's limit, and just under PagerDuty's
_LONGEST_KEY = 80  # in a title, where the date follows
_PAUSE_SECONDS = 0.5  # PagerDuty takes 120 events a minute


def is_pager(service: Any) -> bool:
    return type(service).__name__ in _KEY_ATTRIBUTES


def page(service: Any, alert: Alert, notify: Notify) -> bool:
    """Whether every update was accepted. These services ignore the closing of what is not open."""
    if not alert.updates:
        test = Update(uuid.uuid4().hex, alert.body, is_over=alert.tone == "success")
        return _send(service, test, Message(alert.title, alert.body, None), alert, notify)
    accepted: list[bool] = []
    # Of several updates with one key the last counts, so that nobody is paged for what is already over.
    for update in {update.key: update for update in alert.updates}.values():
        time.sleep(_PAUSE_SECONDS if accepted else 0)
        accepted.append(_send(service, update, _message(service, update), alert, notify))
    return all(accepted)


def _message(service: Any, update: Update) -> Message:
    """Not the alert's title, which may be that of another update."""
    key = _cut(printable(update.key), _LONGEST_KEY) + f", {update.date}" * bool(update.date)
    title = _cut(f"{key}: {update.text}" if service.title_maxlen > 0 else key, _LONGEST_TITLE)
    message = Message(title, "", update.link, update.page)
    room = min(service.body_maxlen, _LONGEST_MESSAGE) - len(title) - len(message.footer())
    return message._replace(text=_cut(update.text, max(room, _LONGEST_TITLE)))


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1]}…"


def _send(configured: Any, update: Update, message: Message, alert: Alert, notify: Notify) -> bool:
    service, attribute = copy.copy(configured), _KEY_ATTRIBUTES[type(configured).__name__]
    # A key in the URL becomes part of ours, which keeps apart two installations that share a service.
    setattr(service, attribute, f"dsdiff-{digest_of(getattr(configured, attribute), update.key)}")
    if hasattr(service, "click"):
        service.click = update.page or update.link or service.click
    service.action = "map"  # it closes on "success"
    if attribute == "alias":
        if update.is_over:
            return _close_by_alias(service, message)
        # One request for all responders: those of a second one would be dropped with it, as a duplicate.
        service.action, service.batch_size = "new", service.default_batch_size
    return notify(
        service, message, "success" if update.is_over else "failure" if alert.tone == "failure" else "warning"
    )


def _close_by_alias(service: Any, message: Message) -> bool:
    """Apprise closes only what the same process has opened, and otherwise sends nothing."""
    import requests
    from apprise.plugins.jira import JIRA_API_LOOKUP
    from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

    alerts = (JIRA_API_LOOKUP if type(service).__name__ == "NotifyJira" else OPSGENIE_API_LOOKUP)[service.region_name]
    note = {"source": service.app_id, "note": "\n".join(filter(None, [message.title, message.text, message.footer()]))}
    return service._fetch(requests.post, f"{alerts}/{service.alias}/close", note, {"identifierType": "alias"})[0]
