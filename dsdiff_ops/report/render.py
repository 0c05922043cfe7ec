"""One Report as report.html, summary.md and report.json."""

import base64
import json
import math
import re
from functools import cache
from itertools import cycle
from typing import Any, NamedTuple

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from dsdiff_ops.model import TITLES, Curve, Report, Scatter, wording
from dsdiff_ops.policy import Policy
from dsdiff_ops.report.outline import Outline
from dsdiff_ops.report.scripts import script, source
from dsdiff_ops.report.shrinking import MOST_BYTES, smaller

# An underscore inside a word, and a < that opens no tag, mean nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|\.(?=\.\.)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^ *(?:(?=[#>]|[-+](?: |$)|--)|(\d+)(?=[.)](?: |$)))")  # a heading, a quote, a list, a rule
# No backslash disarms these: tags, entities, URLs, mentions and e-mail addresses, emoji (but no 12:30:00), formulas.
_HTML = re.compile(r"<(?=[A-Za-z/!?])|&(?=#?\w+;)|:(?=//)|@(?=[\w-])|:(?!\d\d:)(?=[\w+-]+:)|\$(?=.*\$)")


_HUES = {"reference": "reference", "real": "reference", "current": "current", "synthetic": "current"}


class Dated(NamedTuple):
    label: str
    is_of_the_data: bool  # else it is the time of the run
    zone: str = "UTC"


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


def _image(shape: Curve | Scatter) -> str:
    from dsdiff_ops.report.figures import to_svg

    return f"data:image/svg+xml;base64,{base64.b64encode(to_svg(shape)).decode()}"


def _hues(names: list[str]) -> list[str]:
    """The classes that colour these series."""
    others = cycle(f"other-{number}" for number in range(5))
    return [_HUES.get(name) or next(others) for name in names]


def _drawn(shape: Curve | Scatter) -> dict[str, Any]:
    """What the script needs of it, to the digits that a screen can show."""

    def short(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: short(own) for key, own in part.items()}
        return (
            [*map(short, part)] if isinstance(part, list) else float(f"{part:.6g}") if isinstance(part, float) else part
        )

    content = shape.model_dump(mode="json", exclude_defaults=True, exclude={"title", "caption", "plots", "about"})
    return short(content) | {key: content[key] for key in ("x", "mark") if key in content}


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
    environment.filters |= {"cell": cell_text, "md": as_markdown_text, "hues": _hues, "drawn": _drawn}
    environment.filters |= {"name": wording.name, "number": wording.number, "percent": wording.percent}
    # In their own order, which for series is that of their colours.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def render(report: Report, policy: Policy, dated: Dated, outline: Outline) -> dict[str, bytes]:
    """The three files, by name."""
    known: dict[str, Any] = {"report": report, "title": title(report), "heading": policy.heading, "dated": dated}
    known["sides"] = {"holdout": "holdout"} | policy.terms._asdict()
    for table, _, side in (key.rpartition(".") for key in report.datasets if "." in key):
        known["sides"][f"{table}.{side}"] = f"{policy.terms.of(side)} {table}"
    summary = templates().get_template("summary.md").render(known)
    texts = {"summary.md": summary, "report.json": to_json(report)}
    return {"report.html": _page(known, outline)} | {
        name: text.encode(errors="replace") for name, text in texts.items()
    }


def _page(known: dict[str, Any], outline: Outline) -> bytes:
    own, images = script(*map(source, ("report.js", "lookup.js", "map.js"))), dict[int, str]()

    def image(shape: Curve | Scatter) -> str:
        return images.get(id(shape)) or images.setdefault(id(shape), _image(shape))

    for fitted in smaller(outline):
        text = templates().get_template("report.html").render(known, outline=fitted, script=own, image=image)
        if len(page := text.encode(errors="replace")) <= MOST_BYTES:
            break
    return page


def to_json(report: Report) -> str:
    return json.dumps(report.to_dict(), indent=2, allow_nan=False) + "\n"
