"""Is the data sound? Great Expectations, with the user's suite or one learned from the reference."""

from __future__ import annotations

import json
import logging
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import InputError, describe, missing_extra
from dsdiff_ops.model import EXAMPLE_ROWS, Condition, Finding, Grid, Result, Source
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.products.content.registry import PROPERTIES
from dsdiff_ops.products.content.views import described

if TYPE_CHECKING:
    import pandas as pd

Expectation = dict[str, Any]  # as Great Expectations saves it: type, kwargs and perhaps severity
_NEEDS_ALL_ROWS = re.compile("row_count|_sum_to|unique_value|distinct_values_to_(contain|equal)|_(min|max)_to")
_NOT_ARGUMENTS = ("column", "batch_id", "result_format")


class Checks(Engine):
    name: ClassVar[str] = "checks"
    question: ClassVar[str] = "Is the data sound?"
    extra: ClassVar[tuple[str, str] | None] = ("checks", "great_expectations")
    wants: ClassVar[tuple[type[Product], ...]] = PROPERTIES

    suite: str | dict[str, Any] | None = None
    tolerance: float = Field(0.01, ge=0, lt=1)
    categories: int = Field(50, ge=1)
    sample_rows: int = Field(50_000, ge=100)
    max_columns: int = Field(100, ge=1)

    @property
    def guards_verdict(self) -> bool:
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
                    suite = json.load(file)
            expectations = [_current_spelling(saved) for saved in suite["expectations"]]
            _build_suite(expectations)
        except Exception as error:
            raise InputError(
                f"The suite {label} cannot be used ({describe(error)}). Give the JSON of a Great Expectations suite."
            ) from None
        return self.model_copy(update={"suite": {"expectations": expectations}})

    def explain(self, context: Context) -> Result:
        context = context if self.guards_verdict else described(context)
        current, notes, caveat = context.tables["current"], [], None
        if isinstance(self.suite, dict):
            frame, expectations = current.all_rows(), self.suite["expectations"]
            if frame is None:
                frame = current.stored_rows(current.held)
                expectations = [one for one in expectations if not _NEEDS_ALL_ROWS.search(one["type"])]
                left_out = len(self.suite["expectations"]) - len(expectations)
                caveat = f"Your suite ran on a random {len(frame):,} of the current rows."
                caveat += f" {left_out} of its expectations need all rows, and were not run." * bool(left_out)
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
            title="Your expectations" if self.guards_verdict else "Expectations learned from the reference",
            caption="A failure here sets the verdict."
            if self.guards_verdict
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
        return Result(findings=findings, metrics=metrics, evidence=[table], notes=notes, caveat=caveat)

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
        named = [arguments.get(key) for key in ("column", "column_A", "column_B")] + arguments.get("column_list", [])
        errors = [info for info in outcome["exception_info"].values() if isinstance(info, dict)]
        where = [] if self.guards_verdict else _breaking(arguments)
        unexpected, checked = result.get("unexpected_count"), result.get("element_count")
        return Finding(
            kind="suite" if self.guards_verdict else "expectation",
            columns=[name for name in named if name is not None],
            where=where,
            reference=context.tables["reference"].share(where) if where else None,
            current=context.tables["current"].share(where) if where else unexpected and unexpected / checked,
            rows={"reference": [], "current": result.get("partial_unexpected_index_list", [])},
            decides=self.guards_verdict and expectation.get("severity", "critical") == "critical",
            detail={
                "expectation": _label(outcome)[1],
                "arguments": {key: value for key, value in arguments.items() if key not in _NOT_ARGUMENTS},
                "observed": str(result["observed_value"])[:200] if "observed_value" in result else None,
                "error": errors[0]["exception_message"][:200] if errors else None,
            },
        )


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


def _build_suite(expectations: list[Expectation]) -> Any:
    import great_expectations as gx
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)  # its errors come back in the results
    built = [ExpectationConfiguration(**saved).to_domain_obj() for saved in expectations]
    return gx.ExpectationSuite(name="dsdiff", expectations=built)


def _validate(frame: pd.DataFrame, expectations: list[Expectation]) -> list[dict[str, Any]]:
    import great_expectations as gx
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
