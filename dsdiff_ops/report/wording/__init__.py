"""Findings in plain words. Each module here words one family of kinds, and lists them in its `SENTENCES`."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.phrases import share_sentence, withheld_sentence


@cache
def _sentences() -> dict[str, Callable[[Finding], str]]:
    families = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return {kind: words for family in families for kind, words in getattr(family, "SENTENCES", {}).items()}


def sentence(finding: Finding) -> str:
    """A third party's engine may word its own findings, in `text`."""
    if finding.detail.get("withheld") and "limit" not in finding.detail:
        return withheld_sentence(finding)
    of_modality = _sentences().get(f"{finding.detail.get('modality')}/{finding.kind}")
    return finding.text or (of_modality or _sentences().get(finding.kind, share_sentence))(finding)
