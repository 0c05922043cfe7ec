"""Settle, on the reference, how each column is compared, and find the schema breaks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.conform import to_floats, without_gap_words
from dsdiff_ops.data.deriving import derived_columns
from dsdiff_ops.data.fields import Opened, open_sides
from dsdiff_ops.data.kinds import (
    REASONS,
    SOURCE_NAME,
    has_counted_on,
    has_lettered_codes,
    holds_numbers,
    holds_times_of_day,
    infer_kind,
    target_kind,
)
from dsdiff_ops.data.nested import dimensions
from dsdiff_ops.data.pairing import (
    Pair,
    gap_words,
    spell_truth_differently,
    type_change,
    value_aliases,
    words_among_numbers,
)
from dsdiff_ops.data.payloads import SchemaBreak
from dsdiff_ops.data.personal import identifies, is_personal
from dsdiff_ops.data.precision import shared_rounding
from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.model import SIDES, Column, Finding, Kind, Modality, Schema, Side, Terms
from dsdiff_ops.model.redact import NO_REDACTION, Redact
from dsdiff_ops.sources.dates import looks_like_dates, readings, shared_format, to_instants
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import as_text, clean_name, match_names, stored_type
from dsdiff_ops.stats.ranks import nearest_quantiles

_PROBED_ROWS = 5_000
_ROLE_REASONS = {"time": "the time column", "group": "the group column", "prediction": "the model's prediction"}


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
    redact: Redact = NO_REDACTION
    is_gate: bool = False  # it checks the digits, and wants no real address in place of a made-up one
    may_be_keys_alone: bool = False  # as a table that only joins two others is


@dataclass(frozen=True)
class ResolvedSchema:
    schema: Schema
    breaks: list[Finding]
    notes: list[str]
    personal: list[str]  # the columns that look like e-mail addresses, or phone, card or account numbers


def resolve_schema(sides: dict[Side, Loaded], labels: dict[Side, str], options: ColumnOptions) -> ResolvedSchema:
    opened = open_sides({side: loaded.frame for side, loaded in sides.items()}, _closed(sides["reference"], options))
    frames = {side: one.frame for side, one in opened.items()}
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
    ignored |= {name for name in known + added if _is_inside(name, ignored, opened)}
    kinds = {find_column(name, known, "`kinds`", labels["reference"]): kind for name, kind in options.kinds.items()}
    chances = {of: find_column(name, known, "prediction", labels["reference"]) for of, name in options.chances.items()}
    assigned = [*roles.items(), *(("prediction", name) for name in chances.values())]
    _check_roles(assigned, shared, ignored, labels["current"])

    typed = {side: loaded.typed for side, loaded in sides.items()}
    has_dates = {side: loaded.typed and loaded.has_date_type for side, loaded in sides.items()}
    role_of = {name: role for role, name in assigned}
    watched = match_names(map(clean_name, options.watched), known).values()
    columns, breaks, notes, personal, pairs = {}, [], [], [], {}
    codes = {name for loaded in sides.values() for name in match_names(known, loaded.categories)}
    for name in known:
        names: dict[Side, str] = {"reference": name} | ({"current": shared[name]} if name in shared else {})  # type: ignore[assignment]
        if name in ignored:
            columns[name] = Column(name=name, kind="skip", left_out="ignored", names={})
            continue
        pair = {side: frames[side][spelling] for side, spelling in names.items()}
        column = _resolve_column(name, names, pair, role_of.get(name), kinds.get(name), typed, options, name in codes)
        column = column.but(
            paths={side: opened[side].paths[own] for side, own in names.items() if own in opened[side].paths},
            is_packed=any(own in opened[side].packed for side, own in names.items()),
        )
        is_source = options.finds_sources and column.kind == "category" and name in shared and SOURCE_NAME.search(name)
        is_watched = name in watched or (is_source and name not in role_of)
        if options.column is not None and is_watched and name != options.column:
            column = column.but(left_out=column.left_out or "watched, and not compared")
        elif options.column is not None and name not in role_of:
            column = _beside_content(column, options, is_index=name in sides["reference"].index_columns)
        declared = has_dates if column.kind == "time" else typed
        if name in shared and not column.as_truth and (change := type_change(name, column.kind, pair, declared)):
            breaks.append(change)
            if not column.left_out and not _comparable(column, pair, typed):
                column = column.but(left_out="its type changed")
        elif name in shared:
            pairs[name] = {side: without_gap_words(cells, column, side) for side, cells in pair.items()}
        elif name not in (roles.get("target"), *sides["reference"].index_columns):
            breaks.append(SchemaBreak(change="removed").of(name))
        before, after = (sides[side].units.get(names.get(side, "")) for side in SIDES)
        if before and after and before != after:
            breaks.append(SchemaBreak(change="unit", before=before, to=after).of(name))
        columns[name] = column
        notes += _reading_notes(column, pair, options.terms)
        personal += (
            [name]
            * (column.kind != "time" and not column.is_temporal)
            * any(is_personal(name, values) for values in pair.values())
        )
    breaks += [
        SchemaBreak(change="added").of(name)
        for name in added
        if name not in (*ignored, *sides["current"].index_columns)
    ]
    breaks = _said_of_the_struct(breaks, [*shared, *shared.values()], opened)

    labels_present, label_notes = _label_coverage(columns.get(roles.get("target", "")), frames, options.terms)
    texts = sorted(name for name in shared if columns[name].left_out == REASONS["text"])
    content: dict[str, Any] = {"modality": options.modality, "column": options.column, "contents": texts}
    content |= {} if options.column is None else {"contents": [options.column]}
    content |= {"chances": chances, "date_formats": options.date_formats}
    schema = Schema(columns=columns, **content, **roles, **labels_present)
    personal = [name for name in personal if not schema.fields(name)]  # its fields say which of them are
    if options.column is None:
        secret = [*personal, *match_names(map(clean_name, options.redact.columns), known).values()]
        secret += [name for struct in secret for name in schema.fields(struct)]
        schema = schema.but(derived=derived_columns(schema, pairs, secret, options.redact.min_rows))
    notes += [f"The free text in {name} was compared through its attributes." for name in texts if not options.column]
    if not (
        schema.compared or schema.contents or schema.predictions or breaks or schema.opened or options.may_be_keys_alone
    ):
        reasons = [f"{name} ({column.left_out})" for name, column in columns.items() if column.left_out]
        raise InputError(
            f"No column of {labels['reference']} is left to compare: {', '.join(reasons[:12])}. "
            "Set `kinds` for a column that should be compared."
        )
    return ResolvedSchema(schema, breaks, notes + label_notes, personal)


def _closed(reference: Loaded, options: ColumnOptions) -> list[str]:
    """The columns whose cells stay whole. A class such as "[0, 5]" is no list, nor is a document of JSON a struct."""
    named = match_names(map(clean_name, filter(None, [*options.roles.values(), options.column])), reference.frame)
    texts = [name for name in named.values() if stored_type(reference.frame[name]) == "text"]
    kept = [name for name, kind in options.kinds.items() if kind not in ("nested", "vector")]
    return [*options.ignore, *kept, *texts]


def _is_inside(name: str, structs: Iterable[str], opened: Mapping[Side, Opened]) -> bool:
    is_field = any(name in side.paths for side in opened.values())
    return is_field and any(name.startswith((f"{struct}.", f"{struct}[")) for struct in structs)


def _said_of_the_struct(breaks: list[Finding], shared: list[str], opened: Mapping[Side, Opened]) -> list[Finding]:
    """A struct that came or went is one break. It is none where the other side has its fields as plain columns."""
    broken = [one.columns[0] for one in breaks]
    flattened = {name for name in broken if any(_is_inside(other, [name], opened) for other in shared)}
    inner = {name for name in broken if _is_inside(name, {*broken} - flattened, opened)}
    return [one for one in breaks if one.columns[0] not in flattened | inner]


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
    is_code: bool,
) -> Column:
    # A column that is empty in the reference can only be known by the current side.
    values = next((values for values in pair.values() if values.notna().any()), pair["reference"])
    stored = {stored_type(values) for values in pair.values()} - {"empty"}
    by_role: dict[str | None, Kind] = {"time": "time", "group": "id"}
    labels = role in ("target", "prediction")
    if wished is None and role not in by_role and spell_truth_differently(pair, typed):
        return Column(name=name, kind="category", left_out=_ROLE_REASONS.get(role or ""), names=names, as_truth=True)
    kind = by_role.get(role) or wished or (target_kind(values) if labels else infer_kind(name, values))
    if (
        not wished
        and not role
        and kind not in ("time", "id")
        and len(pair) == 2
        and has_counted_on(name, *pair.values())
    ):
        kind = "id"
    if options.is_gate and not wished and not role and kind in ("number", "category") and identifies(name, values):
        kind = "id"
    if kind == "number" and not wished and ((is_code and not labels) or _gained_letters(pair, typed)):
        kind = "category"
    if kind == "category" and stored == {"boolean", "number"}:
        kind = "number"
    if kind == "vector" and not any(map(dimensions, pair.values())):
        raise InputError(f"`kinds` calls {name!r} a vector, but its cells are no lists of one length.")
    as_hours = kind == "number" and stored == {"text"} and holds_times_of_day(values)
    is_date = stored_type(values) == "timestamp" or (stored_type(values) == "text" and looks_like_dates(values))
    if role == "time" or (is_date and kind == "number"):
        for side, cells in pair.items():
            if stored_type(cells) == "text" and not holds_numbers(cells.dropna()):
                to_instants(cells, f"The {options.terms.of(side)} source's column {name!r}", options.date_formats[side])
    elif wished == "number" and not as_hours and words_among_numbers(values).sum() == values.count() > 0:
        raise InputError(f"`kinds` calls {name!r} a number, but it holds {values.dropna().iloc[0]!r}. Use category.")

    is_opaque = stored & {"nested", "bytes"} and kind not in REASONS
    left_out = _ROLE_REASONS.get(role or "") or (REASONS["nested"] if is_opaque else None)
    left_out = (
        left_out
        or REASONS.get(kind)
        or (None if len(pair) == 2 or role else f"not in the {options.terms.current} data")
    )
    is_spelled = kind == "category" and not stored <= {"number"} and not stored <= {"boolean"}
    column = Column(
        name=name, kind=kind, left_out=left_out, names=names, as_text=is_spelled, as_date=is_date and kind == "number"
    )
    if kind in ("time", "id", "text"):
        column = column.but(aliases=gap_words(pair, typed, kind))
        return column.but(date_format=_date_format(pair, options)) if kind == "time" else column
    if is_spelled and len(pair) == 2:
        return column.but(aliases=value_aliases(pair, typed))
    if kind == "number":
        column = column.but(as_hours=as_hours)
        column = column.but(spread=_spread(to_floats(values, column, options.date_formats["reference"])))
        if len(pair) == 2 and not column.is_temporal:
            numbers = [
                to_floats(cells.iloc[:: len(cells) // _PROBED_ROWS + 1], column, None) for cells in pair.values()
            ]
            return column.but(rounding=shared_rounding(numbers, not options.is_gate))
    return column


def _gained_letters(pair: Pair, typed: dict[Side, bool]) -> bool:
    """Codes, of which the reference's file happens to hold only those without a letter."""
    before, now = pair["reference"], pair.get("current", pair["reference"])
    if typed["reference"] or before.dtype != "Int64" or stored_type(now) != "text":
        return False
    words = now[words_among_numbers(now)]
    return has_lettered_codes(words) and words.str.count(r"\d").median() == as_text(before).str.len().median()


def _date_format(pair: Pair, options: ColumnOptions) -> str | None:
    """The one that was given where it fits, or else the one that the sides settle."""
    texts = [cells.iloc[:: len(cells) // _PROBED_ROWS + 1] for cells in pair.values() if stored_type(cells) == "text"]
    if not texts:
        return None
    given = [one for one in options.date_formats.values() if one and any(readings(text, one) for text in texts)]
    if settled := next(iter(given), None) or shared_format(texts):
        return settled
    return next(iter(found)) if len(found := readings(texts[0])) == 1 else None


def _spread(numbers: pd.Series) -> float:
    values = numbers.to_numpy()
    distinct = np.unique(values[np.isfinite(values)])
    if not len(distinct):
        return 0.0
    low, high = nearest_quantiles(distinct, [0.25, 0.75])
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
        compared_as_number = column.kind == "number" and not column.left_out and not column.is_temporal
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
