"""Where a modality plugs in its reader, and how the modality and its content column are chosen."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from dsdiff_ops.data.kinds import infer_kind
from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.model import MEDIA, Modality, Side, Source, Terms
from dsdiff_ops.sources.backends.live import is_live
from dsdiff_ops.sources.files import Sampler, has_a_log
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.media.reading import MediaReader
from dsdiff_ops.sources.reading import origin, read_source
from dsdiff_ops.sources.text_files import read_text_files
from dsdiff_ops.sources.types import clean_name, match_names, stored_type, without

# Given the source, its side, its credentials and the modality if that is known: a table whose `content` is set, or
# None for a source that is not the reader's own. The first reader that answers wins.
Reader = Callable[["Source | pd.DataFrame", str, Mapping[str, Any], Modality | None], Loaded | None]
READERS: list[Reader] = [read_text_files]

# Whether a column of a table can hold a modality. The first that can is taken, so text, which any string is, is last.
HOLDS: dict[Modality, Callable[[pd.Series], bool]] = {
    "text": lambda values: stored_type(values) in ("text", "empty"),
}


def read_side(
    source: Source | pd.DataFrame,
    side: str,
    login: Mapping[str, Any],
    modality: Modality | None,
    media: MediaReader,
    sampler: Sampler | None,
    ignore: Collection[str],
) -> Loaded:
    answers = (reader(source, side, login, modality) for reader in (media.files, *READERS) if modality != "table")
    is_table = is_live(source) or (
        isinstance(source, Source)
        and (source.is_dated or has_a_log(source, login, f"The {side} source ({origin(source)})"))
    )
    if not is_table and (loaded := next(filter(None, answers), None)):
        return without(loaded, ignore, f"The {side} source")
    loaded = read_source(source, side, login, None if modality in MEDIA else sampler, ignore)
    media = replace(media, taken=[*media.taken, *loaded.path_columns])
    if loaded.sampled and media.is_meant(loaded, modality):  # the media store needs every row
        loaded = read_source(source, side, login, None, ignore)
    return media.table(loaded, source, side, login, modality)


def choose_content(
    sides: Mapping[Side, Loaded], modality: Modality | None, column: str | None, taken: Collection[str], terms: Terms
) -> tuple[Modality, str | None]:
    """The modality and the column that holds it. `taken` are the columns that have a role, or are ignored."""
    if content := sides["reference"].content:
        return content
    frame = sides["reference"].frame
    if modality == "table":
        if column is not None:
            raise InputError(f"`column` names {column!r} as text or media, but `modality` is table. Drop one of them.")
        return "table", None
    spoken_for = match_names(map(clean_name, taken), frame.columns).values()
    free = [name for name in frame.columns if name not in spoken_for]
    if column is not None:
        name = _named(column, sides, terms)
        fitting = [one for one, holds in HOLDS.items() if modality in (None, one) and holds(frame[name])]
        if not fitting:
            raise InputError(
                f"The column {name!r} of the {terms.reference} data holds {stored_type(frame[name])} values, not "
                f"{modality or 'text or media'}. Set `column` to another one."
            )
        if name not in free:
            raise InputError(f"The {fitting[0]} column {name!r} is also ignored, or has a role. Give it one role.")
        return fitting[0], name
    if modality is None:
        return _only_text(sides, [name for name in free if all(name not in one.path_columns for one in sides.values())])
    candidates = [name for name in free if modality in HOLDS and HOLDS[modality](frame[name])]
    if modality == "text":
        candidates = [name for name in candidates if infer_kind(name, frame[name]) == "text"] or candidates
    if len(candidates) != 1:
        raise InputError(
            f"It is not clear which column of the {terms.reference} data holds the {modality}. "
            f"Set `column` to one of {listed(candidates or free)}."
        )
    return modality, _named(candidates[0], sides, terms)


def _named(column: str, sides: Mapping[Side, Loaded], terms: Terms) -> str:
    wanted = clean_name(column)
    for side, loaded in sides.items():
        if not match_names([wanted], loaded.frame.columns):
            raise InputError(
                f"The column {wanted!r} is not in the {terms.of(side)} source. "
                f"{suggestion(wanted, loaded.frame.columns)}"
            )
    return match_names([wanted], sides["reference"].frame.columns)[wanted]


def _only_text(sides: Mapping[Side, Loaded], free: list[str]) -> tuple[Modality, str | None]:
    """A table with one free-text column, and nothing else but ids and dates, is a collection of texts."""
    frame, texts = sides["reference"].frame, []
    for name in sorted(free, key=lambda name: stored_type(frame[name]) == "text"):  # a number settles it soonest
        if (kind := infer_kind(name, frame[name])) in ("number", "category"):
            return "table", None
        texts += [name] * (kind == "text")
    is_text = len(texts) == 1 and match_names(texts, sides["current"].frame.columns)
    return ("text", texts[0]) if is_text else ("table", None)
