"""Reconcile one column across the two sides: its type, and the spellings of its values."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Finding, Kind, Side
from dsdiff_ops.sources.dates import looks_like_dates
from dsdiff_ops.sources.numbers import is_missing_word, parse_plain
from dsdiff_ops.sources.types import as_text, match_names, stored_type

Pair = dict[Side, pd.Series]
_NULL_WORDS = {"na", "n/a", "nan", "null", "<na>", "\\n", "#n/a"}
_BEYOND_CHANCE = 1e-4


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
    detail = {"change": "retyped", "from": stored["reference"], "to": stored["current"]}
    retyped = Finding(engine="checks", kind="schema", columns=[name], decides=True, detail=detail)
    if "text" not in types:
        return retyped
    text_side, other = SIDES if stored["reference"] == "text" else SIDES[::-1]
    text = pair[text_side]
    if stored[other] == "timestamp":
        return None if looks_like_dates(text) else retyped
    words = words_among_numbers(text)
    if stored[other] != "number" or not words.any():
        return retyped if (typed[other] and typed[text_side]) or stored[other] != "number" else None
    if kind != "number" and text_side == "reference" and not typed[other] and not words[text.notna()].all():
        return None  # codes such as 1, 2 and "3+", of which a file happens to hold only the digits
    count = int(words.sum())
    shares: dict[str, float] = {text_side: count / len(text), other: 0.0}
    return retyped.model_copy(
        update={
            **shares,
            "decides": _chance_of_one_side(count, len(text), len(pair[other])) < _BEYOND_CHANCE
            or count == int(text.count()),
            "rows": {text_side: words.index[words][:EXAMPLE_ROWS].tolist(), other: []},
            "detail": detail | {"words": [word[:80] for word in text[words].value_counts().index[:3]]},
        }
    )


def _chance_of_one_side(count: int, rows: int, other_rows: int) -> float:
    """The chance that a random split puts all of `count` rows on the side that has `rows`."""
    total = rows + other_rows
    return float(
        np.exp(gammaln(rows + 1) - gammaln(rows - count + 1) - gammaln(total + 1) + gammaln(total - count + 1))
    )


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
