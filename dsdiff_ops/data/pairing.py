"""Reconcile one column across the two sides: its type, and the spellings of its values."""

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import MOST_WORDS
from dsdiff_ops.data.kinds import has_lettered_codes
from dsdiff_ops.data.payloads import SchemaBreak
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding, Kind, Side, Value
from dsdiff_ops.sources.date_numbers import seconds_in
from dsdiff_ops.sources.dates import looks_like_dates
from dsdiff_ops.sources.numbers import MISSING_WORDS, is_missing_word, parse_plain
from dsdiff_ops.sources.types import as_text, match_names, stored_type
from dsdiff_ops.stats.two_sample import share_rose_p_value

Pair = dict[Side, pd.Series]
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_NULL_WORDS = {"na", "n/a", "nan", "null", "<na>", "\\n", "#n/a"}
_BEYOND_CHANCE = 1e-4  # outside any engine's alpha, and so a hundredth of the default one


def words_among_numbers(values: pd.Series) -> pd.Series:
    if stored_type(values) != "text":
        return pd.Series(False, index=values.index)
    return values.notna() & parse_plain(values).isna() & ~is_missing_word(values)


def type_change(name: str, kind: Kind, pair: Pair, typed: dict[Side, bool]) -> Finding | None:
    """A finding if the column's type really changed, and not merely what could be inferred from a text file."""
    stored = {side: stored_type(values) for side, values in pair.items()}
    types = set(stored.values())
    if len(types) == 1 or "empty" in types:
        return None
    change = SchemaBreak(change="retyped", before=stored["reference"], to=stored["current"])
    retyped = change.of(name)
    if kind == "time" and "number" in types:
        side = SIDES[stored["current"] == "number"]
        is_dated = seconds_in(pair[side].to_numpy(dtype=float, na_value=np.nan), name, is_time=True) is not None
        return None if is_dated and not typed[side] else retyped
    if "text" not in types:
        return retyped
    text_side, other = SIDES if stored["reference"] == "text" else SIDES[::-1]
    text = pair[text_side]
    if stored[other] == "timestamp":
        return None if looks_like_dates(text) else retyped
    words = words_among_numbers(text)
    if stored[other] != "number" or not words.any():
        return retyped if (typed[other] and typed[text_side]) or stored[other] != "number" else None
    if (
        kind != "number"
        and not typed[other]
        and not words[text.notna()].all()
        and (text_side == "reference" or has_lettered_codes(text[words]))
    ):
        return None  # codes such as 1, 2 and "3+", of which a file happens to hold only the digits
    count = int(words.sum())
    change = change.but(words=Value.each(name, (word[:80] for word in text[words].value_counts().index[:3]), "cell"))
    sizes = len(pair[other]), len(text)
    decides = share_rose_p_value(0, sizes[0], count, sizes[1]) < _BEYOND_CHANCE or count == int(text.count())
    rows = {text_side: words.index[words][:EXAMPLE_ROWS], other: []}
    found = text[words].value_counts().index
    where = [Condition(column=name, op="in", value=found)] if kind == "number" and len(found) <= MOST_WORDS else []
    return change.of(name, decides, where=where, rows=rows, **{str(text_side): count / len(text), str(other): 0.0})


def as_truth(values: pd.Series) -> pd.Series:
    """Any other cell is a gap."""
    return values if values.dtype == "boolean" else as_text(values).str.lower().map(_TRUTH).astype("boolean")


def spell_truth_differently(pair: Pair, typed: dict[Side, bool]) -> bool:
    """A text file has no booleans: Postgres writes t and f, and MySQL 1 and 0. A typed side must have real ones."""
    spellings = []
    for side, values in pair.items():
        if values.dtype == "boolean":
            spellings.append({"true", "false"})
        elif typed[side] or values.dtype == float or len(distinct := values.dropna().unique()) > 4:
            return False
        else:
            spellings.append({str(one).lower() for one in distinct} - MISSING_WORDS)
    return len(pair) == 2 and all(own and own <= {*_TRUTH} for own in spellings) and len({*map(_style, spellings)}) > 1


def _style(words: set[str]) -> frozenset[int]:
    return frozenset([*_TRUTH].index(word) % (len(_TRUTH) // 2) for word in words)


def gap_words(pair: Pair, typed: dict[Side, bool], kind: Kind) -> dict[Side, dict[str, str | None]]:
    """Among dates, ids and texts, NA or \\N is never a value."""
    found: dict[Side, dict[str, str | None]] = {}
    for side, values in pair.items():
        if stored_type(values) == "text" and (kind == "time" or not typed[side]):
            is_gap = is_missing_word(values) if kind == "time" else values.str.lower().isin(_NULL_WORDS)
            found[side] = dict.fromkeys(sorted(values[is_gap].unique()))
    return {side: words for side, words in found.items() if words}


def value_aliases(pair: Pair, typed: dict[Side, bool]) -> dict[Side, dict[str, str | None]]:
    """Spellings that one side alone uses for a value of the other: another letter case, or a word for missing."""
    seen = {side: set(as_text(values).dropna().unique()) for side, values in pair.items()}
    only = {"reference": seen["reference"] - seen["current"], "current": seen["current"] - seen["reference"]}
    aliases: dict[Side, dict[str, str | None]] = {
        side: {word: None for word in sorted(only[side]) if word.lower() in _NULL_WORDS and not typed[side]}
        for side in SIDES
    }
    # Where both spellings occur on one side, they are two values, and the new one is worth a finding.
    aliases["current"] |= match_names(sorted(only["current"]), only["reference"])
    return {side: spellings for side, spellings in aliases.items() if spellings}
