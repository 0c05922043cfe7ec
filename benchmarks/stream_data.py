"""Five real dated tables, and what pandas alone calls a real incident in one of their windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.common import data_table


@dataclass(frozen=True)
class Stream:
    name: str
    file: str
    time: str
    days: int  # of a window
    since: str
    until: str
    source: str | None = None  # for the evidence alone: the monitor is not told
    is_held_out: bool = False  # no constant was chosen on it

    @cached_property
    def table(self) -> pd.DataFrame:
        table = data_table(self.file)
        if self.time not in table:  # Elec2's own dates are scaled, and step backwards
            times = pd.date_range("1996-05-07", periods=len(table), freq="30min")
            return table.drop(columns="date").assign(**{self.time: times})
        return table.assign(**{self.time: pd.to_datetime(table[self.time])})

    def window(self, start: pd.Timestamp, count: int = 1) -> pd.DataFrame:
        times = self.table[self.time]
        return self.table[(times >= start) & (times < start + pd.Timedelta(days=self.days * count))]

    def before(self, start: pd.Timestamp, count: int) -> pd.DataFrame:
        return self.window(start - pd.Timedelta(days=self.days * count), count)

    def evidence(self, start: pd.Timestamp) -> list[str]:
        """Under half of the usual rows; or a column that lost a tenth of its cells, or a seventh of a source's."""
        now, past = self.window(start), [self.window(start - pd.Timedelta(weeks=weeks)) for weeks in range(1, 9)]
        usual = np.median([len(one) for one in past])
        found = [f"{len(now):,} rows against {usual:,.0f}"] * bool(len(now) < usual / 2)
        if now.empty:
            return found
        rise = now.isna().mean() - pd.DataFrame([one.isna().mean() for one in past]).median()
        found += [f"{column} lost {share:.0%}" for column, share in rise[rise >= 0.1].items()]
        if self.source:
            gaps = [one.isna().groupby(one[self.source]).mean() for one in (now, *past)]
            steady = now[self.source].value_counts(normalize=True).loc[lambda shares: shares >= 0.04].index
            rise = (gaps[0] - pd.concat(gaps[1:]).groupby(level=0).median()).loc[steady]
            found += [
                f"{one}'s {own.idxmax()} lost {own.max():.0%}" for one, own in rise.iterrows() if own.max() >= 1 / 7
            ]
        return found


STREAMS = {
    one.name: one
    for one in (
        Stream(
            "online_retail",
            "online_retail/online_retail.parquet",
            "InvoiceDate",
            7,
            "2011-02-07",
            "2011-12-04",
            "Country",
        ),
        Stream(
            "groceries",
            "groceries/groceries.parquet",
            "transaction_timestamp",
            1,
            "2017-03-01",
            "2017-06-29",
            "store_id",
        ),
        Stream("beijing_air", "beijing_air/beijing_air.parquet", "time", 7, "2016-01-04", "2017-02-26", "station"),
        Stream("bike_sharing", "bike_sharing/hour.csv", "dteday", 7, "2011-07-04", "2012-12-30", is_held_out=True),
        Stream("elec2", "elec2/electricity.csv.gz", "time", 7, "1997-07-07", "1998-11-29", is_held_out=True),
    )
}
