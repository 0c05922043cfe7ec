"""What the report's page holds, checked against the data."""

import json
import re
import shlex
from html import unescape

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demo.data import orders
from dsdiff_ops import audit, gate
from dsdiff_ops.cli import main
from dsdiff_ops.model import Exhibit, Finding, Gallery, Report
from dsdiff_ops.monitor.policy import DriftPolicy
from dsdiff_ops.report.extras import ReportWarning
from dsdiff_ops.report.outline import Card, Outline
from dsdiff_ops.report.render import Dated, render
from dsdiff_ops.stats.histograms import bin_edges, binned
from dsdiff_ops.stats.text.classifier import fit_classifier
from tests.helpers import Daily, calm_pair, drifted_pair, judge, only
from tests.streams import changed, day_of, in_leipzig, past_and_today, readings, sound_orders
from tests.texts import DISCLAIMER, compare, tickets, with_ending


def embedded(report, name):
    return json.loads(re.search(rf'<script type="application/json" id="{name}">(.*?)</script>', report.page)[1])


def counts_of(report, column, subset="All rows"):
    lookup = embedded(report, "counts")
    own = next(one for one in lookup["columns"] if one["name"] == column)
    return own | own["subsets"][[one["label"] for one in lookup["subsets"]].index(subset)]


def words_of(report):
    return unescape(re.sub(r"<(script|style).*?</\1>|<[^>]+>", " ", report.page, flags=re.DOTALL))


def copyable(report, label):
    return unescape(re.search(rf"<span>{label}</span><code>(.*?)</code>", report.page)[1])


def in_grams(table, days):
    is_broken = in_leipzig(table) & (day_of(table) > day_of(table).max() - days)
    return changed(table, "weight_kg", is_broken, 1000 * table["weight_kg"])


@pytest.fixture(scope="module")
def leipzig(tmp_path_factory):
    """The second day of a fault in one source, with the rows of that day and those before the fault."""
    folder, table = tmp_path_factory.mktemp("leipzig"), in_grams(sound_orders(22), days=2)
    table.to_parquet(folder / "orders.parquet")
    (folder / "orders.yaml").write_text("{source: orders.parquet, time: placed, engines: [segments]}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSDIFF_HOME", str(folder))
        report = [audit(None, None, config=folder / "orders.yaml", at=day) for day in ("2026-03-03", "2026-03-04")][-1]
    return report, table[table["placed"] < "2026-03-03"], past_and_today(table)[1], folder


def test_the_first_screen_has_the_date_the_verdict_and_the_incident(leipzig):
    header = re.search(r"<header.*</header>", leipzig[0].page, re.DOTALL)[0]
    for part in ("Drift", "data of <time>2026-03-04", "multiplied by 1000", "open since 2026-03-03", "No model"):
        assert part in header


def test_a_finding_shows_when_where_and_what(leipzig):
    report, past, today, _ = leipzig
    trend, sources, histogram = only(report).pictures
    assert trend.title.endswith("over time, where warehouse is Leipzig") and trend.mark_label == "began 2026-03-03"
    typical = np.exp(np.log(today["weight_kg"]).groupby(today["warehouse"]).mean())
    assert trend.series["current"][-1] == pytest.approx(typical["Leipzig"], rel=1e-3)
    values = [*trend.series["reference"][:-1], trend.series["current"][-1]]
    is_inside = [low <= value <= high for value, (low, high) in zip(values, trend.bands, strict=True)]
    assert is_inside == [label < "2026-03-03" for label in trend.x_labels]
    assert dict(zip(sources.labels, sources.series["current"], strict=True)) == pytest.approx(dict(typical), rel=1e-3)
    assert [sources.labels[at] for at in sources.marked] == ["Leipzig"]
    for side, rows in (("reference", past), ("current", today)):
        ranges = pd.cut(rows["weight_kg"][in_leipzig(rows)], [-np.inf, *histogram.edges, np.inf])
        assert histogram.series[side] == [*ranges.value_counts(sort=False), 0]
    assert sum(histogram.series["current"][at] for at in histogram.marked) == in_leipzig(today).sum()


