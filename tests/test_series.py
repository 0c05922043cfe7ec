"""One window against the windows before it: what is found, what it is called, and what is left alone."""

import re

import numpy as np
import pandas as pd
import pytest

from dsdiff_ops import InputError, audit
from tests.helpers import judge, only, shared_file
from tests.streams import changed, day_of, in_leipzig, invoices, past_and_today, readings, sound_orders

PAST, TODAY = past_and_today(sound_orders(rows=1200))
YESTERDAY = PAST[day_of(PAST) == day_of(PAST).max()]
HERE, SOME = in_leipzig(TODAY), TODAY.index % 10 == 3

INCIDENTS = {
    "A feed stopped: there are no rows where warehouse is Leipzig": TODAY[~HERE],
    "amount is empty in every row where warehouse is Leipzig": changed(TODAY, "amount", HERE, np.nan),
    "amount is stuck on 49.9 in every row where warehouse is Leipzig": changed(TODAY, "amount", HERE, 49.9),
    "amount looks multiplied by 100 where warehouse is Leipzig": changed(TODAY, "amount", HERE, TODAY.amount * 100),
    "amount has changed its sign: it is negative in every row where warehouse is Leipzig": changed(
        TODAY, "amount", HERE, -TODAY.amount
    ),
    "of the rows where warehouse is Leipzig are duplicates": pd.concat([TODAY, TODAY[HERE]]),
    "weight_kg looks divided by 1000": TODAY.assign(weight_kg=TODAY.weight_kg / 1000),
    "weight_kg is exactly 0 in 10": changed(TODAY, "weight_kg", SOME, 0),
    "weight_kg is exactly -999 in 10": changed(TODAY, "weight_kg", SOME, -999),
    "weight_kg is infinite in 10": changed(TODAY, "weight_kg", SOME, np.inf),
    "amount has lost its decimals": TODAY.assign(amount=TODAY.amount.round()),
    "look swapped": TODAY.rename(columns={"amount": "weight_kg", "weight_kg": "amount"}),
    "amount no longer goes with": TODAY.assign(amount=TODAY.amount.to_numpy()[::-1]),
    " look multiplied by 100 where warehouse is Leipzig": TODAY.assign(
        **{name: TODAY[name].mask(HERE, TODAY[name] * 100) for name in ("amount", "weight_kg")}
    ),
    "age shifted where warehouse is Leipzig": changed(TODAY, "age", HERE, TODAY.age + 20),
    "returned is stuck on true in every row where warehouse is Leipzig": changed(TODAY, "returned", HERE, True),
    "order_id is empty in every row where warehouse is Leipzig": changed(TODAY, "order_id", HERE, None),
    "placed is far outside the window, at 1970-01-01 00:00, in every row where warehouse is Leipzig": changed(
        TODAY, "placed", HERE, pd.Timestamp(0)
    ),
    "Leipzig in warehouse looks relabelled as Bremen": changed(TODAY, "warehouse", HERE, "Bremen"),
    "Hamburg and Bremen in warehouse look swapped": TODAY.replace({"Hamburg": "Bremen", "Bremen": "Hamburg"}),
    "false and true in returned look swapped": TODAY.assign(returned=~TODAY.returned),
    "There are 3 rows, against a usual": TODAY.head(3),
    "web in channel looks renamed to online": TODAY.replace({"channel": {"web": "online"}}),
    "The delivery is partial: it has no rows from": TODAY[TODAY.placed.dt.hour < 12],
    "The delivery is stale: all of the rows were delivered before, in the window of 2026-03-03": YESTERDAY.assign(
        placed=YESTERDAY.placed + pd.Timedelta(days=1)
    ),
}


@pytest.mark.parametrize("said", INCIDENTS)
def test_each_incident_is_one_finding_and_is_called_what_it_is(said):
    (finding,) = judge(PAST, INCIDENTS[said]).deciding
    assert said in finding.text
    assert "heck " in finding.text  # its remedy


