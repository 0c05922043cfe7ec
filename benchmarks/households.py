"""Tables of groups and related tables for the gate, and ways to break them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.common import data_table

KEYS = {"households": {"key": "household_id"}, "purchases": {"references": {"household_id": "households"}}}
Tables = dict[str, pd.DataFrame]


def lines() -> pd.DataFrame:
    return data_table("groceries/groceries.parquet").rename(columns={"transaction_timestamp": "at"})


def households() -> pd.DataFrame:
    return data_table("groceries/households.parquet")


def _with_balance(table: pd.DataFrame, group: str) -> pd.DataFrame:
    table = table.sort_values("at", kind="stable", ignore_index=True).round({"paid": 2})
    return table.assign(balance=table.groupby(group)["paid"].cumsum().round(2))


def baskets() -> pd.DataFrame:
    """With the household's size and income, and its running total."""
    sums = {"at": ("at", "first"), "lines": ("quantity", "size"), "paid": ("sales_value", "sum")}
    table = lines().groupby(["household_id", "basket_id"], as_index=False).agg(**sums, saved=("retail_disc", "sum"))
    table = table.round({"saved": 2}).merge(households()[["household_id", "household_size", "income"]])
    return _with_balance(table, "household_id")


def invoices() -> pd.DataFrame:
    """Of the online shop's known customers, who stand in for households."""
    table = data_table("online_retail/online_retail.parquet").dropna(subset="CustomerID")
    table = table.assign(paid=table["Quantity"] * table["UnitPrice"]).rename(columns={"CustomerID": "household_id"})
    sums = {"at": ("InvoiceDate", "first"), "lines": ("paid", "size"), "paid": ("paid", "sum")}
    table = table.groupby(["household_id", "InvoiceNo"], as_index=False).agg(**sums, country=("Country", "first"))
    return _with_balance(table.rename(columns={"InvoiceNo": "basket_id"}), "household_id")


GROUPED: dict[str, Callable[[], pd.DataFrame]] = {"baskets": baskets, "lines": lines, "invoices": invoices}


def split_people(people: pd.Series, times: float, seed: int) -> list[np.ndarray]:
    """Real people, `times` as many fresh ones, and a holdout as large as the first."""
    mixed = np.random.default_rng(seed).permutation(people.unique())
    count = int(len(mixed) / (2 + max(times, 1)))
    return [mixed[:count], mixed[2 * count :][: round(times * count)], mixed[count : 2 * count]]


def rows_of(table: pd.DataFrame, people: np.ndarray) -> pd.DataFrame:
    return table[table["household_id"].isin(people)].reset_index(drop=True)


@dataclass(frozen=True)
class Break:
    kind: str
    make: Callable[..., pd.DataFrame | Tables]


def _to_one(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    taken = rows["basket_id"].isin(random.choice(own := rows["basket_id"].unique(), int(0.95 * len(own)), False))
    return rows.assign(household_id=rows["household_id"].mask(taken, rows["household_id"].iloc[0]))


def _scrambled(rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    column = "balance" if "balance" in rows else "sales_value"
    return rows.assign(**{column: random.permutation(rows[column])})


GROUP_BREAKS = {
    "a household for each basket": Break(
        "cardinality", lambda rows, _: rows.assign(household_id=pd.factorize(rows["basket_id"])[0] + 10**6)
    ),
    "95% of the baskets to one": Break("cardinality", _to_one),
    "balances scrambled": Break("sequence", _scrambled),
}


def _orphaned(tables: Tables, random: np.random.Generator) -> Tables:
    rows = tables["purchases"]
    return tables | {
        "purchases": rows.assign(household_id=rows["household_id"].mask(random.random(len(rows)) < 0.01, -1))
    }


def _with_households(change: Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]) -> Callable[..., Tables]:
    return lambda tables, random: tables | {"households": change(tables["households"], random)}


RELATED_BREAKS = {
    "1% orphans": Break("key", _orphaned),
    "repeated keys": Break("key", _with_households(lambda rows, _: pd.concat([rows, rows.head(3)]))),
    "children of other parents": Break(
        "dependence",
        _with_households(lambda rows, random: rows.assign(household_id=random.permutation(rows["household_id"]))),
    ),
}
