"""What teams run today, on the same rows as our own benchmarks."""

import warnings

import numpy as np
import pandas as pd


def evidently(reference: pd.DataFrame, current: pd.DataFrame) -> tuple[bool, bool]:
    """Its drift preset's verdict on the dataset (half of the columns), and whether any column drifted."""
    from evidently import Report
    from evidently.metrics import DriftedColumnsCount

    with warnings.catch_warnings(action="ignore"):
        outcome = Report([DriftedColumnsCount()]).run(current, reference)
    share = outcome.dict()["metrics"][0]["value"]["share"]
    return share >= 0.5, share > 0


def column_metrics(window: pd.DataFrame) -> pd.Series:
    """The row count, and per column the share of gaps, with a number's mean or a category's count of values."""
    numbers = window.select_dtypes("number")
    parts = {"gaps": window.isna().mean(), "mean": numbers.mean(), "values": window.drop(columns=numbers).nunique()}
    return pd.concat({"rows": pd.Series({"": len(window)})} | parts).astype(float)


def z_score(past: list[pd.Series], now: pd.Series) -> bool:
    """Whether any metric lies over three standard deviations from its mean in the past windows."""
    table = pd.DataFrame(past)
    return bool((np.abs(now - table.mean()) > 3 * table.std() + 1e-9).any())
