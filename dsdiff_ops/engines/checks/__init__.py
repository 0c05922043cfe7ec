"""Is the data sound? Great Expectations, with the user's suite or one learned from the reference."""

from __future__ import annotations

import logging
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from dsdiff_ops.engines.base import Engine, Role
from dsdiff_ops.engines.checks.payloads import Learned, Suite
from dsdiff_ops.errors import DsdiffError, InputError, describe, listed, missing_extra
from dsdiff_ops.model import EXAMPLE_ROWS, Condition, Finding, Grid, Result, Source, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.registry import PROPERTIES
from dsdiff_ops.products.content.views import described
from dsdiff_ops.sources.documents import MAX_SUITE_CHARACTERS, load_json

if TYPE_CHECKING:
    import pandas as pd

Expectation = dict[str, Any]  # as Great Expectations saves it: type, kwargs and perhaps severity
_NOT_ARGUMENTS = ("column", "batch_id", "result_format")


class Checks(Engine):
    name = "checks"
    marks_values = True
    question = "Is the data sound?"
    extra = ("checks", "great_expectations")
    wants = PROPERTIES

    suite: str | dict[str, Any] | None = None
    tolerance: float = Field(0.01, ge=0, lt=1)
    categories: int = Field(50, ge=1)
    sample_rows: int = Field(50_000, ge=100)
    max_columns: int = Field(100, ge=1)

    @property
    def role(self) -> Role:  # type: ignore[override]
        return "describes" if self.suite is None else "guards"

    @property
    def needs_all_rows(self) -> bool:
        return self.suite is not None

    def with_files_read(self, folder: Path) -> Self:
        if self.suite is None:
            return self
        if not find_spec("great_expectations"):
            raise InputError(missing_extra("A suite of expectations", "checks"))
        import fsspec

        label = self.suite if isinstance(self.suite, str) else "in the settings"
        try:
            suite = self.suite
            if isinstance(suite, str):
                with fsspec.open(Source(uri=suite).within(folder).uri, "rt", encoding="utf-8-sig") as file:
                    text = file.read(MAX_SUITE_CHARACTERS + 1)
                if len(text) > MAX_SUITE_CHARACTERS:
                    raise InputError(f"it is longer than the limit of {MAX_SUITE_CHARACTERS:,} characters")
                suite = load_json(text, "It")
            expectations = [_current_spelling(saved) for saved in suite["expectations"]]
            _build_suite(expectations)
        except Exception as error:
            raise InputError(
                f"The suite {label} cannot be used ({describe(error)}). Give the JSON of a Great Expectations suite."
            ) from None
        return self.model_copy(update={"suite": {"expectations": expectations}})

    def explain(self, context: Context) -> Result:
        context = context if self.suite else described(context)
        current, notes = context.tables["current"], []
        if isinstance(self.suite, dict):
            frame, expectations = current.all_rows(), self.suite["expectations"]
            if frame is None:
                raise DsdiffError("Only a sample of the rows was kept, and a suite needs all. Run `prepare` again.")
            unread = {name for name, column in context.schema.columns.items() if not column.names}
            checked = {name for one in expectations for name in _columns(one["kwargs"])}
            if named := sorted(checked & unread):
                raise InputError(
                    f"The suite checks {listed(named)}, which `ignore` keeps from being read. Use the kind skip."
                )
            frame = current.as_arrived(frame, checked)
        else:
            names = context.schema.compared[: self.max_columns]
            reference, frame = context.samples(names, self.sample_rows)
            expectations = [
                learned
                for name in names
                for learned in self._learn(reference[name], len(frame))
                # An absent example is one gap, and not one in each of its properties.
                if not (context.schema.columns[name].property_of and learned["type"].endswith("not_be_null"))
            ]
            notes = context.sampling_notes(self.sample_rows)
            if len(context.schema.compared) > len(names):
                notes.append(f"Checks were learned for the first {len(names)} columns by name; see `max_columns`.")
        outcomes = sorted(_validate(frame, expectations), key=lambda outcome: (outcome["success"], _label(outcome)))
        findings = [self._finding(context, outcome) for outcome in outcomes if not outcome["success"]]
        findings.sort(key=lambda finding: -(finding.current or 1))
        table = Grid(
            title="Your expectations" if self.suite else "Expectations learned from the reference",
            caption="A failure here sets the verdict."
            if self.suite
            else "The ranges, values and completeness of the reference. They describe, and never set the verdict.",
            columns=["column", "expectation", "outcome", "unexpected rows"],
            rows=[
                [
                    *_label(outcome),
                    "met" if outcome["success"] else "not met",
                    outcome["result"].get("unexpected_count"),
                ]
                for outcome in outcomes
            ],
        )
        metrics = {"expectations": len(outcomes), "failed": len(findings)}
        return Result(findings=findings, metrics=metrics, evidence=[table], notes=notes)

    def _learn(self, values: pd.Series, current_rows: int) -> list[Expectation]:
        # A small sample has not seen the whole range, and on a small current side one row is a large share.
        slack = max(self.tolerance, 10 / max(values.count(), 1), 3 / current_rows)
        learned: dict[str, dict[str, Any]] = {}
        if values.notna().all():
            learned["expect_column_values_to_not_be_null"] = {}
        if values.dtype == float and len(finite := values[np.isfinite(values)]):
            learned["expect_column_values_to_be_between"] = {"min_value": finite.min(), "max_value": finite.max()}
        elif values.dtype != float and 0 < values.nunique() <= self.categories:
            learned["expect_column_values_to_be_in_set"] = {"value_set": sorted(values.dropna().unique())}
        common = {"column": values.name, "mostly": round(max(0.0, 1 - slack), 4)}
        return [{"type": kind, "kwargs": common | arguments} for kind, arguments in learned.items()]

    def _finding(self, context: Context, outcome: dict[str, Any]) -> Finding:
        expectation, result = outcome["expectation_config"], outcome["result"]
        arguments = expectation["kwargs"]
        columns = _columns(arguments)
        errors = [info for info in outcome["exception_info"].values() if isinstance(info, dict)]
        where, column = [] if self.suite else _breaking(arguments), next(iter(columns), "")
        unexpected, checked = result.get("unexpected_count"), result.get("element_count")
        for end in {"min_value", "max_value"} & {*arguments} if not self.suite else ():  # as the source has them
            (own,) = context.grounded([Condition(column=column, op="in", value=[arguments[end]])])
            arguments = arguments | {end: own.value[0]}
        # A learned range is two cells of the reference, and a message or an observation can be any cell of any column.
        given = {
            key: Value.each(column, one)
            if isinstance(one, list)
            else Value.of(column, one, "figure" if self.suite else "cell")
            for key, one in arguments.items()
            if key not in _NOT_ARGUMENTS
        }
        observed, error = str(result.get("observed_value", "")), errors[0]["exception_message"] if errors else ""
        quoted = {
            key: Value.of(column if len(columns) == 1 else "", text[:200], "cell") if text else None
            for key, text in (("observed", observed), ("error", error))
        }
        payload = (Suite if self.suite else Learned)(expectation=_label(outcome)[1], arguments=given, **quoted)
        rows = {"reference": [], "current": result.get("partial_unexpected_index_list", [])}
        counted = context.counted(where) if where else {"current": unexpected and unexpected / checked, "rows": rows}
        return Finding(
            payload=payload, columns=columns, decides=expectation.get("severity", "critical") == "critical", **counted
        )


