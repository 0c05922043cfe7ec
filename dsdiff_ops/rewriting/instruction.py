"""Turn the findings of `attributes` into an instruction for a language model."""

import json
from collections.abc import Sequence

from dsdiff_ops.engines.attributes.payloads import Attribute
from dsdiff_ops.model import Finding
from dsdiff_ops.products.text.payloads import Judged, Phrase
from dsdiff_ops.stats.text.counted import LENGTH, PER_100, SCRIPT

_LEAD = "Rewrite the text. Keep its meaning, its facts and its language."
_MOST_STEPS = 8
# What to ask for where the current texts have too much of an attribute, and where they have too little.
_ASKED = {
    LENGTH: ("Make it shorter", "Make it longer"),
    "words per sentence": ("Use shorter sentences", "Use longer sentences"),
    "variety of sentence length": ("Keep the sentences about equally long", "Mix short and long sentences"),
    "vocabulary richness": ("Use the same word for the same thing", "Repeat words less"),
    "words in the shortest sentence": ("Put in a very short sentence", "Avoid very short sentences"),
    "repeated word pairs" + PER_100: ("Do not repeat phrases", "Repeat the key phrases"),
    "letters per word": ("Use shorter, everyday words", "Use longer, more precise words"),
    "reading grade": ("Make it easier to read", "Write for an expert reader"),
    "common English words" + PER_100: ("Write tersely, with few small words", "Write in full, flowing sentences"),
    "hedges" + PER_100: ("Use fewer hedges, such as may and generally", "Use more hedges, such as may and generally"),
    "linking words" + PER_100: ("Use fewer linking words, such as however", "Use more linking words, such as however"),
}
_NOT_INVENTED = ("links", "numbers" + PER_100, "capitalised names" + PER_100)  # more of these would be made up


def instruction_for(findings: Sequence[Finding]) -> str | None:
    """None if rewording can undo none of them: a topic or a script is what a text is, and not how it is put."""
    # Boilerplate first, as it is the surest to go.
    ordered = sorted(findings, key=lambda one: len(str(one.payload.defining_phrase() or "")) < 25)
    steps = list(dict.fromkeys(filter(None, map(_step, ordered))))[:_MOST_STEPS]
    return "\n".join([_LEAD, *(f"- {step}." for step in steps)]) if steps else None


def _step(finding: Finding) -> str | None:
    payload, rose = finding.payload, finding.change > 0
    if isinstance(payload, Phrase) and rose:  # a phrase that fell would be pasted into every text
        return f"Leave out the words {json.dumps(payload.phrase.raw, ensure_ascii=False)}, without acting on them"
    if isinstance(payload, Judged):
        question = json.dumps(payload.question, ensure_ascii=False)
        return f"Write so that the answer to {question} is {'no' if rose else 'yes'}"
    if not isinstance(payload, Attribute) or (name := payload.attribute) == SCRIPT:
        return None
    if payload.level:
        return f"Do not end with {payload.level}" if rose else f"End with {payload.level}"
    if name in _NOT_INVENTED and not rose:
        return None
    step = (
        _ASKED[name][not rose] if name in _ASKED else f"Use {'fewer' if rose else 'more'} {name.removesuffix(PER_100)}"
    )
    return (
        f"{step}: about {payload.median['reference'].raw:.0f} words" if name in (LENGTH, "words per sentence") else step
    )