def test_its_rows_have_the_faulty_cells_marked_and_can_be_fetched(leipzig, monkeypatch, tmp_path):
    report, _, today, home = leipzig
    grid = only(report).examples
    assert {grid.columns[column] for _, column in grid.marked} == {"weight_kg"}
    assert [row[grid.columns.index("order_id")] for row in grid.rows] == [
        today["order_id"][row[1]] for row in grid.rows
    ]
    assert "numbered from 0" in report.page
    filtered = duckdb.from_df(today).filter(copyable(report, "SQL filter")).df()
    monkeypatch.setenv("DSDIFF_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(copyable(report, "Export rows"))[1:]) == 0
    assert [*pd.read_csv("rows.csv")["order_id"]] == [*filtered["order_id"]]
    assert len(filtered) == round(only(report).current * len(today)) > 0


@pytest.mark.parametrize("subset", ["All rows", "The rows of finding 1", "warehouse is Bremen"])
def test_every_column_can_be_looked_up_within_a_finding_or_a_source(leipzig, subset):
    report, *sides, _ = leipzig
    assert {one["name"] for one in embedded(report, "counts")["columns"]} == {*sides[0]}
    query = {"All rows": "age > 0", "warehouse is Bremen": "warehouse == 'Bremen'"}.get(subset)
    sides = [rows.query(query or f"weight_kg > {only(report).where[-1].value}") for rows in sides]
    amount, channel = (counts_of(report, column, subset) for column in ("amount", "channel"))
    for place, rows in enumerate(sides):
        ranges = pd.cut(rows["amount"], [-np.inf, *amount["edges"], np.inf])
        assert amount["counts"][place] == [*ranges.value_counts(sort=False), 0]
        assert channel["counts"][place] == [*((rows["channel"] == label).sum() for label in channel["labels"]), 0]
    assert amount["trend"]["mean"][-1] == pytest.approx(sides[1]["amount"].mean(), rel=0.03)
    label, line = channel["trend"]["shares"][0]
    assert line[-1] == pytest.approx((sides[1]["channel"] == label).mean(), abs=0.001)


def test_a_columns_trend_has_the_runs_since_the_reference(leipzig):
    trend = counts_of(leipzig[0], "weight_kg")["trend"]
    days = dict(zip(embedded(leipzig[0], "counts")["axes"][trend["axis"]]["x_labels"], trend["mean"], strict=True))
    assert [day for day, mean in days.items() if mean > 20] == ["2026-03-03", "2026-03-04"]


def test_a_rule_is_drawn_over_the_runs_that_counted_it(tmp_path, receiver):
    daily = Daily(tmp_path, receiver.url)
    reports = [daily.run(day, gaps) for day, gaps in ((1, 0), (2, 0.2), (3, 0.3))]
    trend, histogram = only(reports[-1]).pictures
    assert (trend.x_labels, trend.mark_label) == (["2026-03-02", "2026-03-03"], "began 2026-03-02")
    assert (trend.series["reference"][0], trend.series["current"][1]) == (0.2, 0.3) and trend.bands[0][1] < 0.01
    assert (histogram.series["current"][-1], histogram.marked) == (240, [len(histogram.edges) + 1])


def test_a_changed_outcome_is_drawn_as_its_rate_and_marked_in_the_target():
    past, today = past_and_today(sound_orders(15, 1200))
    today["returned"] |= today["channel"] == "store"
    finding = next(one for one in judge(past, today, target="returned").deciding if one.kind == "outcome")
    rates = pd.concat([past, today]).query("channel == 'store'").resample("D", on="placed")["returned"].mean()
    trend, grid = finding.picture, finding.examples
    assert [*trend.series["reference"][:-1], trend.series["current"][-1]] == pytest.approx([*rates])
    assert {grid.columns[column] for _, column in grid.marked} == {"returned"}


def test_lost_ids_are_drawn_by_their_place_in_the_load():
    reference, current = calm_pair(1000)
    current.loc[800:, "order_id"] = None
    assert only(judge(reference, current)).picture.series["current"] == [0] * 16 + [1] * 4


def test_a_broken_relation_is_drawn_and_in_shares_where_rows_are_withheld():
    past, today = past_and_today(readings(20))
    today["coarse"] = np.random.default_rng(0).permutation(today["coarse"])
    dots = only(judge(past, today)).pictures[-1]
    strength = {side: np.corrcoef(points.x, points.y)[0, 1] for side, points in dots.groups.items()}
    assert strength["reference"] > 0.8 > 0.2 > abs(strength["current"])
    bars = only(judge(past, today, redact=True)).pictures[-1]
    assert np.ptp(bars.series["reference"]) > 0.9 and bars.percent


def test_the_look_up_holds_only_what_redaction_allows():
    reference, current = drifted_pair()
    current["region"] = current["region"].mask(current.index < 12, "atlantis")
    shown, hidden = judge(reference, current), judge(reference, current, redact={"columns": ["age"], "min_rows": 20})
    assert "atlantis" in counts_of(shown, "region")["labels"] and "edges" in counts_of(shown, "age")
    assert "atlantis" not in hidden.page
    assert '"age"' in words_of(shown) and '"age"' not in words_of(hidden)  # in a filter
    assert counts_of(hidden, "age")["counts"] == [[1500, 0], [1500, 0]] and not any(counts_of(hidden, "age")["typical"])

    def least(report):
        columns = embedded(report, "counts")["columns"]
        return min(n for one in columns for own in one["subsets"] for side in own["counts"] for n in side[:-1] if n)

    assert least(shown) < 20 <= least(hidden)
    assert not any("age" in shape.about for finding in hidden.findings for shape in finding.pictures)


def test_no_trend_plots_a_lone_cell_under_min_rows():
    table = sound_orders(15, 300)
    table["refund"] = (50_118.0 + day_of(table)).where(day_of(table).diff() != 0)
    past, today = past_and_today(in_grams(table, days=1))
    shown, hidden = (judge(past, today, redact=redact) for redact in (False, {"min_rows": 5}))
    assert 50_120 in counts_of(shown, "refund")["trend"]["mean"] and not re.search(r"501[123]\d[],]", hidden.page)
    sizes = past[in_leipzig(past)].resample("D", on="placed").size()
    few = judge(past, today, redact={"min_rows": int(sizes.median()) - 4})
    trend = only(few).picture
    drawn = [label for label, y in zip(trend.x_labels, trend.series["reference"], strict=True) if y is not None]
    assert drawn == [f"{day:%Y-%m-%d}" for day, rows in sizes.items() if rows >= int(sizes.median()) - 4]
    assert 3 < len(drawn) < len(sizes)


def test_no_piece_of_an_address_is_quoted():
    signed = [f"{text} Write to jane.doe@corp.example please" for text in tickets(60, 2)]
    strays = [f"{DISCLAIMER} {'so ' * (40 + row % 25)}mary.smith{row}@bigclinic.example" for row in range(60)]
    report = compare(tickets(200, 1), signed + strays + tickets(80, 3))
    assert report.deciding and not re.search(r"jane|doe\b|corp\b|mary\.|smith|bigcl", words_of(report))
    reference, current = calm_pair(600)
    for frame in (reference, current):
        frame.insert(
            1,
            "ticket_id",
            [
                f"{row:04} {'x' * (55 + row % 20)} " + "mary.smith@bigclinic.example" * (row % 9 == 0)
                for row in frame.index
            ],
        )
    assert not re.search(r"\bmary", judge(reference, current.assign(age=80), kinds={"ticket_id": "id"}).page)


def test_the_rows_of_a_broken_relation_break_it_and_a_copy_stands_by_its_original():
    past, today = past_and_today(readings(20))
    shuffled = today.assign(coarse=np.random.default_rng(0).permutation(today["coarse"]))
    rows = shuffled.loc[only(judge(past, shuffled)).rows["current"][:8]]
    assert not (rows["coarse"] / rows["fine"]).between(1.2, 2.2).any()
    doubled = pd.concat([today, today], ignore_index=True)
    rows = np.array(only(judge(past, doubled)).rows["current"])
    assert (rows[1::2] - rows[::2] == len(today)).all()


def test_a_new_column_can_be_looked_up():
    reference, current = calm_pair(600)
    report = judge(reference, current.assign(coupon=pd.Series(["A"] * 450)))
    assert counts_of(report, "coupon")["counts"] == [[0, 600], [450, 150]]


@pytest.mark.parametrize("codes", [[-9, -8, -7], [-3, -2, -1]])
def test_zeros_beside_negative_codes_are_no_news_on_the_day_that_they_look_like_a_spike(codes):
    table, random = sound_orders(15, 1500), np.random.default_rng(0)
    is_today = day_of(table) == 14
    usual, today = ([0.05, 0.08, 0.1, zeros, 0.62 - zeros, 0.06, 0.09] for zeros in (0.31, 0.36))
    draws = (random.choice([*codes, 0, 1, 2, 3], len(table), p=shares) for shares in (today, usual))
    report = judge(*past_and_today(table.assign(months=np.where(is_today, *draws))))
    assert report.verdict == "no_drift", report.summary


def test_a_gate_has_filters_and_no_small_count_of_real_rows():
    real, fresh = calm_pair(900)
    report = gate(real, fresh[fresh["channel"] != "store"], engines=["fidelity"])
    assert "'store'" in copyable(report, "SQL filter")
    assert min(n for n in counts_of(report, "amount")["counts"][0] if n) >= 10


def test_a_report_without_drift_explains_nothing_and_jargon_stays_out_of_the_summary(home):
    settings = {"importances": {"model": "cart", "bootstraps": 3}}
    report = audit(*calm_pair(600), "returned", engines=["segments", "influence", "neighbourhoods"], settings=settings)
    assert report.verdict == "no_drift" and "explain" not in words_of(report)
    importances = report.evidence["influence"][0]
    assert "items" in importances.labels and all(map(any, zip(*importances.series.values(), strict=True)))
    summary = next(home.glob("runs/*/*/summary.md")).read_text() + report.page.partition("</header>")[0]
    assert "NSPD" in report.page and not re.search("NSPD|GiFIM|Rashomon|CART", summary)


def test_explanations_stand_under_the_finding_that_they_are_about():
    reference, current = calm_pair()
    current.loc[:300, "amount"] *= 100
    current.loc[1200:, "age"] = np.nan
    report = audit(reference, current, engines=["segments", "neighbourhoods", "cases"])
    asides = [unescape(card.partition("<aside>")[2]) for card in re.findall("<article.*?</article>", report.page, re.S)]
    about = dict(zip((one.columns[0] for one in report.deciding), asides, strict=True))
    assert "where age is missing" in about["age"] and "where age is missing" not in about["amount"]
    assert report.adds["cases"] in about["age"] and report.adds["neighbourhoods"] in about["amount"]


def test_the_reader_is_sent_to_examples_only_where_there_are_some():
    sides = tickets(200, 1), tickets(200, 2, sentences=(5, 9))
    shown, withheld = (compare(*sides, engines=["segments"], **more) for more in ({}, {"redact": True}))
    assert "Look at the examples" in shown.summary and shown.deciding[0].examples
    assert "Look at the examples" not in withheld.page and "example rows are withheld" in withheld.page


def test_all_that_carries_a_finding_is_marked_in_its_texts():
    reference = tickets(200, 1)
    report = compare(reference, [text.replace(".", "!") for text in tickets(200, 2)], engines=["attributes"])
    finding = next(one for one in report.findings if one.detail.get("attribute", "").startswith("exclamation"))
    for one in finding.examples.exhibits:
        assert one.pieces[1::2] == ["!"] * one.text.count("!") and "".join(one.pieces) == one.text
    assert len(finding.examples.exhibits[0].pieces) > 3


@pytest.mark.parametrize("seed", range(3))
def test_no_weight_points_to_the_side_that_has_less_of_it(seed):
    random, current = np.random.default_rng(seed), np.arange(400) >= 200
    shared = random.normal(size=400)
    # The second is higher on the current side too, and a model subtracts it to cancel what the two share.
    attributes = {"signal": current + 3 * shared, "echo": 0.1 * current + shared}
    texts = [*tickets(200, 1), *with_ending(tickets(200, 2), DISCLAIMER, 0.1)]
    weights = {
        name: weight for name, _, weight in fit_classifier(texts, attributes, current, np.arange(400) % 5).weights()
    }
    lean = {name: np.diff([own[~current].mean(), own[current].mean()])[0] for name, own in attributes.items()}
    assert all(weights[name] * lean[name] > 0 for name in weights.keys() & attributes.keys())
    assert all(weight > 0 for name, weight in weights.items() if name in DISCLAIMER.lower())
    assert weights.keys() & attributes.keys()


def test_a_page_that_would_be_too_large_drops_examples_and_says_so():
    clips = [Exhibit(side="current", row=row, audio="data:audio/mpeg;base64," + "A" * 40_000) for row in range(8)]
    finding = Finding(kind="loud", text="Louder.", decides=True, examples=Gallery(title="Examples", exhibits=clips))
    datasets = {"current": {"rows": 8, "digest": "0", "source": "clips"}}
    report = Report(monitor="m", verdict="drift", summary="", findings=[finding] * 10, datasets=datasets)
    page = render(report, DriftPolicy(), Dated("2026-03-01", True), Outline([Card(finding)] * 10))["report.html"]
    assert len(page) < 2_000_000 and page.count(b"<audio") == 40 and b"leaves out some examples" in page


def test_a_look_up_that_fails_costs_no_verdict(monkeypatch):
    monkeypatch.setattr("dsdiff_ops.report.lookup.lookup", lambda *_: int("a cell"))
    with pytest.warns(ReportWarning, match="ValueError") as caught:
        report = judge(orders(600, 1), orders(600, 2).assign(age=80))
    assert report.verdict == "drift" and "The look-up of columns could not be made" in report.page
    assert "a cell" not in report.page + str(caught[0].message)


@given(st.lists(st.lists(st.floats() | st.integers(-5, 50).map(float), max_size=40), min_size=2, max_size=2))
def test_bins_are_few_and_ordered_and_hold_every_value(samples):
    edges = bin_edges([np.array(one, dtype=float) for one in samples])
    assert 0 < len(edges) <= 32 and np.isfinite(edges).all() and (np.diff(edges) > 0).all()
    values, ends = np.array([*samples[0], np.nan]), [-np.inf, *edges, np.inf]
    for value, place in zip(values, binned(values, edges), strict=True):
        assert place == len(edges) + 1 if np.isnan(value) else ends[place] <= value <= ends[place + 1]
