"""Every sentence is true of the user's own source: its rule, its SQL and its exported rows agree with the text."""

import re
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from demo.data import orders
from dsdiff_ops import audit, gate
from dsdiff_ops.cli import main
from dsdiff_ops.model import SIDES
from dsdiff_ops.stats import draws
from tests.helpers import IS_THOROUGH, calm_pair, judge, shared_file
from tests.released.scenario import faulty, sales


def table(rows, seed):
    random = np.random.default_rng(seed)
    return orders(rows, seed).assign(
        price=random.lognormal(9.5, 0.4, rows).round(2),
        rate=random.choice([0.1, 0.2, 0.3, 0.7], rows).astype("float32"),
        third=random.choice([0.1 + 0.2, 0.3, 1 / 3, 0.5], rows),
        customer=np.where(random.random(rows) < 0.25, np.nan, random.integers(10_000, 19_000, rows)),
        code=random.integers(20_000, 90_000, rows).astype(str),
        shop=random.choice(["Joe's", 'The "Mill"', " Quay ", "100%"], rows),
        born=pd.Timestamp("1990-01-01") + pd.to_timedelta(random.integers(9_000, size=rows), "D"),
    )


def some(frame, every=4):
    return frame.index % every == 1


FAULTS = {
    "gaps": lambda f: f.assign(amount=f.amount.mask(some(f)), region=f.region.mask(some(f, 5))),
    "filled": lambda f: f.assign(customer=f.customer.fillna(0)),
    "stuck": lambda f: f.assign(price=f.price.mask(some(f), 19999.99)),
    "float32": lambda f: f.assign(rate=f.rate.mask(some(f, 2), np.float32(0.3))),
    "last digits": lambda f: f.assign(third=f.third.mask(some(f, 2), 0.1 + 0.2)),
    "code": lambda f: f.assign(code=f.code.mask(some(f), "85194S")),
    "new": lambda f: f.assign(channel=f.channel.mask(some(f, 6), "kiosk'); --")),
    "lost": lambda f: f[f.shop != " Quay "],
    "blank": lambda f: f.assign(shop=f.shop.mask(some(f), " ")),
    "cents": lambda f: f.assign(amount=f.amount * 100),
    "infinite": lambda f: f.assign(weight_kg=f.weight_kg.mask(some(f, 7), np.inf)),
    "segment": lambda f: f[~((f.age <= 40) & (f.shop == "Joe's"))],
    "shuffled": lambda f: f.assign(amount=f.amount.to_numpy()[::-1]),
    "flipped": lambda f: f.assign(returned=f.returned ^ (f.shop == "100%")),
    "younger": lambda f: f.assign(born=f.born + pd.Timedelta(days=2_500)),
    "copies": lambda f: pd.concat([f, f[f.age > 55], f[f.age > 55]]),
}
INPUTS = ("pandas", "polars", "csv", "parquet", "large parquet", "duckdb", "large duckdb", "sqlite")


def saved(frame, how, path):
    """The source, and the frame and a way to run SQL that its owner would have."""
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    frame = frame.reset_index(drop=True).assign(line=lambda own: own.index.astype(str) + "x")
    source = pl.from_pandas(frame) if how == "polars" else frame
    if how == "csv":
        frame.to_csv(source := path.with_suffix(".csv"), index=False)
        frame = pd.read_csv(source, float_precision="round_trip", parse_dates=["born"])
    elif how.endswith("parquet"):
        frame.to_parquet(source := path.with_suffix(".parquet"))
    elif how.endswith("duckdb"):
        with duckdb.connect(path.with_suffix(".duckdb")) as own:
            own.from_df(frame).create("t")
        source = {"uri": str(path.with_suffix(".duckdb")), "table": "t"}
    if how == "sqlite":
        frame.to_sql("t", database := sqlite3.connect(path.with_suffix(".sqlite")), index=False)
        source = {"uri": str(path.with_suffix(".sqlite")), "table": "t"}
    else:
        database.register("t", frame)
    return (
        source,
        frame,
        lambda clause: {line for (line,) in database.execute(f"SELECT line FROM t WHERE {clause}").fetchall()},
    )


