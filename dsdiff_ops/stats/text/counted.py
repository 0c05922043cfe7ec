"""The attributes that are counted in one text, with no model. The word lists are English."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from statistics import fmean

import numpy as np
import regex

from dsdiff_ops.stats.text.tokens import EMOJI, Span, word_spans, words

PER_100 = " per 100 words"
_WINDOW = 50  # richness falls with length, so it is taken over stretches of this many words
_SENTENCE_END = re.compile(r"[.!?…؟।]+[\"'”’)\]]*(?:\s+|$)|[。！？\n]+")
_SCRIPTS = (
    "Latin Cyrillic Greek Arabic Hebrew Han Hiragana Katakana Hangul Thai Lao Khmer Myanmar Tibetan Devanagari "
    "Bengali Gurmukhi Gujarati Tamil Telugu Kannada Malayalam Sinhala Georgian Armenian Ethiopic"
)
_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _SCRIPTS.split()) + r"|(?P<other>\p{L})")

_WORD_LISTS = {
    name + PER_100: frozenset(listed.split())
    for name, listed in {
        "first-person pronouns": "i me my mine myself we us our ours ourselves i'm i've i'd i'll we're we've we'll",
        "second-person pronouns": "you your yours yourself yourselves you're you've you'd you'll",
        "third-person pronouns": "he him his she her hers they them their theirs",
        "casual words": "just really pretty stuff thing things lot lots basically actually kinda gonna wanna yeah ok "
        "okay lol guy guys get gets got getting anyway oh bit sure super totally",
        "negations": "not no never nothing none nobody neither nor cannot don't doesn't didn't isn't aren't wasn't "
        "won't can't",
        "uses of “and” and “or”": "and or",
        "hedges": "may might could perhaps maybe possibly probably likely generally typically usually often sometimes "
        "somewhat apparently seem seems appears suggests tend tends roughly approximately relatively potentially",
        "linking words": "however additionally moreover furthermore therefore overall consequently thus hence "
        "nevertheless meanwhile finally similarly ultimately also",
        "common English words": "the of and to is that it for with are was be this have from or not by at which you",
    }.items()
}
_RATES = {
    name + PER_100: re.compile(pattern)
    for name, pattern in {
        "commas": r"[,，、،]",
        "question marks": r"[?？؟]",
        "exclamation marks": r"[!！]",
        "colons and semicolons": r"[:;：；؛](?!//)",
        "dashes": r"[—–]|--+| - ",
        "brackets": r"[(\[（]",
        "quotation marks": r"[\"“”„«»「」]",
        "ellipses": r"\.\.\.+|…(?!\n)",
        "contractions": r"['’](?<=\w.)(?i:t|re|ve|ll|d|m|(?:(?<=it.)|(?<=that.)|(?<=here.)|(?<=what.)|(?<=let.))s)\b",
        "symbols": r"[/*&%$#@+=<>~^_|]",
        "capitalised names": r"[A-Z](?<=[a-z,] .)[a-z]+",
        "numbers": r"\d[\d.,]*",
        "words in capitals": r"[A-Z](?<!\w.)[A-Z]+\b",
    }.items()
}
_COUNTS = {
    "line breaks": re.compile(r"\n(?<!\n…\n)(?!…\n)\s*"),
    "list items": re.compile(r"(?m)^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]"),
    "pieces of markup": re.compile(
        r"</?[A-Za-z][^<>\n]{0,200}>|\*\*|```|`[^`\n]{1,200}`|#{1,6} (?=\w)|\]\(|&#?\w{2,8};"
    ),
    "links": re.compile(r"https?://\S+|www\.\S+"),
}
LENGTH, SCRIPT, ENDING = "length in words", "script", "last character"
NUMBERS = (
    LENGTH,
    "words per sentence",
    "variety of sentence length",
    "words in the shortest sentence",
    "vocabulary richness",
    "repeated word pairs" + PER_100,
    "letters per word",
    "reading grade",
    *_WORD_LISTS,
    *_RATES,
    *_COUNTS,
    "emoji",
)
CATEGORIES = (SCRIPT, ENDING)
_LONG_WORD = 9
_OF_SENTENCES: dict[str, Callable[..., Span]] = {
    "words per sentence": max,
    "variety of sentence length": min,
    "words in the shortest sentence": min,
}


def count_attributes(texts: Sequence[str | None]) -> dict[str, np.ndarray]:
    """One array per attribute, missing where there is no text."""
    absent = [np.nan] * len(NUMBERS)
    table = np.array([_numbers(text) if text else absent for text in texts]).reshape(-1, len(NUMBERS)).round(2)
    return dict(zip(NUMBERS, table.T, strict=True)) | {
        SCRIPT: np.array([_script(text) if text else "" for text in texts], dtype=str),
        ENDING: np.array([_ending(text) if text else "" for text in texts], dtype=str),
    }


def _numbers(text: str) -> list[float]:
    found = words(text)
    count = max(len(found), 1)
    sentences = [length for part in _SENTENCE_END.split(text) if (length := len(words(part)))] or [0]
    per_sentence, letters = fmean(sentences), sum(map(len, found)) / count
    deviation = fmean([(length - per_sentence) ** 2 for length in sentences]) ** 0.5
    stretches = [found[start : start + _WINDOW] for start in range(0, max(len(found) - _WINDOW + 1, 1), _WINDOW)]
    return [
        len(found),
        per_sentence,
        deviation / max(per_sentence, 1),
        min(sentences),
        fmean([len(set(stretch)) / max(len(stretch), 1) for stretch in stretches]),
        100 * (count - 1 - len(set(pairwise(found)))) / count,
        letters,
        max(0.0, 4.71 * letters + 0.5 * per_sentence - 21.43),  # the automated readability index
        *(100 * sum(map(listed.__contains__, found)) / count for listed in _WORD_LISTS.values()),
        *(100 * len(pattern.findall(text)) / count for pattern in _RATES.values()),
        *(len(pattern.findall(text)) for pattern in _COUNTS.values()),
        0 if text.isascii() else len(EMOJI.findall(text)),
    ]


@cache
def _script_of(character: str) -> str | None:
    match = _SCRIPT.match(character)
    return match and ("Kana" if match.lastgroup in ("Hiragana", "Katakana") else match.lastgroup)


def _script(text: str) -> str:
    """That of most letters."""
    scripts: Counter[str] = Counter()
    for character, count in Counter(text[:: len(text) // 200 + 1]).items():
        if script := _script_of(character):
            scripts[script] += count
    return scripts.most_common(1)[0][0] if scripts else "none"


def _ending(text: str) -> str:
    """A text that stops on a letter may have been cut short."""
    last = text.rstrip("\"'”’)]」 \n")[-1:] or text[-1]
    marks = {"a full stop": ".。।", "a question mark": "?？؟", "an exclamation mark": "!！"}
    other = "a letter or digit" if last.isalnum() else "another sign"
    return next((name for name, signs in marks.items() if last in signs), other)


def spans_of_attribute(text: str, name: str) -> list[Span]:
    """The things in a text that an attribute counts or measures. None for one of the text as a whole."""
    if name in _OF_SENTENCES:
        ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
        sentences = [(start, start + len(text[start:end].rstrip())) for start, end in pairwise(ends)]
        lengths = {span: length for span in sentences if (length := len(words(text[slice(*span)])))}
        return [_OF_SENTENCES[name](lengths, key=lengths.__getitem__)] if len(lengths) > 1 else []
    if name in ("letters per word", "reading grade"):
        return [(start, end) for start, end in word_spans(text) if end - start >= _LONG_WORD]
    if name in ("repeated word pairs" + PER_100, "vocabulary richness"):
        pairs, spans = [*pairwise(words(text))], word_spans(text)
        counts = Counter(pairs)
        return [(spans[at][0], spans[at + 1][1]) for at, pair in enumerate(pairs) if counts[pair] > 1]
    if name == ENDING:
        return [(start, len(text)) for start, _ in word_spans(text)[-1:]]
    if listed := _WORD_LISTS.get(name):
        return [span for word, span in zip(words(text), word_spans(text), strict=True) if word in listed]
    pattern = EMOJI if name == "emoji" else (_RATES | _COUNTS).get(name)
    return [match.span() for match in pattern.finditer(text)] if pattern else []