def test_the_time_and_the_sources_are_found_and_said():
    report = judge(PAST, TODAY)
    assert report.verdict == "no_drift"
    assert "28 other days, dated by placed, with warehouse and channel as sources" in report.summary


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y%m%dT%H%M%SZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d.%m.%y %H:%M",
        "%m/%d/%y %H:%M:%S",
        "%Y%m%d",
    ],
)
def test_the_time_is_found_however_a_file_spells_it(spelling, tmp_path):
    files = [tmp_path / "past.csv", tmp_path / "today.csv"]
    for file, side in zip(files, (PAST.iloc[::8], TODAY.iloc[::8]), strict=True):
        side.assign(placed=side.placed.dt.strftime(spelling)).to_csv(file, index=False)
    report = judge(*files)
    assert (report.verdict, "28 other days, dated by placed" in report.summary) == ("no_drift", True)


@pytest.mark.slow
def test_in_a_series_a_test_on_two_samples_stays_out_of_the_summary():
    today = TODAY.assign(returned=TODAY.age > 45)
    options = {
        "target": "returned",
        "engines": ["segments", "influence"],
        "settings": {"importances": {"model": "cart"}},
    }
    dated, plain = (audit(PAST.iloc[::8], today, time=time, **options) for time in (None, False))
    assert ["What predicts" in one.summary for one in (dated, plain)] == [False, True]
    assert any("What predicts" in one.text for one in dated.findings)


def test_a_weekend_is_ordinary_and_only_described():
    past, saturday = past_and_today(sound_orders(32, 1200, "2026-03-07"))
    assert judge(past, saturday).verdict == "no_drift"
    assert judge(past, saturday, time=False).verdict == "drift"


def test_a_weekdays_volume_on_a_saturday_is_not_ordinary():
    past, saturday = past_and_today(sound_orders(32, 1200, "2026-03-07"))
    assert [one.kind for one in judge(past, saturday.sample(1150, random_state=0)).deciding] == ["row_count"]


def test_sides_of_one_period_are_plain_samples():
    reference, current = PAST.iloc[::2], PAST.iloc[1::2]
    current = current[(current.age > 30) | (current.channel != "web")]
    found, plain = (judge(reference, current, **options).deciding for options in ({}, {"time": False}))
    assert [one.text for one in found] == [one.text for one in plain] != []


def test_the_reference_may_hold_later_windows():
    is_chosen = day_of(PAST) == 2
    others, chosen = PAST[~is_chosen], PAST[is_chosen]
    assert judge(others, chosen).verdict == "no_drift"
    (finding,) = judge(others, changed(chosen, "amount", in_leipzig(chosen), np.nan)).deciding
    assert "Leipzig" in finding.text


def test_one_bad_day_in_the_past_does_not_hide_the_next():
    past = changed(PAST, "amount", (day_of(PAST) == 20) & (PAST.index % 10 > 0), np.nan)
    assert [one.kind for one in judge(past, changed(TODAY, "amount", SOME, np.nan)).deciding] == ["missing"]


def test_nor_does_it_in_a_short_past():
    past = changed(PAST, "amount", (day_of(PAST) == 24) & (PAST.index % 2 > 0), np.nan)[day_of(PAST) > 22]
    assert [one.kind for one in judge(past, changed(TODAY, "amount", TODAY.index % 2 > 0, np.nan)).deciding] == [
        "missing"
    ]


def test_a_fault_that_began_in_the_reference_is_no_baseline():
    past = changed(PAST, "amount", in_leipzig(PAST) & (day_of(PAST) >= 21), np.nan)
    past = past[(past.warehouse != "Bremen") | (day_of(past) < 25)]
    found = judge(past, changed(TODAY, "amount", HERE, np.nan)[TODAY.warehouse != "Bremen"]).deciding
    assert {one.kind: one.detail["began_on"] for one in found} == {
        "missing": "2026-02-25",
        "lost_category": "2026-03-01",
    }


def test_a_few_late_rows_do_not_lengthen_the_window():
    report = judge(PAST, changed(TODAY, "placed", TODAY.index < 40, TODAY.placed - pd.Timedelta(hours=9)))
    assert (report.verdict, "28 other days" in report.summary) == ("no_drift", True)


def test_sources_that_broke_alike_are_one_finding():
    (finding,) = judge(PAST, changed(TODAY, "amount", TODAY.warehouse.isin(["Leipzig", "Bremen"]), np.nan)).deciding
    assert {*finding.where[0].value} == {"Leipzig", "Bremen"}


def test_a_fault_outside_any_source_is_located_by_a_rule():
    (finding,) = judge(PAST, changed(TODAY, "amount", TODAY.age > 55, np.nan)).deciding
    assert "nearly all where age > 5" in finding.text


