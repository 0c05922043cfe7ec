"""However a table was saved, it makes the same snapshot, or an error that names the cause."""

import csv
import gzip
import io
import json
import re
import zipfile

import fsspec
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demo.data import orders
from dsdiff_ops import InputError
from dsdiff_ops.data.snapshots import content_digest, read_snapshot, take_snapshot
from dsdiff_ops.model import Source
from dsdiff_ops.sources import json_lines, layout, limits, text_streams, untyped
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.reading import read_source
from dsdiff_ops.store.folder import Folder

TABLE = orders(60, seed=1, bad_day=True).assign(
    postcode=[f"{number * 37:05}" for number in range(60)],
    balance=[(number - 20) * 123.25 for number in range(60)],
    note=["café, with milk", 'a "b"', "two\nlines", None] * 15,
)
CLEAN = TABLE.to_csv(index=False)


def read(uri, **options):
    return read_source(Source(uri=str(uri), **options), "current")


def same_as_table(loaded):
    pd.testing.assert_frame_equal(loaded.frame, read_source(TABLE, "current").frame, check_like=True)
    return content_digest(loaded.frame) == content_digest(read_source(TABLE, "current").frame)


def respelt(spell, **options):
    return TABLE.assign(balance=TABLE.balance.map(spell)).to_csv(index=False, **options)


