"""Words in any script. Where a script has no spaces, each character counts as a word, and so does each emoji."""

import re
from collections.abc import Sequence

import regex

Span = tuple[int, int]
_SPACELESS = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTERS = rf"[[\p{{L}}\p{{N}}]--{_SPACELESS}][[\p{{L}}\p{{N}}\p{{M}}]--{_SPACELESS}]*"
SPACELESS = regex.compile(_SPACELESS)
EMOJI = regex.compile(r"\p{Emoji_Presentation}|\p{Extended_Pictographic}\uFE0F")
_WORD = regex.compile(rf"(?V1){_LETTERS}(?:['’]{_LETTERS})*|{_SPACELESS}\p{{M}}*|{EMOJI.pattern}")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:'[A-Za-z0-9]+)*")  # the same on ASCII text, and faster
GAP = "\n…\n"


def words(text: str) -> list[str]:
    """In lower case, with one form of apostrophe."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [word.lower().replace("’", "'") for word in _WORD.findall(text)]


def word_spans(text: str) -> list[Span]:
    return [match.span() for match in (_ASCII_WORD if text.isascii() else _WORD).finditer(text)]


def spans_of_words(text: str, wanted: Sequence[str]) -> list[Span]:
    """Where these words follow one another, whatever punctuation lies between them."""
    found, spans, wanted = words(text), word_spans(text), list(wanted)
    starts = (at for at, word in enumerate(found if wanted else ()) if word == wanted[0])
    return [(spans[at][0], spans[at + len(wanted) - 1][1]) for at in starts if found[at : at + len(wanted)] == wanted]


def cut(text: str, longest: int) -> str:
    """Keep both ends, where greetings and disclaimers are."""
    return text if len(text) <= longest else text[: longest // 2] + GAP + text[-(longest // 2) :]