def _columns(arguments: dict[str, Any]) -> list[str]:
    named = [arguments.get(key) for key in ("column", "column_A", "column_B")] + arguments.get("column_list", [])
    return [name for name in named if name is not None]


def _breaking(arguments: dict[str, Any]) -> list[Condition]:
    """The rows that break a learned expectation. A range breaks at either end, which no one rule can say."""
    if "value_set" in arguments:
        return [Condition(column=arguments["column"], op="not in", value=arguments["value_set"])]
    return [] if "min_value" in arguments else [Condition(column=arguments["column"], op="missing")]


def _label(outcome: dict[str, Any]) -> tuple[str, str]:
    expectation = outcome["expectation_config"]
    words = expectation["type"].removeprefix("expect_").removeprefix("column_").replace("_", " ")
    return expectation["kwargs"].get("column", ""), words


def _current_spelling(saved: Expectation) -> Expectation:
    """Suites saved before version 1 say `expectation_type`."""
    kind = saved.get("type") or saved["expectation_type"]
    return {"type": kind, "kwargs": saved.get("kwargs", {}), "severity": saved.get("severity", "critical")}


def _great_expectations() -> Any:
    """Its import alone writes a hundred lines to a task's log, and its errors come back in the results."""
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    return import_module("great_expectations")


def _build_suite(expectations: list[Expectation]) -> Any:
    gx = _great_expectations()
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    built = [ExpectationConfiguration(**saved).to_domain_obj() for saved in expectations]
    return gx.ExpectationSuite(name="dsdiff", expectations=built)


def _validate(frame: pd.DataFrame, expectations: list[Expectation]) -> list[dict[str, Any]]:
    gx = _great_expectations()
    from great_expectations.data_context.types.base import ProgressBarsConfig

    if not expectations:
        return []
    project = gx.get_context(mode="ephemeral")
    project.variables.progress_bars = ProgressBarsConfig(globally=False)
    batch = project.data_sources.add_pandas("current").read_dataframe(frame.apply(_as_pandas_reads_it))
    detail = {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLE_ROWS}
    return list(batch.validate(_build_suite(expectations), result_format=detail).to_json_dict()["results"])


def _as_pandas_reads_it(values: pd.Series) -> pd.Series:
    """Suites are written against NumPy's types, and expectations trip over pd.NA."""
    if isinstance(values.dtype, np.dtype) or values.dtype.kind == "M":
        return values
    if values.dtype.kind in "ib" and values.notna().all():
        return values.astype(values.dtype.numpy_dtype)
    return values.astype(float) if values.dtype.kind == "i" else values.astype(object).where(values.notna(), None)
