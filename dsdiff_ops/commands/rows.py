"""`dsdiff rows`: every row behind a finding."""

from __future__ import annotations

import argparse
import sys
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from dsdiff_ops.commands import RAN
from dsdiff_ops.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.model import Finding
    from dsdiff_ops.runner import Run


def register(commands: Any) -> None:
    rows = commands.add_parser("rows", help="export every row that matches a finding, or print its SQL filter")
    rows.set_defaults(run=_rows)
    rows.add_argument("monitor", help="a monitor's name, or a run folder")
    rows.add_argument("finding", help="its id, or its number in the report")
    rows.add_argument("--run", dest="which", metavar="RUN", help="by its date or id; by default the latest that has it")
    rows.add_argument("--side", choices=["current", "reference"], default="current")
    rows.add_argument("--out", metavar="FILE", help="a .csv or .parquet file; by default CSV on stdout")
    rows.add_argument("--sql", action="store_true", help="print a WHERE clause instead")
    rows.add_argument("--dialect", help="of the SQL, such as postgres or spark; by default the source's own, or duckdb")


def _find(options: argparse.Namespace) -> tuple[Run, Finding]:
    from dsdiff_ops.monitor.incidents import incident_named
    from dsdiff_ops.monitor.journal import Journal
    from dsdiff_ops.runner import Run
    from dsdiff_ops.store.home import default_home

    ids = [options.finding]
    if "/" in options.monitor and Run(options.monitor).folder.has("run.json"):
        run = Run(options.monitor)
    else:
        journal = Journal.existing(default_home(), options.monitor)
        incident = incident_named(options.finding, journal.incidents)
        ids += incident.ids if incident else ()
        entry = incident.seen[-1][0] if incident and not options.which else journal.entry_named(options.which)
        run = Run.within(default_home(), journal.folder_of(entry))
    if not run.folder.has("outcome.json"):
        raise InputError(f"The run {run.identity} was pruned, or did not finish. Name another with --run.")
    findings, observations = run.report().findings, run.entry().sightings
    for place, finding in enumerate(findings):
        if options.finding == str(place + 1) or finding.id in ids:
            # The report's rule may be redacted; the history's is not.
            whole = observations[place].finding if place < len(observations) else _unmasked(run, finding)
            earlier = whole.payload.earlier_run()
            return Run.within(run.home, earlier) if earlier else run, finding.but(
                where=whole.where, payload=whole.payload
            )
    choice = f"Give an id, or a number from 1 to {len(findings)}." if findings else "It found nothing."
    raise InputError(f"The run {run.identity} has no finding {options.finding!r}. {choice}")


def _unmasked(run: Run, finding: Finding) -> Finding:
    """A gate has no history of its findings, but its steps' records are whole."""
    record = run.step(finding.engine, run.plan()) if finding.engine and finding.decides else None
    figures = attrgetter("table", "kind", "columns", "reference", "current")
    return next(
        (one for one in (record.result.findings if record else ()) if figures(one) == figures(finding)), finding
    )


def _rows(options: argparse.Namespace) -> int:
    from dsdiff_ops.data.filters import sql_filter
    from dsdiff_ops.data.phrases import holding
    from dsdiff_ops.data.snapshots import manifest_of
    from dsdiff_ops.model import WITHHELD
    from dsdiff_ops.products.content.views import described

    run, finding = _find(options)
    context = run.context(run.plan()).of_table(finding.table)
    where = [] if any(WITHHELD in str(test.value) for test in finding.where) else finding.where
    is_stored = all(test.column in context.schema.columns for test in where)
    if options.sql:
        if not where or not is_stored:
            raise InputError("This finding has no rule on the table's own columns. Leave out --sql to export its rows.")
        print(sql_filter(where, context.schema, context.tables[options.side], options.dialect))
        if not manifest_of(context.home, context.tables[options.side].digest)["reading"]["typed"]:
            print(
                "The source is a text file. Load its numbers as numbers, without units or decimal commas.",
                file=sys.stderr,
            )
        return RAN
    table = (context if is_stored else described(context)).tables[options.side]
    rows, which = table.all_rows(where) if where and is_stored else None, "match its rule"
    if (phrase := finding.payload.defining_phrase()) and phrase.raw != WITHHELD:
        rows = table.stored_rows(table.held) if (rows := table.all_rows()) is None else rows
        rows, which = rows[holding(rows[phrase.column], phrase.raw)], "hold its phrase"
    elif not where and finding.members.get(options.side):
        rows, which = table.stored_rows(finding.members[options.side]), "are behind it"
        if searched := finding.detail.get("searched"):
            which += f", among the {searched:,} that its check looked at"
    elif not where:
        rows = table.stored_rows(finding.rows[options.side])
        which = "are its examples; it has no rule that would give all of them"
    elif rows is None:
        rows = table.stored_rows(table.positions(where))
        which += " in the stored sample; --sql prints a filter for all of them" * (table.is_sampled and is_stored)
    write_rows(table.as_arrived(rows, finding.columns), options.out)
    print(f"{len(rows):,} {options.side} rows {which}.", file=sys.stderr)
    return RAN


def write_rows(rows: pd.DataFrame, out: str | None) -> None:
    rows = rows.rename_axis("dsdiff_row").reset_index(allow_duplicates=True)
    if out and out.lower().endswith(".parquet"):
        rows.to_parquet(out, index=False)
    elif out and not out.lower().endswith(".csv"):
        raise InputError(f"--out {out} is of an unknown type. Name it .csv or .parquet.")
    else:
        rows.astype(object).map(_inert).rename(columns=_inert).to_csv(out or sys.stdout, index=False)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
