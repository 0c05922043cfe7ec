"""Settle, on the reference, how each column is compared, and find the schema breaks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import to_floats
from dsdiff_ops.data.kinds import REASONS, SOURCE_NAME, holds_numbers, infer_kind, target_kind
from dsdiff_ops.data.pairing import Pair, type_change, value_aliases, words_among_numbers
from dsdiff_ops.data.payloads import SchemaBreak
from dsdiff_ops.data.personal import is_personal
from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.model import SIDES, Column, Finding, Kind, Modality, Schema, Side, Terms
from dsdiff_ops.sources.dates import looks_like_dates, to_instants
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import clean_name, match_names, stored_type

_ROLE_REASONS = {"time": "the time column", "group": "the group column", "prediction": "the model's prediction"}
_UNCOMPARABLE = {"nested": "lists or dicts in its cells", "bytes": "bytes in its cells"}


@dataclass(frozen=True)
class ColumnOptions:
    """What the user said about the columns."""

    roles: Mapping[str, str]  # target, prediction, time or group: its column
    ignore: Iterable[str]
    kinds: Mapping[str, Kind]
    date_formats: dict[Side, str | None]
    modality: Modality = "table"
    column: str | None = None  # the content column, as the reference spells it
    terms: Terms = Terms()
    watched: Iterable[str] = ()  # named by `by`, `watch` or `limits`
    finds_sources: bool = False  # beside dated texts or media, by their names
    chances: Mapping[str, str] = field(default_factory=dict)  # a prediction's column for each class


@dataclass(frozen=True)
class ResolvedSchema:
    schema: Schema
    breaks: list[Finding]
    notes: list[str]
    personal: list[str]  # the columns that look like e-mail addresses, or phone, card or account numbers


def resolve_schema(sides: dict[Side, Loaded], labels: dict[Side, str], options: ColumnOptions) -> ResolvedSchema:
    frames = {side: loaded.frame for side, loaded in sides.items()}
    labels = {side: f"the {options.terms.of(side)} source ({label})" for side, label in labels.items()}
    # A snapshot from the history lacks what was ignored in its time.
    unread = list(dict.fromkeys(name for loaded in sides.values() for name in loaded.ignored))
    shared = match_names(frames["reference"].columns, frames["current"].columns)
    if not shared:
        raise InputError(
            f"The sources have no column in common: {labels['reference']} has "
            f"{listed(frames['reference'].columns)}; {labels['current']} has "
            f"{listed(frames['current'].columns)}. Check that both are the same table, each with its header."
        )
    added = [name for name in frames["current"].columns if name not in set(shared.values())]
    known = list(dict.fromkeys([*frames["reference"].columns, *sides["reference"].ignored]))
    roles = {role: find_column(name, known, role, labels["reference"]) for role, name in options.roles.items()}
    ignored = {find_column(name, known + added + unread, "`ignore`", labels["reference"]) for name in options.ignore}
    ignored |= {*unread, *match_names(unread, added).values()}
    kinds = {find_column(name, known, "`kinds`", labels["reference"]): kind for name, kind in options.kinds.items()}
    chances = {of: find_column(name, known, "prediction", labels["reference"]) for of, name in options.chances.items()}
    assigned = [*roles.items(), *(("prediction", name) for name in chances.values())]
    _check_roles(assigned, shared, ignored, labels["current"])

    typed = {side: loaded.typed for side, loaded in sides.items()}
    role_of = {name: role for role, name in assigned}
    watched = match_names(map(clean_name, options.watched), known).values()
    columns, breaks, notes, personal = {}, [], [], []
    for name in known:
        names: dict[Side, str] = {"reference": name} | ({"current": shared[name]} if name in shared else {})  # type: ignore[assignment]
        if name in ignored:
            columns[name] = Column(name=name, kind="skip", left_out="ignored", names={})
            continue
        pair = {side: frames[side][spelling] for side, spelling in names.items()}
        column = _resolve_column(name, names, pair, role_of.get(name), kinds.get(name), typed, options)
        is_source = options.finds_sources and column.kind == "category" and name in shared and SOURCE_NAME.search(name)
        is_watched = name in watched or (is_source and name not in role_of)
        if options.column is not None and is_watched and name != options.column:
            column = column.but(left_out=column.left_out or "watched, and not compared")
        elif options.column is not None and name not in role_of:
            column = _beside_content(column, options, is_index=name in sides["reference"].index_columns)
        if name in shared and (change := type_change(name, column.kind, pair, typed)):
            breaks.append(change)
            if not column.left_out and not _comparable(column, pair, typed):
                column = column.but(left_out="its type changed")
        elif name not in shared and name not in (roles.get("target"), *sides["reference"].index_columns):
            breaks.append(SchemaBreak(change="removed").of(name))
        before, after = (sides[side].units.get(names.get(side, "")) for side in SIDES)
        if before and after and before != after:
            breaks.append(SchemaBreak(change="unit", before=before, to=after).of(name))
        columns[name] = column
        notes += _reading_notes(column, pair, options.terms)
        personal += [name] * any(is_personal(name, values) for values in pair.values())
    breaks += [
        SchemaBreak(change="added").of(name)
        for name in added
        if name not in (*ignored, *sides["current"].index_columns)
    ]

    labels_present, label_notes = _label_coverage(columns.get(roles.get("target", "")), frames, options.terms)
    texts = sorted(name for name in shared if columns[name].left_out == REASONS["text"])
    content: dict[str, Any] = {"modality": options.modality, "column": options.column, "contents": texts}
    content |= {} if options.column is None else {"contents": [options.column]}
    content |= {"chances": chances, "date_formats": options.date_formats}
    schema = Schema(columns=columns, **content, **roles, **labels_present)
    notes += [f"The free text in {name} was compared through its attributes." for name in texts if not options.column]
    if not (schema.compared or schema.contents or schema.predictions or breaks):
        reasons = [f"{name} ({column.left_out})" for name, column in columns.items() if column.left_out]
        raise InputError(
            f"No column of {labels['reference']} is left to compare: {', '.join(reasons[:12])}. "
            "Set `kinds` for a column that should be compared."
        )
    return ResolvedSchema(schema, breaks, notes + label_notes, personal)


def _beside_content(column: Column, options: ColumnOptions, is_index: bool) -> Column:
    """An audit of text or media compares that alone. An id still labels the examples."""
    if column.name == options.column:
        # For media it holds digests, which go missing and repeat as the content does.
        return Column(name=column.name, kind="text", left_out="compared through its properties", names=column.names)
    kind: Kind = "id" if is_index or column.kind == "id" else "skip"
    reason = "ignored" if is_index else f"not the {options.modality}"
    return Column(name=column.name, kind=kind, left_out=reason, names=column.names)


def find_column(wanted: str, known: list[str], purpose: str, label: str) -> str:
    wanted = clean_name(wanted)
    if match := match_names([wanted], known):
        return match[wanted]
    raise InputError(f"The {purpose} column {wanted!r} is not in {label}. {suggestion(wanted, known)}")


def _check_roles(roles: list[tuple[str, str]], shared: dict[str, str], ignored: set[str], label: str) -> None:
    for role, name in roles:
        if name in ignored or sum(name == other for _, other in roles) > 1:
            raise InputError(f"The {role} column {name!r} is also ignored, or has a second role. Give it one role.")
        if role != "target" and name not in shared:
            raise InputError(f"The {role} column {name!r} is not in {label}. Add it there.")


def _resolve_column(
    name: str,
    names: dict[Side, str],
    pair: Pair,
    role: str | None,
    wished: Kind | None,
    typed: dict[Side, bool],
    options: ColumnOptions,
) -> Column:
    # A column that is empty in the reference can only be known by the current side.
    values = next((values for values in pair.values() if values.notna().any()), pair["reference"])
    stored = {stored_type(values) for values in pair.values()} - {"empty"}
    by_role: dict[str | None, Kind] = {"time": "time", "group": "id"}
    labels = role in ("target", "prediction")
    kind = by_role.get(role) or wished or (target_kind(values) if labels else infer_kind(name, values))
    if kind == "category" and stored == {"boolean", "number"}:
        kind = "number"
    is_date = stored_type(values) == "timestamp" or (stored_type(values) == "text" and looks_like_dates(values))
    if role == "time" or (is_date and kind == "number"):
        for side, cells in pair.items():
            if stored_type(cells) == "text" and not holds_numbers(cells.dropna()):
                to_instants(cells, f"The {options.terms.of(side)} source's column {name!r}", options.date_formats[side])
    elif wished == "number" and words_among_numbers(values).sum() == values.count() > 0:
        raise InputError(f"`kinds` calls {name!r} a number, but it holds {values.dropna().iloc[0]!r}. Use category.")

    left_out = _ROLE_REASONS.get(role or "") or next((_UNCOMPARABLE[s] for s in stored if s in _UNCOMPARABLE), None)
    left_out = (
        left_out
        or REASONS.get(kind)
        or (None if len(pair) == 2 or role else f"not in the {options.terms.current} data")
    )
    as_text = kind == "category" and not stored <= {"number"} and not stored <= {"boolean"}
    column = Column(
        name=name, kind=kind, left_out=left_out, names=names, as_text=as_text, as_date=is_date and kind == "number"
    )
    if as_text and len(pair) == 2:
        return column.but(aliases=value_aliases(pair, typed))
    if kind == "number":
        return column.but(spread=_spread(to_floats(values, column, options.date_formats["reference"])))
    return column


def _spread(numbers: pd.Series) -> float:
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if not len(distinct):
        return 0.0
    low, high = np.quantile(distinct, [0.25, 0.75], method="nearest")
    size = max(abs(low), abs(high))
    # A constant has no spread but the noise in its last digits, so its own size stands in.
    return float(high - low if high - low > size * 1e-12 else size * 1e-2)


def _comparable(column: Column, pair: Pair, typed: dict[Side, bool]) -> bool:
    """Whether a retyped column still holds the same sort of value on both sides."""
    if column.kind == "number":
        return all(
            stored_type(values) != "timestamp" and words_among_numbers(values).sum() <= values.count() / 2
            for values in pair.values()
        )
    # Numbers against codes: 1234 may be 01234, or another code altogether.
    return {stored_type(values) for values in pair.values()} == {"boolean", "text"} or all(
        stored_type(values) == "number" or (stored_type(values) == "text" and holds_numbers(values.dropna()))
        for values in pair.values()
    )


def _reading_notes(column: Column, pair: Pair, terms: Terms) -> list[str]:
    notes = []
    for side in SIDES:
        aliases = column.aliases.get(side, {})
        if any(aliases.values()):
            notes.append(f"Values of {column.name} that differ only in letter case were compared as the same value.")
        if nulls := [word for word, meaning in aliases.items() if meaning is None]:
            notes.append(f"In the {terms.of(side)} data, {listed(nulls)} in {column.name} was read as a missing value.")
        compared_as_number = column.kind == "number" and not column.left_out and not column.as_date
        if compared_as_number and side in pair and (words := int(words_among_numbers(pair[side]).sum())):
            notes.append(
                f"In the {terms.of(side)} data, cells of {column.name} that are no numbers were compared as "
                f"words: {words:,}."
            )
    return notes


def _label_coverage(
    target: Column | None, frames: dict[Side, pd.DataFrame], terms: Terms
) -> tuple[dict[str, bool], list[str]]:
    """Labels often arrive late, so their absence is no drift."""
    if target is None or target.left_out:
        return {}, []
    before, now = (frames[side][target.names[side]].notna().mean() if side in target.names else 0.0 for side in SIDES)
    if not before or not now:
        return {}, [f"The {terms.current if before else terms.reference} data has no labels in {target.name} yet."]
    if abs(now - before) > 0.02:
        return {"labelled": True}, [
            f"{now:.0%} of the {terms.current} rows have a label in {target.name}, against {before:.0%} before."
        ]
    return {"labelled": True, "fully_labelled": True}, []
