"""Write a message so that its service shows the text as it is, and the links whole.

Apprise's own conversion of plain text escapes the link too, and with backslashes that Teams and Google Chat show.
"""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_SPACE = "\u200b"  # of no width
_EMOJI = re.compile(r"(?<!\d):(?=[\w+-]+:)")
_LOOSE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"  # a single one within a word is never markup
_MARKDOWN = re.compile(rf"[\\`*~|\[\]<]|{_LOOSE_UNDERSCORE}|&(?=#?\w+;)|^[#>+-]", re.MULTILINE)
_CHAT_MARKUP = re.compile(rf"[`*~]|{_LOOSE_UNDERSCORE}|^[>-]", re.MULTILINE)


class Message(NamedTuple):
    title: str
    text: str
    link: str | None  # to the run in MLflow
    page: str | None = None  # the report alone

    def footer(self, written: Callable[[str], str] = str) -> str:
        """A lone link to MLflow needs no words."""
        links = {"Report: ": self.page, "In MLflow: " * bool(self.page): self.link}
        return "\n".join(words + written(link) for words, link in links.items() if link)


def written_for(service: Any, message: Message) -> dict[str, Any]:
    """The arguments of Apprise's `notify`. A service may also be changed in how it builds its request."""
    own = _OWN_WAY.get(type(service).__name__)
    return (own or (_markdown if service.resolve_format("text") == "markdown" else _plain))(service, message)


def _arguments(title: str, text: str, footer: str, body_format: str | None) -> dict[str, Any]:
    return {"title": title, "body": f"{text}\n{footer}" if footer else text, "body_format": body_format}


def _without_emoji(text: str) -> str:
    return _EMOJI.sub(f":{_SPACE}", text)


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _without_emoji(text))


def _plain(service: Any, message: Message) -> dict[str, Any]:
    return _arguments(message.title, message.text, message.footer(), "text")


def _markdown(service: Any, message: Message) -> dict[str, Any]:
    title = message.title if service.title_maxlen > 0 else _escaped(message.title)  # it then joins the body
    return _arguments(title, _escaped(message.text), message.footer(), "markdown")


def _always_markdown(service: Any, message: Message) -> dict[str, Any]:
    """For services that render Markdown in what Apprise sends as plain text."""
    return _arguments(_escaped(message.title), _escaped(message.text), message.footer(), service.resolve_format("text"))


def _fenced(text: str) -> str:
    """Slack and Google Chat have no escape character. Only a block of code is shown as it is."""
    if not _CHAT_MARKUP.search(text):
        return _without_emoji(text)
    return "```\n{}\n```".format(text.replace("``", f"`{_SPACE}`{_SPACE}"))


def _slack(service: Any, message: Message) -> dict[str, Any]:
    if service.mode in ("workflow", "trigger") or service.resolve_format("markdown") != "markdown":
        return _plain(service, message)
    service.dialect_convert = lambda body, *_: body
    text = html.escape(_fenced(message.text), quote=False)
    footer = message.footer(lambda link: f"<{html.escape(link, quote=False)}>")
    return _arguments(_without_emoji(message.title), text, footer, "markdown")


def _google_chat(service: Any, message: Message) -> dict[str, Any]:
    text = _fenced(f"{message.title}\n{message.text}")
    return _arguments("", text, message.footer("<{}>".format), None)


def _teams(service: Any, message: Message) -> dict[str, Any]:
    """A card of text runs, in which Teams reads no Markdown. Its clients differ in the escapes that they know."""
    if service.template:
        return _markdown(service, message)

    def line(text: str, **style: str) -> dict[str, Any]:
        run = {"type": "TextRun", "text": text.replace("{{", f"{{{_SPACE}{{"), **style}  # as in {{DATE(...)}}
        return {"type": "RichTextBlock", "inlines": [run]}

    buttons = {"Open the report": message.page, "Open in MLflow": message.link}
    payload = service.gen_payload(body="")
    payload["attachments"][0]["content"] |= {
        "body": [line(message.title, weight="Bolder", size="Large"), *map(line, message.text.splitlines())],
        "actions": [{"type": "Action.OpenUrl", "title": words, "url": url} for words, url in buttons.items() if url],
    }
    service.gen_payload, service.overflow_mode = lambda **_: payload, "upstream"
    return _arguments(message.title, message.text, message.footer(), None)


_OWN_WAY = {
    "NotifyDiscord": _always_markdown,
    "NotifyGoogleChat": _google_chat,
    "NotifyMattermost": _always_markdown,
    "NotifySlack": _slack,
    "NotifyWorkflows": _teams,
}
