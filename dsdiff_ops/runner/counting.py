"""The counts on all rows of a large source. Only `prepare` and `finish` make them, so no step needs its login."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.model import DynamicReference, Finding, Series, Side
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.policy import Outcome
from dsdiff_ops.products.base import Context
from dsdiff_ops.runner.reading import Locate
from dsdiff_ops.runner.run import Plan, Run

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window
    from dsdiff_ops.sources.backends.base import Backend

Reopen = Callable[[Side, Series | None], "Backend | None"]
_BEYOND_SAMPLING = 6  # standard errors


def reopening(monitor: Monitor, locate: Locate) -> Reopen:
    def reopen(side: Side, series: Series | None) -> Backend | None:
        from dsdiff_ops.sources.backends.live import connect

        if monitor.source:
            if side != "current" or series is None or series.time is None:
                return None
            source, login = locate(side, monitor.source)
            stretch = Stretch(series.time, series.period.start, series.period.end)
            return connect(source.only(stretch), login, "The source", monitor.ignore)
        own = getattr(monitor, side)
        if isinstance(own, DynamicReference) and (own := own.start) is None:
            return None
        return connect(*locate(side, own), f"The {side} source", monitor.ignore)

    return reopen


@contextmanager
def _all_rows(context: Context, table: Window, reopen: Reopen | None) -> Iterator[Backend | None]:
    """None for a reference of earlier samples. RowsChangedError comes of a table that has been written to since."""
    from dsdiff_ops.data.copies import copy_of

    if (backend := copy_of(context.home, table.dataset) or (reopen and reopen(table.side, context.series))) is None:
        yield None
        return
    with closing(backend):
        backend.expect(table.digest)
        yield backend


def count_distinct_rows(run: Run, plan: Plan, reopen: Reopen) -> None:
    """A sample parts most copies from their originals, so a double load is looked for in all rows."""
    from dsdiff_ops.sources.backends.base import RowsChangedError

    context = run.context(plan)
    wanted = [
        names for step in context.steps.values() if isinstance(step, Engine) for names in step.repeat_keys(plan.columns)
    ]
    for table in context.tables.values():
        identities = wanted if table.is_sampled else []
        if unknown := [names for names in identities if not _is_counted(context, table, names)]:
            with suppress(RowsChangedError), _all_rows(context, table, reopen) as backend:
                for names in unknown:
                    table.distinct_rows(names, backend)


def _is_counted(context: Context, table: Window, names: list[str]) -> bool:
    """A database has counted the likely sets of columns while it was sampled."""
    from dsdiff_ops.data.profile import DistinctRows
    from dsdiff_ops.data.sampling import stored_profile
    from dsdiff_ops.data.snapshots import read_snapshot

    if table.distinct_rows(names) is None and (counted := stored_profile(context.home, table.dataset)):
        known = DistinctRows(counted, table.rows, lambda: read_snapshot(context.home, table.dataset))
        with suppress(LookupError):
            table.distinct_rows(names, cast("Backend", known))
    return table.distinct_rows(names) is not None


def counted_on_all_rows(
    context: Context, outcomes: Mapping[str, Outcome], reopen: Reopen | None
) -> tuple[dict[str, Outcome], list[str]]:
    """The outcomes with exact shares in place of estimates, and a note on each sampled side."""
    findings, notes = {name: list(outcome.result.findings) for name, outcome in outcomes.items()}, []
    for side, table in context.tables.items():
        if not table.is_sampled:
            continue
        estimated = {
            (name, place): finding
            for name, some in findings.items()
            for place, finding in enumerate(some)
            if _is_estimate(finding, table)
        }
        try:
            shares, why = _exact_shares(context, table, list(estimated.values()), reopen)
        except DsdiffError as error:  # the findings stand without the counts
            shares, why = [None] * len(estimated), f"counting failed. {describe(error).rstrip('.')}"
        for ((name, place), finding), share in zip(estimated.items(), shares, strict=True):
            findings[name][place] = finding if share is None else finding.model_copy(update={side: share})
        note = f"The engines drew on a random {table.dataset.sampled:,} of the {table.rows:,} {side} rows."
        if left := shares.count(None):
            notes.append(f"{note} The shares of {left} of the findings are estimates from those, as {why}.")
        else:
            notes.append(
                f"{note} The shares of the findings' rules are counted on all rows; medians and outcomes are not."
                if shares
                else note
            )
    return {
        name: replace(outcome, result=outcome.result.but(findings=findings[name])) for name, outcome in outcomes.items()
    }, notes


def _is_estimate(finding: Finding, table: Window) -> bool:
    """Other shares are those of a neighbourhood, or were counted on all rows already."""
    share = getattr(finding, table.side)
    is_rule = finding.where and share is not None and all(table.has(test.column) for test in finding.where)
    return bool(is_rule and math.isclose(share, table.share(finding.where)))


def _exact_shares(
    context: Context, table: Window, findings: list[Finding], reopen: Reopen | None
) -> tuple[list[float | None], str]:
    from dsdiff_ops.data.profile import in_own_terms
    from dsdiff_ops.sources.backends.base import RowsChangedError

    shares: list[float | None] = [None] * len(findings)
    if not findings:
        return shares, ""
    counts = None
    with suppress(RowsChangedError), _all_rows(context, table, reopen) as backend:
        if backend is not None:
            rules = (in_own_terms(finding.where, context.schema, table.side, backend) for finding in findings)
            countable = {place: rule for place, rule in enumerate(rules) if rule}
            counts = backend.counts(list(countable.values())) if countable else []
    if counts is None:
        return shares, "the other rows were not kept, or have changed since"
    for place, count in zip(countable, counts, strict=True):
        share, estimate = count / table.rows, getattr(findings[place], table.side)
        error = math.sqrt(max(share * (1 - share), 1 / len(table.held)) / len(table.held))
        # A source can compare values in its own way, such as without regard to letter case.
        shares[place] = share if abs(share - estimate) <= _BEYOND_SAMPLING * error else None
    return shares, "the source does not hold their columns as plain values"