def selected(frame, where):
    """The documented meaning of a rule, cell by cell and without the package."""

    def holds(cell, test):
        cell = cell.strip() or None if isinstance(cell, str) else cell
        if pd.isna(cell) or test.value is None:
            return pd.isna(cell) == (test.op == "missing") and test.value is None
        given = test.value if isinstance(test.value, list) else [test.value]
        if isinstance(cell, pd.Timestamp):
            given = [*map(pd.Timestamp, given)]
        elif isinstance(given[0], str):
            cell = str(cell)
        elif isinstance(cell, str):
            cell = pd.to_numeric(cell, "coerce")
        return {"in": cell in given, "not in": cell not in given}.get(test.op, False) or (
            test.op in ("<=", ">") and cell == cell and (cell > given[0]) == (test.op == ">")
        )

    return np.all([[holds(cell, test) for cell in frame[test.column].tolist()] for test in where], axis=0)


def assert_the_text_agrees(finding):
    stated = [float(one) / 100 for one in re.findall(r"([\d.]+)%", finding.text)]
    if finding.kind != "influential_rows":  # whose rule describes the rows that it lists
        assert finding.current == 0 or min(abs(one - finding.current) for one in stated) < 0.0011
    if finding.kind != "outcome" and (moved := re.search(r"(rose|fell) from ([\d.]+)% to ([\d.]+)%", finding.text)):
        assert (moved[1] == "rose") == (finding.current > finding.reference)
        assert [float(moved[2]), float(moved[3])] == pytest.approx(
            [100 * finding.reference, 100 * finding.current], abs=0.11
        )


def check(report, sides, folder, capsys, how):
    assert "failed" not in {state.status for state in report.engines.values()}, report.engines
    ruled = [(rank, one) for rank, one in enumerate(report.findings, 1) if one.where]
    for rank, finding in ruled:
        assert_the_text_agrees(finding)
        for side, (_, frame, query) in zip(SIDES, sides, strict=True):
            inside = selected(frame, finding.where)
            assert getattr(finding, side) == pytest.approx(
                inside.mean(), abs=0.05 if "estimates" in str(report.notes) else 1e-12
            ), finding.text
            command = ["rows", report.run_uri, str(rank), "--side", side]
            capsys.readouterr()
            assert main([*command, "--sql"]) == 0
            assert query(clause := capsys.readouterr().out) == {*frame.line[inside]}, clause
            assert main([*command, "--out", str(folder / "rows.parquet")]) == 0
            exported = pd.read_parquet(folder / "rows.parquet").set_index("dsdiff_row").line
            assert {*exported} == {*frame.line[inside]} or (
                how == "large duckdb" and {*exported} < {*frame.line[inside]}
            )
            assert finding.kind == "influential_rows" or {*finding.rows[side]} <= {*exported.index}
    return [finding for _, finding in ruled]


def compared(compare, faults, how, seed, folder, **options):
    current = table(1200, seed + 1)
    for fault in faults:
        current = FAULTS[fault](current)
    sides = saved(table(1500, seed), how, folder / "before"), saved(current, how, folder / "after")
    options |= {"target": "returned", "kinds": {"born": "number", "line": "id"}, "redact": False}
    with pytest.MonkeyPatch.context() as patch:
        if how.startswith("large"):
            patch.setattr(draws, "_FEWEST_ROWS", 800)
            patch.setattr(draws, "_MOST_ROWS", 800)
        return compare(sides[0][0], sides[1][0], **options), sides


@pytest.mark.parametrize(("fault", "how"), [(fault, INPUTS[place % 8]) for place, fault in enumerate(FAULTS)])
def test_each_fault_is_found_and_true(fault, how, tmp_path, capsys):
    report, sides = compared(audit, [fault], how, 1, tmp_path, engines=["segments"])
    assert check(report, sides, tmp_path, capsys, how)


@pytest.mark.slow
@settings(
    max_examples=30 if IS_THOROUGH else 8,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    faults=st.lists(st.sampled_from(list(FAULTS)), min_size=1, max_size=3, unique=True),
    how=st.sampled_from(INPUTS),
    engine=st.sampled_from(["segments", "segments", "checks", "columns", "influence", "fidelity"]),
    seed=st.integers(0, 1000),
)
def test_any_faults_in_any_input_by_any_engine(tmp_path_factory, capsys, faults, how, engine, seed):
    folder, quick = tmp_path_factory.mktemp("sides"), {"importances": {"model": "cart", "bootstraps": 3}}
    report, sides = compared(
        gate if engine == "fidelity" else audit, faults, how, seed, folder, engines=[engine], settings=quick
    )
    check(report, sides, folder, capsys, how)


