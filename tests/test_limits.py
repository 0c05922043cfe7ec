"""Small files that expand without bound are refused by a process that may use 5 s of CPU and 1 GB."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dsdiff_ops import InputError
from dsdiff_ops.cli import main
from dsdiff_ops.model import Source
from dsdiff_ops.sources import limits
from dsdiff_ops.sources.documents import load_yaml
from dsdiff_ops.sources.reading import read_source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

# Libraries reserve far more address space than they use, so a thread watches the memory that is resident.
CAPPED = """
import os, resource, sys, threading, time
def watch():
    while int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() < 10**9:
        time.sleep(0.005)
    os._exit(99)
threading.Thread(target=watch, daemon=True).start()
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
from dsdiff_ops.cli import main
sys.exit(main(sys.argv[1:]))
"""


def refusal(*arguments):
    done = subprocess.run([sys.executable, "-c", CAPPED, "audit", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    return done.stderr


def repeated_text(path, nested=False):
    cells = pa.DictionaryArray.from_arrays(np.zeros(90_000, "int32"), ["x" * 100_000])
    cells = pa.ListArray.from_arrays(np.arange(90_001, dtype="int32"), cells) if nested else cells
    pq.write_table(pa.table({"a": cells}), path, compression="zstd", store_schema=False, write_statistics=False)


def shared_prefixes(path):
    table = pa.table({"a": pa.chunked_array([pa.array(["x" * 1_000_000] * 10)] * 35)})
    pq.write_table(table, path, compression="zstd", use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


def long_lists(path):
    cells = pa.ListArray.from_arrays([0, 10_000_000], pa.nulls(10_000_000, pa.int8()))
    pq.write_table(pa.table({"a": cells}), path)


def many_rows(path):
    with pq.ParquetWriter(path, pa.schema({"a": pa.int8()})) as writer:
        for _ in range(5):
            writer.write_table(pa.table({"a": pa.nulls(10_000_000, pa.int8())}), row_group_size=10_000_000)


def deep_parquet(path):
    cells = pa.array([1])
    for _ in range(150):
        cells = pa.StructArray.from_arrays([cells], ["a"])
    pq.write_table(pa.table({"a": cells}), path, store_schema=False)


def packed(head, line):
    return lambda path: path.write_bytes(gzip.compress(head) + gzip.compress(line * (10**7 // len(line))) * 600)


def workbook(rows, text="x"):
    def write(path):
        openpyxl.Workbook().save(path)
        with zipfile.ZipFile(path) as book:
            members = {name: book.read(name).decode() for name in book.namelist()}
        space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
        members["xl/worksheets/sheet1.xml"] = f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>"
        members["xl/sharedStrings.xml"] = f"<sst {space}><si><t>{text}</t></si></sst>"
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        part = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        members["[Content_Types].xml"] = members["[Content_Types].xml"].replace("</Types>", part)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
            for name, content in members.items():
                book.writestr(name, content)

    return write


SHARED = '<row><c t="s"><v>0</v></c><c t="s"><v>0</v></c></row>'
CAPPED_FILES = {
    "text.parquet": repeated_text,
    "lists.parquet": long_lists,
    "rows.csv.gz": packed(b"a,b\n", b"1,2\n"),
    "shared.xlsx": workbook(SHARED * 5_000, "x" * 1_000_000),
}
OTHER_FILES = {
    "text in lists.parquet": lambda path: repeated_text(path, nested=True),
    "prefixes.parquet": shared_prefixes,
    "rows.parquet": many_rows,
    "deep.parquet": deep_parquet,
    "cells.csv.gz": packed(b"a\n", b"x" * 999_999 + b"\n"),
    "rows.jsonl.gz": packed(b"", b'{"a":1}\n'),
    "keys.jsonl": lambda path: path.write_text("".join(f'{{"k{number}":1}}\n' for number in range(100_000))),
    "deep.jsonl": lambda path: path.write_text('{"a":1}\n{"a":' + "[" * 100_000 + "]" * 100_000 + "}\n"),
    "less deep.jsonl": lambda path: path.write_text('{"a":1}\n' + '{"a":' * 101 + "1" + "}" * 101 + "\n"),
    "cells.xlsx": workbook(SHARED * 300_000),
    "far.xlsx": workbook(SHARED * 2 + '<row r="2000000000"><c t="s"><v>0</v></c></row>'),
}
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize("name", CAPPED_FILES)
def test_a_file_is_refused_within_the_caps(tmp_path, name):
    CAPPED_FILES[name](path := tmp_path / name)
    assert "limit" in refusal(path, path)


def test_the_files_of_a_folder_expand_together(tmp_path):
    for place in range(40):
        (tmp_path / f"{place}.csv.gz").write_bytes(gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * 10**5) * 200)
    assert "with the files before it" in refusal(tmp_path, tmp_path)


def test_aliases_are_refused_within_the_caps(tmp_path):
    (tmp_path / "m.yaml").write_text(ALIASES)
    assert "aliases" in refusal("--config", tmp_path / "m.yaml")


@pytest.mark.parametrize("name", OTHER_FILES)
def test_other_ways_to_expand(tmp_path, name):
    OTHER_FILES[name](tmp_path / name)
    with pytest.raises(InputError, match=r"limit|too deep"):
        read_source(Source(uri=str(tmp_path / name)), "current")


@pytest.mark.parametrize(
    "text",
    [
        "[" * 5_000 + "]" * 5_000,
        "&a [*a]",
        ALIASES,
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2_000)),
    ],
    ids=["deep", "in itself", "aliases", "deep aliases"],
)
def test_yaml_in_an_option(text, capsys):
    assert main(["audit", "a.csv", "b.csv", "--set", f"segments.alpha={text}"]) == 2
    assert "limit" in capsys.readouterr().err


def test_a_deep_suite(tmp_path, capsys):
    (tmp_path / "suite.json").write_text("[" * 5_000 + "]" * 5_000)
    (table := tmp_path / "t.csv").write_text("a\n1\n")
    assert main(["audit", str(table), str(table), "--set", f"checks.suite={tmp_path}/suite.json"]) == 2
    assert "nested past the limit" in capsys.readouterr().err


def test_usual_aliases_and_nesting_are_read(tmp_path):
    assert load_yaml("a: &a {x: 1}\nb: {<<: *a, y: 2}", "It")["b"] == {"x": 1, "y": 2}
    (tmp_path / "t.jsonl").write_text(('{"n": 1, "a":' * 50 + "1" + "}" * 50 + "\n") * 2)
    assert len(read_source(Source(uri=str(tmp_path / "t.jsonl")), "current").frame) == 2


@pytest.mark.parametrize("name", ["t.parquet", "t.csv.gz"])
def test_constant_and_sparse_columns_pass_the_ratios(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "ANY_EXPANDED_BYTES", 0)
    hot = np.random.default_rng(0).integers(100, size=(2, 10_000))
    columns = {f"is_{value}": (hot == value).any(axis=0).astype(int) for value in range(100)}
    frame = pa.table(columns | {"id": range(10_000), "terms": ["the same words " * 20] * 10_000}).to_pandas()
    frame.to_parquet(tmp_path / name) if "parquet" in name else frame.to_csv(tmp_path / name, index=False)
    assert read_source(Source(uri=str(tmp_path / name)), "current").frame.shape == frame.shape