def test_a_segment_that_grew_is_found_against_windows_of_its_own_season():
    extra = PAST[(PAST.age <= 30) & (PAST["items"] >= 3)].sample(170, random_state=0)
    extra = extra.assign(placed=TODAY.placed.sample(170, random_state=0).array, order_id=[f"x-{n}" for n in range(170)])
    finding = judge(PAST, pd.concat([TODAY, extra.assign(amount=extra.amount + 0.01)])).deciding[0]
    assert (finding.kind, "age" in finding.columns) == ("segment", True)


def test_faults_rank_above_shifts_in_the_mix():
    current = changed(TODAY.assign(age=TODAY.age + 8), "amount", HERE, np.nan)
    assert [one.kind for one in judge(PAST, current).deciding] == ["missing", "shift"]


def test_gaps_that_a_default_filled():
    past = changed(PAST, "amount", PAST.index % 5 == 0, np.nan)
    (finding,) = judge(past, changed(TODAY, "amount", TODAY.index % 5 == 0, -1)).deciding
    assert "fell from a usual 20.0% to 0%, and -1 took their place" in finding.text


def test_a_join_that_lost_its_key():
    def joined(table):
        product = pd.util.hash_array(table.order_id.to_numpy()) % 40
        return table.assign(product=[f"P{one}" for one in product], brand=[f"B{one % 7}" for one in product])

    (finding,) = judge(joined(PAST), changed(joined(TODAY), "brand", TODAY.index % 3 == 0, None)).deciding
    assert "a join that lost its key, as product no longer finds a match" in finding.text


def test_a_lone_absurd_value_is_mentioned_and_decides_nothing():
    report = judge(PAST, changed(TODAY, "amount", TODAY.index == 5, -11_062.06))
    assert (report.verdict, [one.rows["current"] for one in report.findings]) == ("no_drift", [[5]])
    assert "amount is -11062.06 in one row" in report.summary


@pytest.mark.parametrize("seed", range(3))
def test_invoices_are_not_independent_and_new_products_are_no_news(seed):
    past, today = past_and_today(invoices(seed=seed))
    report = judge(past, today)
    assert (report.verdict, "Rows with one invoice_id belong together" in str(report.notes)) == ("no_drift", True)
    assert judge(past, today, time=False).verdict == "drift"


def test_weather_is_no_fault_and_one_station_is():
    past, today = past_and_today(readings())
    smog = today.assign(fine=today.fine * 3, coarse=today.coarse * 3)
    assert judge(past, smog).verdict == "no_drift"
    (finding,) = judge(past, changed(smog, "fine", smog.station == "C", smog.fine / 3)).deciding
    assert "where station is C" in finding.text


def test_two_dated_files_show_a_clear_change_and_no_false_one():
    assert judge(YESTERDAY, TODAY).verdict == "no_drift"
    (finding,) = judge(YESTERDAY, TODAY.assign(age=TODAY.age + 8)).deciding
    assert finding.columns == ["age"]


def test_without_any_windows_only_what_cannot_be_ordinary_decides():
    before, now = (side.assign(placed=side.placed.dt.normalize()) for side in (YESTERDAY, TODAY))
    assert judge(before, now).verdict == "no_drift"
    assert [one.kind for one in judge(before, now.assign(amount=np.nan)).deciding] == ["missing"]
    moved = judge(before, now.assign(age=now.age + 4))
    assert (moved.verdict, "age" in moved.findings[0].columns) == ("inconclusive", True)
    assert "It takes 7 windows like" in moved.summary