HEADER, BODY = CLEAN.split("\n", 1)
SPELLINGS = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "pipes": TABLE.to_csv(index=False, sep="|"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": TABLE.to_csv(index=False, sep="\t", decimal=","),
    "bom and crlf": "\ufeff" + TABLE.to_csv(index=False, lineterminator="\r\n"),
    "title": "Orders, exported on Monday\n\n" + CLEAN,
    "padded title": "Orders" + "," * 10 + "\n" + "," * 10 + "\n" + CLEAN,
    "title and semicolons": "Orders, week 3\nBy;finance\n\n" + TABLE.to_csv(index=False, sep=";", decimal=","),
    "separator hint": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "empty rows": f"{HEADER}\n\n   \n{',' * 10}\n{BODY}\n\n{',' * 10}\n",
    "units row": f"{HEADER}\n,years,,,pieces,EUR,kg,,,EUR,\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,,,-,-,-,,,-,\n{BODY}",
    "index saved twice": TABLE.reset_index(names="Unnamed: 0").to_csv(),
    "group names": f"who,,where,,what,,,,,,\n{CLEAN}",
    "total row": CLEAN + "Total,,,,120,999.5,,,,,\n",
    "saved index": TABLE.to_csv(),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "spaces in the header": HEADER.replace(",", " , ") + "\n" + BODY,
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "shouted truth": CLEAN.replace("True", "TRUE").replace("False", "false"),
    "thousands": respelt("{:,}".format),
    "thousands points": respelt(lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")), sep=";", decimal=","),
    "brackets": respelt(lambda x: f"({-x})" if x < 0 else x),
    "currency": respelt("{} €".format),
    "a sign before the currency": respelt(lambda x: f"{'-' * (x < 0)}${abs(x):,}"),
    "one unit": f"{HEADER}\n,,,,,$,-,,,,\n{BODY}",
    "backslashes before quotes": CLEAN.replace('""b""', r"\"b\""),
    "row names": TABLE.to_csv(index_label=False, sep="\t"),
    "row names, and spaces between the cells": TABLE.to_csv(index_label=False, sep=" ", quoting=2),
    "two files end to end": f"{TABLE[:30].to_csv(index=False)}\ufeff{TABLE[30:].to_csv(index=False)}",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("in_blocks", [False, True])
def test_csv_as_people_save_it(tmp_path, monkeypatch, spelling, in_blocks):
    if in_blocks:
        monkeypatch.setattr(layout, "HEAD_ROWS", 12)
        monkeypatch.setattr(text_streams, "BLOCK_CHARACTERS", 700)
        monkeypatch.setattr(untyped, "_CELLS_AT_ONCE", 100)
        monkeypatch.setattr(untyped, "_ROWS_AT_ONCE", 1)
    (tmp_path / "t.CSV").write_bytes(SPELLINGS[spelling].encode())
    assert same_as_table(read(tmp_path / "t.CSV"))


WRITERS = {
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "t.parquet": TABLE.to_parquet,
    "indexed.parquet": TABLE.set_axis([7, 3] * 30).to_parquet,
    "t.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "lower.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=3, startcol=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert same_as_table(read(tmp_path / name))


@pytest.mark.parametrize("pattern", ["", "/part-*", "/**"])
def test_a_folder_or_glob_of_mixed_files(tmp_path, pattern):
    TABLE[:20].to_csv(tmp_path / "part-0.csv", index=False)
    TABLE[20:40].iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "part-1.parquet")
    TABLE[40:].to_csv(tmp_path / "part-2.csv", index=False, sep=";", decimal=",")
    for stray in ("_SUCCESS", ".DS_Store", "README.md"):
        (tmp_path / stray).write_text("x")
    assert same_as_table(read(f"{tmp_path}{pattern}"))


def test_partition_folders_are_columns(tmp_path):
    TABLE.to_parquet(tmp_path / "orders", partition_cols=["region"])
    assert read(tmp_path / "orders").frame.region.value_counts().to_dict() == TABLE.region.value_counts().to_dict()


def test_a_uri():
    with fsspec.open("memory://bucket/t.csv", "wb") as file:
        file.write(CLEAN.encode())
    assert same_as_table(read("memory://bucket/t.csv"))


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (b"a;b\n1,234;x\n5,678;y\n", "`decimal`", {"decimal": ","}),
        ("a,b\n1.234,café\n".encode("cp1252"), "`encoding`", {"encoding": "cp1252"}),
        (b"0.5,1.5\n1.234,2\n3,4\n", "`header_row`", {"header_row": 1}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, content, cause, remedy):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", **remedy).frame.iloc[0, 0] == 1.234


def test_two_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        TABLE.head(5).to_excel(book, sheet_name="old", index=False)
        TABLE.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(InputError, match=r"'old', 'new'.*`sheet`"):
        read(tmp_path / "t.xlsx")
    assert same_as_table(read(tmp_path / "t.xlsx", sheet="new"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b"a,b,a\n1,2,3\n", "duplicate column names: 'a'"),
        ("t.csv", b"a,b,c\n1,2,3\n4,5,6\n7,8", "line 4 has 2 cells"),
        ("t.csv", b'a,b\n1,"open\n2,x\n', "not valid CSV"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:300], "cannot be read as csv"),
        ("t.parquet", b"not parquet", "cannot be read as parquet"),
        ("t.xlsx", b"not a workbook", "cannot be read as xlsx"),
        ("t.jsonl", b'{"a": 1}\n{"a": ', "line 2 is not a JSON object"),
        ("t.json", TABLE.to_json().encode(), "one JSON document"),
        ("t.csv.xz", b"not compressed", "cannot be read as csv"),
        ("t.pdf", b"%PDF", "unknown type"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as raised:
        read(tmp_path / name)
    assert str(tmp_path / name) in str(raised.value)


def test_files_of_different_tables_are_not_joined(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    TABLE.drop(columns="age").to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(InputError, match=r"b\.csv differs .* 'age'"):
        read(tmp_path)


def test_files_in_different_units_are_not_joined(tmp_path):
    for name, unit in (("a.csv", "€"), ("b.csv", "$")):
        (tmp_path / name).write_bytes(respelt(f"{{}} {unit}".format).encode())
    with pytest.raises(InputError, match="Use one unit"):
        read(tmp_path)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit is 5,000"):
        read_source(pd.DataFrame([range(5001)]), "current")
    (tmp_path / "long.csv").write_text("a,b\n1," + "x" * (limits.MAX_CELL_LENGTH + 1))
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        read(tmp_path / "long.csv")
    monkeypatch.setattr(limits, "MAX_ROWS", 59)
    for name in ("t.parquet", "t.csv.gz", "t.jsonl", "t.xlsx"):
        WRITERS[name](tmp_path / name)
        with pytest.raises(InputError, match="past the limit"):
            read(tmp_path / name)


def test_a_snapshot_is_whole_and_stored_once(home):
    table = TABLE.assign(at=pd.Timestamp("2026-01-01", tz="Asia/Tokyo"), tags=[["a"]] * 60, blob=b"\xff", none=None)
    frame = read_source(table, "current").frame
    dataset = take_snapshot(Folder.at(str(home)), Loaded(frame, True), "first")
    (data,) = home.glob("snapshots/*/data.parquet")
    written = data.stat().st_mtime_ns
    assert take_snapshot(Folder.at(str(home)), Loaded(frame.iloc[:, ::-1], True), "second").digest == dataset.digest
    assert data.stat().st_mtime_ns == written
    pd.testing.assert_frame_equal(read_snapshot(Folder.at(str(home)), dataset), frame)
    manifest = json.loads(data.with_name("manifest.json").read_text())
    assert manifest.pop("schema")["postcode"] == "text"
    assert manifest.items() >= {"format_version": 2, "rows": 60, "digest": dataset.digest}.items()
    frame.loc[0, "amount"] += 0.01
    assert content_digest(frame) != dataset.digest


def test_half_of_an_emoji_is_read_as_a_replacement_mark(tmp_path):
    (tmp_path / "cut.jsonl").write_text('{"note": "fine"}\n{"note": "cut \\ud83d"}\n')
    for loaded in (
        read(tmp_path / "cut.jsonl"),
        read_source(pd.DataFrame({"note": ["fine", "cut \ud83d"]}), "current"),
    ):
        assert loaded.frame["note"].tolist() == ["fine", "cut \ufffd"]


@given(
    st.lists(st.tuples(*[st.text('a ,"\\\n\r', max_size=5)] * 2), min_size=3, max_size=30),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(5, 80),
)
def test_cells_survive_wherever_a_block_ends(tmp_path_factory, rows, line_end, block):
    path, text = tmp_path_factory.mktemp("csv") / "t.csv", io.StringIO()
    writer = csv.writer(text, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("n", "x", "y"), *((number, *cells) for number, cells in enumerate(rows))])
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "HEAD_ROWS", 2)
        patch.setattr(text_streams, "BLOCK_CHARACTERS", block)
        frame = read(path, separator=",", header_row=1).frame
    assert frame[["x", "y"]].astype(object).fillna("").to_numpy().tolist() == [[*map(str.strip, row)] for row in rows]


def test_a_faulty_line_is_named_in_any_block(tmp_path, monkeypatch):
    monkeypatch.setattr(text_streams, "BLOCK_CHARACTERS", 101)
    (tmp_path / "t.csv").write_bytes(b"a,b\r\n" + b'1,"x\r\ny"\r\n' * 500 + b"1,2,3\r\n")
    with pytest.raises(InputError, match="line 1002 has 3 cells"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize("text", ['"x"\n"1" 2.5\n"2" 3.5\n', "x\nMazda\t2.5\nFiat\t3.5\n"])
def test_one_column_from_r(tmp_path, text):
    (tmp_path / "t.txt").write_text(text)
    assert read(tmp_path / "t.txt").frame.to_dict("list") == {"x": [2.5, 3.5]}


def test_a_title_above_years_is_no_header_from_r(tmp_path):
    (tmp_path / "t.csv").write_text("Sales\nshop,2025\nnorth,1\nsouth,2\n")
    assert [*read(tmp_path / "t.csv").frame] == ["shop", "2025"]


def test_a_dot_is_a_missing_number_and_a_lone_word_is_no_unit(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n.,unknown,north\n1.5,2,north\n2,3,south\n.,4,south\n")
    assert read(tmp_path / "t.csv").frame.fillna({"a": 0}).to_dict("list") == {
        "a": [0, 1.5, 2, 0],
        "b": ["unknown", "2", "3", "4"],
        "c": ["north", "north", "south", "south"],
    }


LONG = 770_000_000_000_000_001


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"t.csv": f"n,m\n{LONG},1\n,1\n5.0,1\n"}, [LONG, 5]),
        ({"t.csv": f"n\n{LONG}\n0.5\n"}, [LONG, 0.5]),
        ({"t.csv": f"n\n-{LONG}000\n1\n"}, [-LONG * 1000, 1]),
        ({"t.jsonl": f'{{"n": {LONG}}}\n{{"n": null}}\n{{"n": {LONG}000}}\n'}, [LONG, LONG * 1000]),
        ({"a.jsonl": '{"n": 0.5}\n', "b.jsonl": f'{{"n": {LONG}}}\n'}, [0.5, LONG]),
        ({"a.parquet": [LONG], "b.parquet": [5.0, None]}, [LONG, 5]),
        ({"a.parquet": [LONG], "b.csv": "n\n0.5\n"}, [LONG, 0.5]),
    ],
)
def test_long_integers_stay_exact(tmp_path, files, expected):
    for name, content in files.items():
        path = tmp_path / name
        path.write_text(content) if isinstance(content, str) else pd.DataFrame({"n": content}).to_parquet(path)
    assert [*map(str, read(tmp_path).frame["n"].dropna())] == [*map(str, expected)]


