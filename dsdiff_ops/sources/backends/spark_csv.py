"""CSV files through Spark, with the rows that they have without it. Spark splits the cells, and all stay text."""

import codecs
import csv
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.errors import InputError, SourceAbsentError
from dsdiff_ops.model import Source
from dsdiff_ops.sources.backends.column_types import Typed
from dsdiff_ops.sources.backends.dialects import Spark
from dsdiff_ops.sources.backends.sessions.base import Untyped
from dsdiff_ops.sources.csv_files import SEPARATORS
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.numbers import MISSING_WORDS, ColumnType, Tally, column_types, unit_notes
from dsdiff_ops.sources.types import SAVED_INDEX, check_names, clean_name, from_arrow

_PEEKED_ROWS = 1_000
_DIALECT = Spark()

Collect = Callable[[Any], pa.Table]


def java_charset(encoding: str) -> str:
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return re.sub(r"^(utf-\d+)-", r"\1", name).upper()


def read_csv(spark: Any, collect: Collect, source: Source, label: str) -> tuple[Any, Untyped]:
    # As Latin-1 and without NUL, the signs of ASCII show in every encoding.
    lines = spark.read.text(source.path).selectExpr(
        "REPLACE(DECODE(CAST(value AS BINARY), 'ISO-8859-1'), CHR(0), '') AS line", "IS_VALID_UTF8(value) AS is_utf8"
    )
    if not (first := collect(lines.where("TRIM(line) <> ''").limit(1))["line"].to_pylist()):
        raise SourceAbsentError(f"{label} is empty. Check that the export finished.")
    header = re.sub("^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)", "", first[0])
    separator = source.separator or max(SEPARATORS, key=re.sub('"[^"]*"', "", header).count)
    cells = next(csv.reader([header], delimiter=separator))
    check_names(label, [cell.strip() for cell in cells if cell.strip()])  # Spark would number them
    options = {
        "header": True,
        "multiLine": True,
        "sep": separator.replace("\\", "\\\\"),
        "encoding": java_charset(source.encoding),
        "escape": _escape(lines, collect, separator, source, label),
        "ignoreLeadingWhiteSpace": True,
        "mode": "FAILFAST",
        "enforceSchema": False,  # or a file with its columns in another order would be read by their places
    }
    frame = spark.read.options(**options).csv(source.path)
    names = [name.removeprefix("\ufeff") for name in frame.columns]
    if not cells[0].strip():  # Spark calls a saved index _c0, and would then miss that name in each file's header
        frame = spark.read.options(**options).schema(frame.toDF("", *frame.columns[1:]).schema).csv(source.path)
    frame = frame.toDF(*names)
    if len(cells) > 1:
        filled = (f"NULLIF(TRIM({_DIALECT.quoted(name)}), '')" for name in names[: len(cells)])
        frame = frame.where(f"COALESCE({', '.join(filled)}) IS NOT NULL")
    frame = frame.drop(*filter(SAVED_INDEX.fullmatch, names), *names[:1] * (not cells[0].strip()))

    def parse(rows: pa.Table) -> Loaded:
        types = _types(texts := _trimmed(rows), label, source, separator)
        loaded = from_arrow(pa.table({name: types[name].read(text) for name, text in texts.items()}), label)
        units = {clean_name(name): one.unit for name, one in types.items() if one.unit}
        return replace(loaded, typed=False, units=units, notes=unit_notes(units))

    try:
        types = _types(_trimmed(collect(frame.limit(_PEEKED_ROWS))), label, source, separator)
    except InputError:  # the sample may settle what these rows cannot
        types = {}
    return frame, Untyped({name: _value(one) for name, one in types.items() if one.type != pa.string()}, parse)


def _trimmed(rows: pa.Table) -> dict[str, pa.Array]:
    texts = (pc.utf8_trim_whitespace(cells.cast(pa.string()).combine_chunks()) for cells in rows.columns)
    return {
        name: pc.if_else(pc.equal(text, ""), None, text) for name, text in zip(rows.column_names, texts, strict=True)
    }


def _types(texts: dict[str, pa.Array], label: str, source: Source, separator: str) -> dict[str, ColumnType]:
    tallies = {name: Tally() for name in texts}
    for name, text in texts.items():
        tallies[name].add(text)
    types = column_types(tallies, label, source, separator)
    return {name: one if tallies[name].spellings else ColumnType(pa.string()) for name, one in types.items()}


def _escape(lines: Any, collect: Collect, separator: str, source: Source, label: str) -> str:
    """Most writers double a quote in a cell, and Spark writes \\". The first of either can come on any line."""
    is_utf8 = java_charset(source.encoding) == "UTF-8"
    mark = _DIALECT.literal('\\"')
    telling = collect(lines.where(f"CONTAINS(line, {mark})" + " OR NOT is_utf8" * is_utf8).limit(_PEEKED_ROWS))
    if is_utf8 and not all(telling["is_utf8"].to_pylist()):
        raise InputError(
            f"{label} is not utf-8 text. Save it as UTF-8, or set the read option `encoding`, for example to cp1252."
        )
    text, end = "\n".join(telling["line"].to_pylist()).replace("\\\\", "_"), re.escape(separator) + r"\n"
    escaped = re.findall(rf'\\"(?:[^"{end}]|"(?:[{end}]|$))', text)
    doubled = re.findall(rf'[^\\{end}]""[^{end}]', text)
    return "\\" if len(escaped) > len(doubled) else '"'


def _value(kind: ColumnType) -> Typed:
    """How Spark can count a column that is no text."""
    if kind.type == pa.bool_():
        return Typed("TRY_CAST({} AS BOOLEAN)", "boolean")
    if kind.mark == "." and kind.signs in ("", ".") and not kind.unit:
        return Typed("NULLIF(TRY_CAST({} AS DOUBLE), DOUBLE('NaN'))", "float")
    words = ", ".join(map(_DIALECT.literal, ["", *sorted(MISSING_WORDS)]))  # decimal commas, or units
    return Typed(f"CASE WHEN LOWER(TRIM({{}})) NOT IN ({words}) THEN {{}} END", "text")
