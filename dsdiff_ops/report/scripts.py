"""A page's one inline script, and the hash by which its content security policy lets that run."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple


class Script(NamedTuple):
    text: str
    digest: str  # quoted, as `script-src` takes it


def source(name: str) -> str:
    return (files("dsdiff_ops.report") / "templates" / name).read_text(encoding="utf-8")


@cache
def script(*sources: str) -> Script:
    """uPlot, the charts, and then the page's own code."""
    licence = f"/*\n{source('uplot/LICENSE')}*/"
    text = "\n".join([licence, source("uplot/uPlot.iife.min.js"), source("charts.js"), *sources])
    return Script(text, f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'")