def test_json_keeps_its_values_when_later_lines_differ(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "_FIRST_BLOCK", 200)
    monkeypatch.setattr(text_streams, "BLOCK_CHARACTERS", 300)
    records = [
        {"n": n, "day": "2026-03-01", "code": n, "tags": ["a"], "pay": {"fee": n}, "any": [n]} for n in range(40)
    ]
    records[20] |= {"n": 0.5, "pay": {"fee": 1, "by": "card"}}
    records[30] |= {"code": "A7", "late": True, "any": {"a": 1}}
    (tmp_path / "t.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    frame = read(tmp_path / "t.jsonl").frame
    for record in records:
        record["pay"].setdefault("by", None)
    pd.testing.assert_frame_equal(frame, read_source(pd.DataFrame(records, dtype=object), "current").frame)


def edit_sheet(path, pattern, replacement):
    with zipfile.ZipFile(path) as book:
        members = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet], edits = re.subn(pattern, replacement, members[sheet])
    assert edits
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in members.items():
            book.writestr(name, content)


@pytest.mark.parametrize("size", [b"A1", b"A1:C9", b"A1:XFD1048576"])
def test_a_sheets_recorded_size_is_not_trusted(tmp_path, size):
    TABLE.to_excel(tmp_path / "t.xlsx", index=False)
    edit_sheet(tmp_path / "t.xlsx", rb'<dimension ref="[^"]*"', b'<dimension ref="%s"' % size)
    assert same_as_table(read(tmp_path / "t.xlsx"))


@pytest.mark.parametrize("cell", ["B1048576", "XFD1", "XFD30", "XFD90000", "N3", "A64"])
def test_a_stray_cell_is_skipped_and_named(tmp_path, cell):
    TABLE.to_excel(tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active[cell] = "checked"
    book.save(tmp_path / "t.xlsx")
    assert same_as_table(loaded := read(tmp_path / "t.xlsx"))
    assert loaded.notes == [f"Cells that lie apart from the table were skipped: '{cell}'."]


def test_a_long_integer_in_a_sheet(tmp_path):
    pd.DataFrame({"n": [123, 4], "m": 1}).to_excel(tmp_path / "t.xlsx", index=False)
    edit_sheet(tmp_path / "t.xlsx", b"<v>123</v>", b"<v>%d</v>" % LONG)
    assert read(tmp_path / "t.xlsx").frame["n"].tolist() == [LONG, 4]
