"""Fill the pages' templates. Every link is relative, so they work under any prefix."""

from functools import cache
from typing import Any
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from dsdiff_ops.model.wording import printable
from dsdiff_ops.pages import wording
from dsdiff_ops.report.scripts import Script, script

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'self'; script-src "
)


def link(path: str, **query: Any) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{path}?{given}" if given else path


def _with_code(text: str) -> Markup:
    """Our own sentences set commands between backticks."""
    parts = printable(text).split("`")
    if len(parts) % 2 == 0:
        return escape(printable(text))
    return Markup().join(Markup("<code>{}</code>").format(one) if n % 2 else one for n, one in enumerate(parts))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("dsdiff_ops.pages"), PackageLoader("dsdiff_ops.report")]),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["latest"] = wording.latest
    environment.globals |= {"link": link, "outcomes": wording.OUTCOMES}
    environment.filters |= {"ago": wording.ago, "counted": wording.counted, "moment": wording.moment}
    environment.filters |= {"with_code": _with_code, "printable": printable, "thousands": "{:,}".format}
    return environment


@cache
def _script() -> Script:
    return script(templates().get_template("pages.js").render())


def page(template: str, status: int = 200, **content: Any) -> HTMLResponse:
    html = templates().get_template(template).render(script=Markup(_script().text), **content)
    headers = HEADERS | {"Content-Security-Policy": _POLICY + _script().digest}
    return HTMLResponse(html.encode(errors="replace"), status, headers)
