"""The `rewrite` function."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.api import SourceLike
from dsdiff_ops.config import Monitor, load_monitor, make_monitor, merged
from dsdiff_ops.data.snapshots import read_snapshot
from dsdiff_ops.engines.attributes import Attributes
from dsdiff_ops.errors import DsdiffError, InputError, without_secrets
from dsdiff_ops.model import WITHHELD, Finding, Source
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.text.embeddings import TextEmbeddings
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.reading import texts_of
from dsdiff_ops.products.text.study import TextSample
from dsdiff_ops.rewriting.instruction import instruction_for
from dsdiff_ops.rewriting.measuring import accuracies, words_kept
from dsdiff_ops.rewriting.outcome import Rewriting
from dsdiff_ops.rewriting.output import check_output, write_output
from dsdiff_ops.rewriting.versions import new_versions
from dsdiff_ops.runner import Run, prepare, run_step, run_uri_for
from dsdiff_ops.runner.reading import Role, own_source
from dsdiff_ops.sources.types import TEXT

log = logging.getLogger(__name__)


def rewrite(
    reference: SourceLike,
    current: SourceLike,
    out: str | os.PathLike[str],
    *,
    column: str | None = None,
    model: str | None = None,
    url: str | None = None,
    instruction: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    read: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Rewriting:
    """Rewrite the current texts to read like the reference, into the new file `out`, and measure again.

    `model` and `url` are short for the settings `judge.model` and `judge.url`. `instruction` replaces the one that is
    made from the findings. The other arguments are those of `audit`; see docs/text.md.

    Raises
    ------
    InputError
        For bad input, and where there is nothing to rewrite.
    DsdiffError
        If the model cannot be reached. What it has already rewritten is cached.
    """
    steps = {step: dict(values) for step, values in (settings or {}).items()}
    # Embeddings would only add topics, which no rewording changes.
    steps = merged(steps, {"judge": _given(model=model, url=url), TextEmbeddings.name: {"model": None}})
    fields = _given(modality="text", column=column, seed=seed, settings=steps)
    monitor = make_monitor(fields) if config is None else load_monitor(Path(config), fields)
    # The file that is written keeps every column, so none may be dropped.
    kept = {"ignore": [], "kinds": monitor.kinds | dict.fromkeys(monitor.ignore, "skip")}
    monitor = monitor.model_copy(update={"engines": [Attributes.name], "gate": None, "holdout": None} | kept)
    if not monitor.settings["judge"].get("model"):
        raise InputError("Rewriting needs a language model. Set `model` to one on Hugging Face, or `model` and `url`.")
    out = os.fspath(out)
    run = _prepared(monitor, _given(reference=reference, current=current), dict(read or {}), out)
    try:
        findings = _findings(run, monitor)
        if (instruction := instruction or instruction_for(findings)) is None:
            raise InputError(
                "The texts do not differ in anything that rewording could undo, so no file was written. To rewrite "
                "them anyway, give an `instruction`."
            )
        plan = run.plan()
        is_secret = plan.columns.column in plan.redact.columns  # it quotes the texts
        shown = WITHHELD if is_secret else instruction
        log.info("The instruction:\n%s", shown)
        return _rewritten(run.context(plan), instruction, out).but(instruction=shown)
    finally:
        run.release_tables()


def _given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _prepared(monitor: Monitor, given: dict[str, Any], read: dict[str, Any], out: str) -> Run:
    def locate(role: Role, configured: Source | None) -> tuple[Source | pd.DataFrame, dict[str, Any]]:
        if isinstance(one := given.get(role), pd.DataFrame):
            return one, {}
        if one is None:
            fields = own_source(monitor, role, configured).model_dump()
        elif isinstance(one, str | os.PathLike):
            fields = (configured.model_dump(exclude={"connection"}) if configured else {}) | {"uri": os.fspath(one)}
        else:
            raise InputError(f"The {role} source is a {type(one).__name__}. Pass a pandas DataFrame, a path or a URI.")
        source = make_monitor({"current": fields | read}, "The read options").current
        assert source is not None
        check_output(out, [source.uri])
        return source, {}

    check_output(out, [])
    if "reference" in given and not isinstance(monitor.reference, Source):
        monitor = monitor.but(reference=None)
    return Run(prepare(monitor, run_uri_for(f"{monitor.name}-rewrite"), locate, read.get("date_format")))


def _findings(run: Run, monitor: Monitor) -> list[Finding]:
    for name in (name for name in monitor.steps() if name != TextEmbeddings.name):
        record = run_step(run.folder.uri, name)
        log.info("%-16s %s", name, record.state.reason or f"{record.state.seconds:.1f} s")
        if record.state.status == "failed" or (name == Attributes.name and record.state.status != "ok"):
            raise (DsdiffError if record.retryable else InputError)(f"Nothing was rewritten: {record.state.reason}")
    return record.result.findings


def _rewritten(context: Context, instruction: str, out: str) -> Rewriting:
    judge, engine, column = Judge.of(context), context.steps[Attributes.name], context.schema.column
    assert isinstance(engine, Attributes) and column is not None
    study, table = TextSample.of(context, column, engine.sample_rows), context.tables["current"]
    if (classifier := study.classifier(context.seed)) is None:
        raise InputError("There are too few different texts to measure a rewriting. Give each side 20 or more.")
    old = texts_of(context, "current", column, np.arange(table.rows), None)
    # In the order in which samples are drawn, so that a small budget goes to the texts that are measured.
    present = [text for row in np.random.default_rng(context.seed).permutation(table.rows) if (text := old[row])]
    fitting = [text for text in present if len(text) <= judge.max_characters]
    paid = list(dict.fromkeys(fitting))[: judge.budget]
    versions = new_versions(judge, context.home, paid, instruction)
    new = {row: versions[text] for row, text in enumerate(old) if text in versions}
    measured = accuracies(context, study, classifier, new)
    frame = read_snapshot(context.home, table.dataset)
    texts = [new.get(row, text) for row, text in enumerate(old)]
    frame[context.schema.columns[column].names["current"]] = pd.Series(texts, dtype=TEXT)
    write_output(out, frame)
    asked = sum(map(set(paid).__contains__, fitting))
    counts = {
        "texts": len(present),
        "rewritten": len(new),
        "unreadable": asked - len(new),
        "over_budget": len(fitting) - asked,
        "too_long": len(present) - len(fitting),
    }
    named = {"out": without_secrets(out), "model": judge.model, "instruction": instruction}
    return Rewriting.model_validate(named | counts | measured | {"words_kept": words_kept(versions)})
