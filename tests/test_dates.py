"""Dates as pipelines write them: their spellings, their odd cells, and their distance from the row's own time."""

from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demo.data import orders
from dsdiff_ops import InputError, backtest, gate
from dsdiff_ops.data.clock import Clock
from dsdiff_ops.model import Source
from dsdiff_ops.sources.dates import looks_like_dates, to_instants
from dsdiff_ops.sources.reading import read_source
from dsdiff_ops.sources.types import TEXT
from tests.helpers import calm_pair, judge, only

SPELLINGS = {
    "2026-03-14 10:30:00.000000 UTC": "2026-03-14 10:30",
    "2026-03-14 03:30:00.000 -0700": "2026-03-14 10:30",
    "2026-03-14 11:30:00 CET": "2026-03-14 10:30",
    "2026-07-14 12:30:00.000 Europe/Berlin": "2026-07-14 10:30",
    "14MAR2026:10:30:00": "2026-03-14 10:30",
    "14-MAR-26 10.30.00.000000000 PM +01:00": "2026-03-14 21:30",
    "14-MAR-55": "1955-03-14",
    "3/14/2026 12:05 AM": "2026-03-14 00:05",
    "Saturday, March 14, 2026": "2026-03-14",
    "Sat Mar 14 10:30:00 UTC 2026": "2026-03-14 10:30",
    "14/Mar/2026:11:30:00 +0100": "2026-03-14 10:30",
    "Mar-26": "2026-03-01",
    "2026 Mar": "2026-03-01",
    "2026-W11": "2026-03-09",
    "2026-03-09/2026-03-15": "2026-03-09",
    "2026Q3": "2026-07-01",
    "Q2 2026": "2026-04-01",
    "1Q26": "2026-01-01",
    "FY26 Q2": "2026-04-01",
    "W11 2026": "2026-03-09",
    "MAR26": "2026-03-01",
    "2026MAR": "2026-03-01",
    "2026年03月14日": "2026-03-14",
    "2026-03-14 10": "2026-03-14 10:00",
    "2026-03-14 11:30:00 +0100 CET": "2026-03-14 10:30",
    "Sat Mar 14 2026 11:30:00 GMT+0100 (Central European Standard Time)": "2026-03-14 10:30",
    "31DEC9999": "9999-12-31",
    "0001-01-01T00:00:00Z": "0001-01-01",
}


def text(*cells):
    return pd.Series(cells, dtype=TEXT)


@pytest.mark.parametrize("cell", SPELLINGS)
def test_a_spelling_is_read_as_its_instant(cell):
    read = to_instants(text(cell, "NA", cell, None), "It", None).dt.tz_localize(None).to_numpy()
    assert read.tolist() == [datetime.fromisoformat(SPELLINGS[cell]), None] * 2


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2049, 12, 31)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d", "%d%b%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d", "%G-W%V-%u"]),
    st.sampled_from([" %H:%M:%S.%f", "T%H:%M:%S.%fZ", " %I.%M.%S.%f %p"]),
)
def test_what_strftime_wrote_is_read_back(moments, day, hour):
    read = to_instants(text(*(one.strftime(day + hour) for one in moments)), "It", None)
    assert read.dt.tz_localize(None).to_numpy().tolist() == moments


@pytest.mark.parametrize("cell", ["1.2.10", "4711-03", "market 5", "1.25", "May", "10:30", "10.0.0.1"])
def test_what_is_no_date(cell):
    assert not looks_like_dates(text(cell))


def test_an_event_time_in_two_formats_is_refused():
    with pytest.raises(InputError, match="03/14/2026"):
        to_instants(text("2026-03-14", "2026-03-15", "03/14/2026"), "It", None)


@pytest.mark.parametrize(
    ("name", "number", "day"),
    [
        ("d", 20260314, 14),
        ("order_date", 46095, 14),
        ("month", 202603, 1),
        ("week", 202611, 9),
        ("at", 1773446400e3, 14),
        ("d", 202603140000, 14),
    ],
)
def test_numbers_that_are_dates(name, number, day):
    clock = Clock.of(pd.Series([number] * 9 + [0], dtype=float), name, None)
    assert clock.is_dated and clock.real_times[0] == pd.Timestamp(2026, 3, day).timestamp()
    assert np.isnan(clock.real_times[-1])


@pytest.mark.parametrize("spelling", ["%d%b%Y:%H:%M:%S", "%d-%b-%y", "%b-%y", "%Y%m", "%G-W%V", "%Y%m%d"])
def test_a_new_period_is_no_drift_and_the_text_equals_the_typed_column(tmp_path, spelling):
    random, pair = np.random.default_rng(0), calm_pair(600)
    for year, frame in enumerate(pair, 2025):
        frame["order_date"] = random.choice(pd.date_range(f"{year}-01-01", periods=90), 600)
        frame.to_csv(tmp_path / f"{year}.csv", index=False, date_format=spelling)
    for reference in (tmp_path / "2025.csv", pair[0]):
        report = judge(reference, tmp_path / "2026.csv")
        assert (report.verdict, report.left_out["order_date"]) == ("no_drift", "the time column")


