"""Five real tables replayed window by window with default settings, beside Evidently and a z-score.

`replays` lists every alert with its evidence, `cases` tries named faults, and `cost` times a year's backtest.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from benchmarks.common import DSDIFF, cold_home, measure, print_table
from benchmarks.peers import column_metrics, evidently, z_score
from benchmarks.stream_data import STREAMS, Stream
from demo import data
from dsdiff_ops import audit, backtest
from dsdiff_ops.backtesting.outcome import Backtest, Replayed
from dsdiff_ops.backtesting.replay import Replay
from dsdiff_ops.backtesting.table import DatedTable
from dsdiff_ops.config import Monitor
from dsdiff_ops.model.series import DAY
from dsdiff_ops.store.folder import Folder

PLANTED_WINDOWS = 4
TOOLS = ("dsdiff_ops", "Evidently: dataset", "Evidently: any column", "z-score")
_OF_AN_OUTAGE = {"missing", "row_count", "lost_category"}
_PEER_WINDOWS = 28  # for the z-score; Evidently gets a sample of the last seven
_PEER_ROWS = 20_000


def judged_alerts(stream: Stream, result: Backtest) -> Iterator[tuple[Replayed, list[str], bool]]:
    """An alert is real if all that it speaks of are outages that began in a window where pandas sees one too."""
    is_real: dict[str | None, bool] = {}
    for window in result.windows:
        evidence = stream.evidence(pd.Timestamp(window.label)) if window.alerts else []
        for finding in (one for one in window.findings if one.decides):
            is_real.setdefault(finding.id, bool(evidence) and finding.kind in _OF_AN_OUTAGE)
        if window.alerts:
            yield window, evidence, all(is_real[one] for one in window.events) if window.events else bool(evidence)


def peers_alarm(stream: Stream, start: pd.Timestamp, window: pd.DataFrame, columns: list[str]) -> list[bool]:
    if window.empty:
        return [True] * 3
    before = stream.before(start, 7)
    reference = before.sample(min(len(before), _PEER_ROWS), random_state=0)
    earlier = (stream.window(start - pd.Timedelta(days=stream.days * back)) for back in range(1, _PEER_WINDOWS + 1))
    past = [column_metrics(one[columns]) for one in earlier if len(one)]
    filled = [name for name in columns if window[name].notna().any()]  # Evidently refuses an empty column
    return [*evidently(reference[filled], window[filled]), z_score(past, column_metrics(window[columns]))]


def replayed(stream: Stream, with_peers: bool) -> Counter:
    since, until = (pd.Timestamp(one).timestamp() for one in (stream.since, stream.until))
    with cold_home() as home:
        table = DatedTable.read(Monitor(), stream.table, {}, Folder.at(str(home)))
        replay = Replay(table, table.windows(stream.days * DAY, until))
        result = replay.run(since, PLANTED_WINDOWS)
        planted = [(window, incident.frame) for window, _, incident in replay.incidents(PLANTED_WINDOWS)]
    windows = [one for one in result.windows if one.is_judged]
    counts = Counter(windows=len(windows), planted=len(result.planted))
    for window, evidence, is_real in judged_alerts(stream, result):
        counts.update({"alerts": 1, ("false", TOOLS[0]): int(not is_real)})
        said = [one.text for one in window.findings if window.events.get(one.id or "") in ("new", "worse")]
        print(f"{stream.name} {window.label} {'real' if is_real else 'FALSE'} {window.events}")
        print(*(f"    {line}" for line in [*said, f"Evidence: {'; '.join(evidence) or 'none'}"]), sep="\n", flush=True)
    for one in result.planted:
        counts.update({("found", TOOLS[0]): int(one.found), "in a source": int(one.named is not None)})
        counts.update(named=int(bool(one.named)))
        if not one.found or one.named is False:
            print(f"{stream.name} {one.at[:10]} MISSED {one.kind}: {one.columns} {one.source or ''}")
    columns, starts = list(table.plan.columns.compared), [pd.Timestamp(one.label) for one in windows]
    untouched = [("false", start, stream.window(start)) for start in starts if not stream.evidence(start)]
    broken = [("found", pd.Timestamp(window.period.start, unit="s"), frame) for window, frame in planted]
    for outcome, start, frame in (untouched + broken) * with_peers:
        alarms = peers_alarm(stream, start, frame, columns)
        counts.update((outcome, tool) for tool, alarm in zip(TOOLS[1:], alarms, strict=True) if alarm)
    return counts


def replays(options: argparse.Namespace) -> None:
    counts = {name: replayed(STREAMS[name], not options.no_peers) for name in options.tables}
    counts["all"] = sum(counts.values(), Counter())
    print_table(
        ["Table", "Windows", "Our alerts", *(f"False: {tool}" for tool in TOOLS)],
        [[name, one["windows"], one["alerts"], *(one["false", t] for t in TOOLS)] for name, one in counts.items()],
    )
    print_table(
        ["Table", "Planted", *(f"Found: {tool}" for tool in TOOLS), "Source named"],
        [
            [name, one["planted"], *(one["found", t] for t in TOOLS), f"{one['named']} of {one['in a source']}"]
            for name, one in counts.items()
        ],
    )


def faults_in_the_air(week: pd.DataFrame, last: pd.DataFrame) -> dict[str, pd.DataFrame]:
    here, some = week["station"] == "Tiantan", np.random.default_rng(0).random(len(week)) < 0.05
    return {
        "Tiantan's NO2 is empty": week.assign(NO2=week["NO2"].mask(here)),
        "Tiantan's CO is divided by 1,000": week.assign(CO=week["CO"].mask(here, week["CO"] / 1000)),
        "PM2.5 and PM10 are swapped": week.rename(columns={"PM2.5": "PM10", "PM10": "PM2.5"}),
        "NO2 is zero in 5% of the rows": week.assign(NO2=week["NO2"].mask(some, 0)),
        "Last week's rows again": last.assign(time=last["time"] + pd.Timedelta(weeks=1)),
    }


def cases(options: argparse.Namespace) -> None:
    def show(case: str, reference: pd.DataFrame, current: pd.DataFrame) -> None:
        report = audit(reference, current, engines=["segments"])
        print(case, *(f"    {one.text}" for one in report.deciding), sep="\n", flush=True)

    air, retail = STREAMS["beijing_air"], STREAMS["online_retail"]
    for start in map(pd.Timestamp, ("2016-03-07", "2016-05-09", "2016-11-14")):
        for case, current in faults_in_the_air(air.window(start), air.before(start, 1)).items():
            show(f"{start:%Y-%m-%d} {case}", air.before(start, 26), current)
    for start in map(pd.Timestamp, ("2011-05-09", "2011-07-11", "2011-10-10")):
        week = retail.window(start)
        prices = week["UnitPrice"].mask(week["Country"] == "Germany", week["UnitPrice"] * 100)
        show(f"{start:%Y-%m-%d} Germany's prices times 100", retail.before(start, 26), week.assign(UnitPrice=prices))
    small = backtest(data.stream(date(2026, 3, 1), 120, rows=26, breaks=False), every="1d", plant=PLANTED_WINDOWS)
    print("Windows of about 30 rows:", dict(Counter(one.verdict for one in small.windows if one.is_judged)), small)


def cost(options: argparse.Namespace) -> None:
    """The baseline is an audit of the last day against the day before, as two samples."""
    table = data.stream(date(2026, 3, 1), 365, rows=1_780)
    with cold_home() as home:
        table.to_parquet(year := home / "year.parquet")
        for name, (_, day) in zip("ab", list(table.groupby(table["placed"].dt.date))[-2:], strict=True):
            day.drop(columns="placed").to_parquet(home / f"{name}.parquet")
        one = measure(sys.executable, "-c", _ONE_AUDIT, home / "a.parquet", home / "b.parquet")
        whole = measure(*DSDIFF, "backtest", year, "--every", "1d")
    print(whole.output)
    print(f"{len(table) / 365:,.0f} rows a day: {whole.seconds:.0f} s and {whole.megabytes:.0f} MB", end=", ")
    print(f"{whole.seconds / one.seconds:.1f} and {whole.megabytes / one.megabytes:.1f} times those of one audit")


_ONE_AUDIT = "import sys, dsdiff_ops; dsdiff_ops.audit(*sys.argv[1:], engines=['segments'])"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["replays", "cases", "cost"])
    parser.add_argument("--tables", nargs="+", default=list(STREAMS))
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    globals()[arguments.part](arguments)