def test_gaps_that_were_filled_fell_with_time_too():
    retail = pd.read_parquet(next(shared_file("online_retail").glob("*.parquet")))
    week = retail.InvoiceDate.between("2011-06-06", "2011-06-12")
    reference, current = retail[retail.InvoiceDate < "2011-06-06"], retail[week].fillna({"CustomerID": 0})
    (finding,) = (one for one in judge(reference, current, time="InvoiceDate").deciding if "CustomerID" in one.columns)
    usual = re.match(
        r"Missing values in CustomerID fell from a usual (.*)% to 0%, and 0 took their place", finding.text
    )
    weekly = reference.CustomerID.isna().groupby(reference.InvoiceDate.dt.to_period("W")).mean()
    assert float(usual[1]) / 100 == pytest.approx(weekly[-8:].median(), abs=0.02)


@pytest.mark.parametrize(("fault", "how"), [(fault, INPUTS[-place % 8]) for place, fault in enumerate(FAULTS)])
def test_each_fault_is_true_in_a_series_too(fault, how, tmp_path, capsys):
    def dated(frame, first, days):
        return frame.assign(at=pd.Timestamp(first) + pd.to_timedelta(np.arange(len(frame)) * days / len(frame), "D"))

    before, after = dated(table(8000, 1), "2026-03-01", 10), dated(FAULTS[fault](table(800, 2)), "2026-03-11", 1)
    sides = saved(before, how, tmp_path / "before"), saved(after, how, tmp_path / "after")
    options = {"target": "returned", "kinds": {"born": "number", "line": "id"}, "redact": False}
    report = judge(sides[0][0], sides[1][0], **options)
    assert (report.verdict, "10 other days" in report.summary) == ("drift", True)
    check(report, sides, tmp_path, capsys, how)


def test_a_stuck_price_is_the_sources_own_in_the_text_and_in_the_cells():
    (finding,) = judge(table(3000, 1), FAULTS["stuck"](table(3000, 2))).deciding
    assert (finding.where[0].value, "exactly 19999.99 " in finding.text) == ([19999.99], True)
    assert finding.examples.rows[0][finding.examples.columns.index("price")] == 19999.99


@pytest.mark.parametrize("before", [[], ["85123A", "84406B", "84029G"]])
def test_a_code_among_numbers_is_a_code(before):
    reference, current = table(1500, 1), FAULTS["code"](table(1500, 2))
    reference.loc[: len(before) - 1, "code"] = before
    report = judge(reference, current)
    assert "85194S" in report.deciding[0].text
    assert "missing" not in report.summary.lower()


def wide(seed, gaps, same_rows=False):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(1000, 14))).add_prefix("c")
    blank = random.random((1000, 1 if same_rows else gaps)) < 0.2
    frame.iloc[:, :gaps] = frame.iloc[:, :gaps].mask(np.broadcast_to(blank, (1000, gaps)))
    return frame


@pytest.mark.parametrize("seed", range(4))
def test_gaps_in_three_columns_are_three_findings_with_rows_that_have_gaps(seed):
    findings = judge(wide(seed, 0), current := wide(seed + 10, 3)).deciding
    assert sorted((one.kind, *one.columns) for one in findings) == [("missing", f"c{place}") for place in range(3)]
    assert all(current[one.columns[0]][one.rows["current"]].isna().all() for one in findings)


@pytest.mark.parametrize("same_rows", [False, True])
def test_gaps_in_thirteen_columns_are_all_named_in_one_finding(same_rows):
    (finding,) = judge(wide(1, 0), current := wide(2, 13, same_rows)).deciding
    assert {*finding.columns} == {*re.findall(r"\bc\d+", finding.text)} == {*current.columns[:13]}
    assert all(f"{name} (0% to {current[name].isna().mean():.1%})" in finding.text for name in finding.columns[1:])


def test_a_report_that_is_cut_short_says_so():
    current = FAULTS["stuck"](FAULTS["new"](table(1500, 2)))
    assert "there may be more" in judge(table(1500, 1), current, settings={"segments": {"max_findings": 1}}).summary


