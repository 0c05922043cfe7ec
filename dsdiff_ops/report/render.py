"""One Report as report.html, summary.md and report.json."""

import base64
import json
import math
import re
from functools import cache
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from dsdiff_ops.model import TITLES, Bars, Curve, Report, Scatter, wording
from dsdiff_ops.policy import Policy

# An underscore inside a word, and a < that opens no tag, mean nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|\.(?=\.\.)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^ *(?:(?=[#>]|[-+](?: |$)|--)|(\d+)(?=[.)](?: |$)))")  # a heading, a quote, a list, a rule
# No backslash disarms these: tags, entities, URLs, mentions and e-mail addresses, emoji (but no 12:30:00), formulas.
_HTML = re.compile(r"<(?=[A-Za-z/!?])|&(?=#?\w+;)|:(?=//)|@(?=[\w-])|:(?!\d\d:)(?=[\w+-]+:)|\$(?=.*\$)")


def title(report: Report) -> str:
    if report.error and not report.deciding:
        return "Late data" if report.late else "Could not finish"
    return TITLES[report.verdict]


def as_markdown_text(text: str) -> str:
    """Escape a line so that Markdown shows it as it is."""
    escaped = _BLOCK_START.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", wording.printable(text)))
    return _HTML.sub(lambda match: f"&#{ord(match[0])};", escaped)


def cell_text(cell: Any) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, float):
        return wording.value(cell).replace(",", "")  # as in the whole numbers beside it
    return wording.printable(cell)[:300] if isinstance(cell, str) else wording.value(cell)


def _quoted(text: str) -> str:
    """As a YAML string on one line."""
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()


def _image(shape: Bars | Curve | Scatter) -> str:
    from dsdiff_ops.report.figures import to_svg

    return f"data:image/svg+xml;base64,{base64.b64encode(to_svg(shape)).decode()}"


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("dsdiff_ops.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = _quoted
    environment.filters |= {"image": _image, "cell": cell_text, "md": as_markdown_text, "name": wording.name}
    return environment


def render(report: Report, policy: Policy) -> dict[str, bytes]:
    """The three files, by name."""
    known = {
        "title": title(report),
        "heading": policy.heading,
        "sides": {"holdout": "holdout"} | policy.terms._asdict(),
    }
    files = {
        name: templates().get_template(name).render(report=report, **known) for name in ("report.html", "summary.md")
    }
    return {name: text.encode(errors="replace") for name, text in (files | {"report.json": to_json(report)}).items()}


def to_json(report: Report) -> str:
    return json.dumps(report.to_dict(), indent=2, allow_nan=False) + "\n"