def dated(frame, start, days, seed):
    random = np.random.default_rng(seed)
    placed = pd.Timestamp(start) + pd.to_timedelta(np.sort(random.integers(days * 86400, size=len(frame))), "s")
    shipped = placed + pd.to_timedelta(random.gamma(2, 1.5, len(frame)), "D").round("s")
    born = placed.normalize() - pd.to_timedelta(random.integers(18 * 365, 80 * 365, len(frame)), "D")
    return frame.assign(placed=placed, shipped=shipped, born=born)


def months():
    return [dated(frame, f"2026-0{month}-01", 28, month) for month, frame in enumerate(calm_pair(900), 1)]


def test_dates_in_json_and_periods_in_parquet_are_dates(tmp_path):
    pair = [frame.drop(columns="born") for frame in months()]
    for place, frame in enumerate(pair):
        frame.to_json(tmp_path / f"{place}.jsonl", orient="records", lines=True)
        frame.assign(billed=frame["placed"].dt.to_period("M")).to_parquet(tmp_path / f"{place}.parquet")
    for reference, current in (
        (pair[0], "1.jsonl"),
        (tmp_path / "0.jsonl", "1.jsonl"),
        (tmp_path / "0.parquet", "1.parquet"),
    ):
        report = judge(reference, tmp_path / current)
        assert (report.verdict, report.left_out["placed"]) == ("no_drift", "the time column")


def test_dates_among_many_zero_dates_and_births_with_two_digits():
    pair = [frame.assign(born=frame["born"] - pd.DateOffset(years=10)) for frame in months()]
    pair = [
        frame.assign(shipped=frame["shipped"].astype(str).mask(frame.index % 3 > 0, "0000-00-00")) for frame in pair
    ]
    report = judge(pair[0], pair[1].assign(born=pair[1]["born"].dt.strftime("%d-%b-%y")))
    assert (report.verdict, "shipped" in report.compared) == ("no_drift", False)


@pytest.mark.parametrize(("day", "step"), [("2000-01-01", 3), ("1970-01-01", 1)])
def test_a_lone_turn_of_a_year_is_a_placeholder_also_in_every_row_of_a_new_month(day, step):
    reference, current = months()
    current.loc[::step, "shipped"] = pd.Timestamp(day)
    finding = only(judge(reference, current))
    assert finding.columns[0] == "shipped (validity)" and abs(finding.change) == pytest.approx(1 / step)


def test_a_count_that_passes_through_excels_days_is_no_date():
    reference, current = (orders(rows, rows) for rows in (3000, 200))
    report = judge(
        reference.assign(date=36_000 - 3000 + reference.index * 1.2),
        current.assign(date=36_600 + current.index * 1.2),
        time="date",
    )
    assert report.verdict == "no_drift"


def sides(how):
    """Of one period, or a week after eight others."""
    if how == "samples":
        return [dated(orders(1500, seed), "2026-01-05", 56, seed) for seed in (1, 2)]
    return dated(orders(4000, 1), "2026-01-05", 56, 1), dated(orders(500, 2), "2026-03-02", 7, 2)


@pytest.mark.parametrize("how", ["samples", "series"])
@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("\\N", None),
        ("31/02/2026", "not a date"),
        ("01/01/1970", "placeholder 1970-01-01"),
        ("31/12/9999", "placeholder 9999-12-31"),
    ],
)
def test_odd_dates_are_counted_cell_by_cell(tmp_path, how, cell, value):
    reference, current = (frame.assign(shipped=frame["shipped"].dt.strftime("%d/%m/%Y")) for frame in sides(how))
    current.loc[::4, "shipped"] = cell
    current.to_csv(tmp_path / "current.csv", index=False)
    finding = only(judge(reference, tmp_path / "current.csv"))
    assert ("shipped" in finding.columns, finding.reference, finding.current) == (True, 0, 0.25)
    assert finding.where[0].value == (value and [value])


def test_a_gate_counts_odd_dates_too():
    real, synthetic = (frame.astype({"born": str}) for frame in sides("samples"))
    assert gate(real, synthetic, engines=["fidelity"]).verdict == "pass"
    synthetic.loc[::4, "born"] = "1985-14-45"
    first = gate(real, synthetic, engines=["fidelity"]).deciding[0]
    assert ("born" in first.columns, first.current) == (True, pytest.approx(0.25, abs=0.001))


