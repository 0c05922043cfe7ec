"""Findings in plain words. Each module here words the kinds of one family, and lists them in `SENTENCES`."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording import checks, neighbourhoods
from dsdiff_ops.report.wording.phrases import share_sentence

_SENTENCES = checks.SENTENCES | neighbourhoods.SENTENCES


def sentence(finding: Finding) -> str:
    """A third party's engine may word its own findings, in `text`."""
    if finding.kind in _SENTENCES and not finding.text:
        return _SENTENCES[finding.kind](finding)
    return finding.text or share_sentence(finding)