def test_a_neighbourhood_is_a_group_and_no_rule():
    reference, current = calm_pair()
    findings = audit(reference, current.assign(amount=current.amount * 2), engines=["neighbourhoods"]).findings
    assert {(one.text[:23], *one.where) for one in findings} == {("A group of similar rows",)}


def test_a_relation_claims_nothing_of_its_columns():
    current = FAULTS["shuffled"](table(3000, 2))
    (finding,) = judge(table(3000, 1), current.assign(amount=current.amount * 1.05)).deciding
    assert (finding.kind, "the same" in finding.text) == ("relation", False)


def test_faults_in_three_columns_make_no_rule_on_all_three():
    findings = judge(sales(1500, 100), faulty(5, "gaps", "kiosk", "stuck")).deciding
    assert sorted((one.kind, *one.columns) for one in findings) == [
        ("missing", "amount"),
        ("new_category", "channel"),
        ("shift", "price"),
    ]


@pytest.mark.parametrize("form", ["{long}_{}", "{long}_{}_{long}"])
def test_long_names_can_be_told_apart(form):
    names = {name: form.format(name, long="survey_question_" * 5) for name in ("c0", "c1")}
    findings = judge(wide(1, 0).rename(columns=names), wide(2, 2).rename(columns=names)).deciding
    assert len({finding.text.partition(" rose")[0] for finding in findings}) == 2


def test_zeros_that_became_gaps_are_said_as_gaps():
    reference, current = (frame.assign(amount=frame.amount.mask(some(frame, 2), 0)) for frame in calm_pair())
    (finding,) = judge(reference, current.assign(amount=current.amount.replace(0, np.nan))).deciding
    assert finding.text.startswith("Missing values in amount rose from 0% to 50.0% of rows, where there was 0 before")


@pytest.mark.parametrize("seed", range(3))
def test_new_gaps_beside_old_ones_that_come_together_take_no_idle_condition(seed):
    reference, current = wide(seed, 0), wide(seed + 10, 3)
    for frame in (reference, current):
        frame.iloc[::40, :6] = np.nan
    assert sorted((one.kind, *one.columns) for one in judge(reference, current).deciding) == [
        ("missing", f"c{place}") for place in range(3)
    ]


def test_a_long_whole_number_keeps_its_last_digits():
    reference, current = (frame.assign(size=1234567890123456000 + 10**14 * (frame.index % 97)) for frame in calm_pair())
    current.loc[::3, "size"] = 1234567890123456789
    (finding,) = judge(reference, current).deciding
    assert 1234567890123456789 in finding.where[0].value
    assert finding.current == current["size"].isin(finding.where[0].value).mean()


def test_with_time_invoices_that_are_new_each_day_are_no_news():
    frame = orders(6000, 1).assign(
        day=lambda own: own.index // 200, invoice=lambda own: "I" + (own.index // 8).astype(str)
    )
    reference, current = frame[frame.day < 28], frame[frame.day >= 28]
    assert judge(reference, current, time="day").verdict == "no_drift"
    assert [one.columns for one in judge(reference, current.assign(invoice=None), time="day").deciding] == [["invoice"]]


def test_sql_selects_yes_and_no_from_a_csv_that_duckdb_reads_as_true_and_false(tmp_path, capsys):
    for frame, every, name in zip(calm_pair(), (2, 9), "ab", strict=True):
        frame.assign(member=np.where(some(frame, every), "no", "yes")).to_csv(tmp_path / f"{name}.csv", index=False)
    report = judge(tmp_path / "a.csv", tmp_path / "b.csv")
    main(["rows", report.run_uri, "1", "--sql"])
    count = len(duckdb.read_csv(tmp_path / "b.csv").filter(capsys.readouterr().out).fetchall())
    assert count == round(1500 * report.findings[0].current)


def test_a_learned_range_ends_at_the_sources_own_value():
    reference, current = (
        frame.assign(price=frame.price.clip(upper=19999.99)) for frame in (table(1500, 1), table(1500, 2))
    )
    findings = audit(reference, current.assign(price=current.price * 2), engines=["checks"]).findings
    assert [one.text.rpartition(" to ")[2] for one in findings] == ["19999.99."]