@pytest.mark.parametrize("how", ["samples", "series"])
def test_a_delay_and_an_age_are_compared(how):
    reference, current = sides(how)
    assert judge(reference, current).verdict == "no_drift"
    late = current.assign(shipped=current["shipped"] + pd.Timedelta(days=4))
    finding = only(judge(reference, late))
    assert finding.columns == ["shipped (hours after placed)", "shipped"]
    hours = (late["shipped"] - late["placed"]).dt.total_seconds() / 3600
    assert finding.current == finding.where[0].holds(hours).mean()
    young = current.assign(born=current["born"].clip(pd.Timestamp("1985-01-01")))
    assert only(judge(reference, young)).columns == ["born (years before placed)", "born"]


@pytest.mark.parametrize("days", [7, 56])
def test_what_only_the_calendar_moves_is_no_drift(days):
    pair = dated(orders(4000, 1), "2026-01-05", 56, 1), dated(orders(4000 * days // 56, 2), "2026-03-02", days, 2)
    for frame in pair:
        frame["signup"] = np.random.default_rng(len(frame)).choice(pd.date_range("2025-09-01", periods=100), len(frame))
        frame["month"], frame["exported"] = frame["placed"].dt.to_period("M"), frame["placed"].max().ceil("D")
        frame["updated"] = frame["placed"] + (frame["placed"].max() - frame["placed"]) * (frame.index * 7 % 100 / 100)
        frame["valid_to"] = frame["shipped"].dt.date.mask(frame.index % 3 == 0, date.max)
    assert judge(*pair).verdict == "no_drift"


def test_placeholders_that_the_event_time_always_had_are_no_news():
    reference, current = sides("series")
    for frame in (reference, current):
        frame.loc[::12, "placed"], frame.loc[5::12, "placed"] = pd.Timestamp(0), pd.NaT
    assert judge(reference, current, time="placed").verdict == "no_drift"
    current.loc[::3, "placed"] = pd.Timestamp(0)
    assert only(judge(reference, current, time="placed")).kind == "stale"


def test_a_monitor_opens_and_closes_an_incident_on_a_delay():
    table = dated(orders(7200, 1), "2026-01-05", 24, 1)
    table.loc[table["placed"].between("2026-01-20", "2026-01-22"), "shipped"] += pd.Timedelta(days=5)
    windows = backtest(table, time="placed", every="1d").to_dict()["windows"]
    assert [one["at"][:10] for one in windows if one["verdict"] == "drift"] == ["2026-01-20", "2026-01-21"]
    assert [one["at"][:10] for one in windows if one["resolved"]] == ["2026-01-22"]


def test_a_gate_knows_that_a_due_date_may_be_on_the_day_of_its_timestamp():
    pair = [frame.assign(due=frame["shipped"].dt.normalize()).drop(columns="shipped") for frame in sides("samples")]
    pair[1].loc[::5, "due"] = pair[1]["placed"].dt.normalize() - pd.Timedelta(days=2)
    broken = [one for one in gate(*pair, engines=["fidelity"]).deciding if "placed is never after due" in one.text]
    assert [one.current for one in broken] == [0.2]


def test_far_dates_keep_their_type(tmp_path):
    frame = pd.DataFrame({"day": [date(2026, 3, 1), date.max, date.min, None]})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (frame, Source(uri=str(tmp_path / "t.parquet"))):
        assert read_source(source, "current").frame["day"].dropna().dt.year.tolist() == [2026, 9999, 1]


def test_a_time_of_day_is_compared_as_a_value(tmp_path):
    random, pair = np.random.default_rng(0), calm_pair()
    for frame in pair:
        frame["start"] = [time(hour, minute) for hour, minute in random.integers((6, 0), (18, 60), (1500, 2))]
    pair[1].assign(start=[one.strftime("%I:%M %p") for one in pair[1]["start"]]).to_csv(tmp_path / "t.csv", index=False)
    assert judge(pair[0], tmp_path / "t.csv").verdict == "no_drift"
    pair[1]["start"] = [one.replace(hour=one.hour + 4) for one in pair[1]["start"]]
    finding = only(judge(*pair))
    assert finding.current == finding.where[0].holds(pair[1]["start"].astype(str)).mean()


@pytest.mark.parametrize("name", ["response_time", "time", "time_on_site"])
def test_a_sorted_measurement_is_no_clock(name):
    random = np.random.default_rng(0)
    pair = [
        frame.assign(**{name: (random.gamma(2, 40, 1500) * factor).round(1)}).sort_values(name)
        for frame, factor in zip(calm_pair(), (1, 100), strict=True)
    ]
    assert (only(judge(*pair)).kind, only(judge(*pair)).columns) == ("scale", [name])