def test_what_silence_claims_to_see_is_seen():
    claim = judge(PAST, TODAY).summary
    gaps = float(re.search(r"new gaps in (\d+)%", claim)[1]) / 100
    shift, column = re.search(r"shift of ([\d.]+) standard deviations in (\w+)", claim).groups()
    fewest = int(re.search(r"row count under ([\d,]+)", claim)[1].replace(",", ""))
    for current in (
        changed(TODAY, "age", TODAY.index % (len(TODAY) // round(gaps * len(TODAY))) == 0, np.nan),
        TODAY.assign(**{column: TODAY[column] + round(float(shift) * PAST[column].std(), 2)}),
        TODAY.sample(fewest, random_state=0),
    ):
        assert judge(PAST, current).verdict == "drift"


def test_a_watched_segment_is_judged_like_a_source():
    watch, is_big = {"big": {"items": {"above": 4}}}, TODAY["items"] > 4
    assert judge(PAST, TODAY, watch=watch).verdict == "no_drift"
    (finding,) = judge(PAST, changed(TODAY, "age", is_big, np.nan), watch=watch).deciding
    assert "age is empty in every row in the segment big" in finding.text


@pytest.mark.parametrize("time", [None, False])
@pytest.mark.parametrize(
    ("limits", "breaks", "said"),
    [
        ({"AGE": {"max": 60}}, TODAY.age > 60, "age is above your limit of 60"),
        ({"age": {"min": 30}}, TODAY.age < 30, "age is below your limit of 30"),
        ({"channel": {"values": ["web", "mobile"]}}, TODAY.channel == "store", "store, which your limit does not list"),
    ],
)
def test_a_limit_holds_whatever_the_past_was_like(time, limits, breaks, said):
    kept = {"age": {"min": 18, "missing": 0, "max": 60, "tolerance": 0.2}}
    assert judge(YESTERDAY, TODAY, time=time, limits=kept).verdict == "no_drift"
    (finding,) = judge(YESTERDAY, TODAY, time=time, limits=limits).deciding
    assert (finding.kind, finding.current) == ("limit", pytest.approx(breaks.mean()))
    assert said in finding.text


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"by": ["depot"]}, "depot"),
        ({"limits": {"channel": {"max": 3}}}, "holds no numbers"),
        ({"limits": {"age": {"min": 9, "max": 3}}}, "`min` is above `max`"),
        ({"watch": {"big": {"size": {"above": 3}}}}, "size"),
    ],
)
def test_a_wrong_wish_names_its_cause(options, said):
    with pytest.raises(InputError, match=said):
        judge(PAST, TODAY, **options)


def test_a_redacted_source_is_named_nowhere(tmp_path):
    current = changed(TODAY[TODAY.warehouse != "Bremen"], "amount", HERE, 31_337.5)
    report = audit(PAST, current, engines=["segments"], redact={"columns": ["warehouse", "amount"]}, out=tmp_path / "o")
    assert {one.kind for one in report.deciding} == {"lost_category", "shift"}
    for file in (tmp_path / "o").iterdir():
        assert not re.search("Leipzig|Bremen|31,?337", file.read_text()), file.name


def test_texts_are_judged_by_their_properties():
    def noted(table, words):
        random = np.random.default_rng(len(table))
        vocabulary = re.findall(r"\w+", "the parcel came late and its box was open, but all items were fine")
        notes = [" ".join(random.choice(vocabulary, count)) + "." for count in random.poisson(words, len(table)) + 3]
        return pd.DataFrame({"placed": table.placed.array, "note": notes})

    past, options = noted(PAST.iloc[::8], 14), {"column": "note", "settings": {"text_embeddings": {"model": None}}}
    assert judge(past, noted(TODAY.iloc[::8], 14), **options).verdict == "no_drift"
    report = judge(past, noted(TODAY.iloc[::8], 4), **options)
    assert (report.verdict, "other days" in report.summary) == ("drift", True)


def test_a_week_of_real_invoices():
    retail = pd.read_parquet(shared_file("online_retail/online_retail.parquet"))
    past, week = (
        retail[retail.InvoiceDate.between(*ends)] for ends in (("2011-02", "2011-07-11"), ("2011-07-11", "2011-07-18"))
    )
    assert judge(past, week).verdict == "no_drift"
    (finding,) = judge(past, changed(week, "UnitPrice", week.Country == "Germany", week.UnitPrice * 100)).deciding
    assert "UnitPrice looks multiplied by 100 where Country is Germany" in finding.text
    (finding,) = judge(past, changed(week, "Quantity", week.index % 5 == 0, 0)).deciding  # returns are negative
    assert "Quantity is exactly 0 in 20" in finding.text


def test_a_shuffled_source_column_is_one_finding_and_no_fault_of_each_source():
    table = sound_orders(15)
    scale = table["warehouse"].map({"Leipzig": 1000, "Bremen": 100}).fillna(1)
    past, today = past_and_today(table.assign(amount=table["amount"] * scale, dock=table["warehouse"].str[:2]))
    today["warehouse"] = np.random.default_rng(0).permutation(today["warehouse"])
    finding = only(judge(past, today, by="warehouse"))
    assert (finding.kind, finding.columns[0]) == ("relation", "warehouse")
