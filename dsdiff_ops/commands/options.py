"""The options that set a monitor's keys."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING, Any

from dsdiff_ops.errors import InputError

if TYPE_CHECKING:
    from dsdiff_ops.config import Monitor

_COLUMN_KEYS = ("target", "prediction", "time", "group", "column", "ignore")
_MONITOR_KEYS = (*_COLUMN_KEYS, "engines", "describe", "modality", "seed", "name")
REPEATED: dict[str, Any] = {"action": "append", "default": []}


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _column_or_false(text: str) -> str | bool:
    return False if text.lower() == "false" else text


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return key, value


def add_monitor_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", metavar="COLUMN", help="the label")
    parser.add_argument(
        "--prediction", metavar="COLUMN", help="a model's prediction of the label, or '{CLASS: COLUMN, ...}'"
    )
    parser.add_argument(
        "--time", type=_column_or_false, metavar="COLUMN", help="when each row happened; by default it is found"
    )
    parser.add_argument("--group", metavar="COLUMN", help="rows that belong together, such as a customer's")
    parser.add_argument("--ignore", type=names, metavar="A,B", help="columns to leave out")
    parser.add_argument("--engines", type=names, metavar="A,B", help="run only these; by default all that apply")
    parser.add_argument("--modality", help="table, image, audio, signal or text; folders of media need none")
    parser.add_argument("--column", help="the column that holds text or media")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--name", metavar="MONITOR", help="the monitor, which has a history and an MLflow experiment")
    parser.add_argument("--config", metavar="FILE", help="a monitor file; other options override it")
    repeated: dict[str, Any] = REPEATED | {"type": pair}
    parser.add_argument("--kind", metavar="COLUMN=KIND", help="number, category, id, time, text or skip", **repeated)
    parser.add_argument("--set", metavar="STEP.KEY=VALUE", help="a setting of an engine or product", **repeated)
    parser.add_argument(
        "--read", metavar="OPTION=VALUE", help="such as sheet=Orders or current.table=orders", **repeated
    )
    parser.add_argument("--redact", type=names, metavar="A,B", help="columns whose values stay out of the report")
    parser.add_argument("--show", type=names, metavar="A,B", help="columns to show although they look personal")
    parser.add_argument("--redact-rows", action=argparse.BooleanOptionalAction, help="show no example rows")
    parser.add_argument("--redact-below", type=int, metavar="N", help="withhold categories and rules with fewer rows")


def add_series_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-time", dest="time", action="store_false", default=None, help="compare two plain samples")
    parser.add_argument("--by", type=names, metavar="A,B", help="columns whose values are sources; by default found")
    repeated: dict[str, Any] = REPEATED | {"type": pair}
    parser.add_argument(
        "--watch", metavar="NAME=RULE", help="a segment, such as 'big={amount: {above: 500}}'", **repeated
    )
    parser.add_argument("--limit", metavar="COLUMN=BOUNDS", help="such as 'price={min: 0, missing: 0.01}'", **repeated)
    parser.add_argument("--positive", metavar="CLASS", help="the class of a single chance; by default it is found")
    parser.add_argument("--metrics", metavar="A,B", help="names, or such as '{roc_auc: {min: 0.8}}'")
    parser.add_argument("--labels", metavar="MAPPING", help="such as '{source: labels.csv, key: id, delay: 7d}'")
    parser.add_argument("--model", metavar="URI", help="an MLflow model that makes the predictions; its code is run")


def monitor_from(options: argparse.Namespace) -> Monitor:
    from dsdiff_ops.config import load_monitor, make_monitor

    overrides = _overrides(options)
    return load_monitor(options.config, overrides) if options.config else make_monitor(overrides, "The options")


def as_yaml(option: str, key: str, value: str) -> Any:
    import yaml

    from dsdiff_ops.sources.documents import load_yaml

    try:
        return load_yaml(value, f"{option} {key}: the value")
    except InputError:
        raise
    except (ValueError, yaml.YAMLError):
        raise InputError(f"{option} {key}: the value is not valid YAML. Write it as in a monitor file.") from None


def _overrides(options: argparse.Namespace) -> dict[str, Any]:
    overrides = {key: value for key in _MONITOR_KEYS if (value := getattr(options, key, None)) is not None}
    overrides["kinds"], overrides["settings"] = dict(options.kind), {}
    for path, value in options.set:
        step, _, key = path.partition(".")
        overrides["settings"].setdefault(step, {})[key] = as_yaml("--set", path, value)
    redact = {
        "columns": options.redact,
        "rows": options.redact_rows,
        "min_rows": options.redact_below,
        "show": options.show,
    }
    if redact := {key: value for key, value in redact.items() if value is not None}:
        overrides["redact"] = redact
    if options.is_gate:
        rules = {"preset": options.preset, "limits": dict(options.limit), "warn": options.warn}
        rules |= {"sensitive": options.sensitive, "intended": options.intended}
        if options.table:
            overrides["tables"] = {key: as_yaml("--table", key, one) or {} for key, one in options.table}
        overrides["gate"] = {key: value for key, value in rules.items() if value}
    else:
        overrides["watch"] = {key: as_yaml("--watch", key, value) for key, value in options.watch}
        overrides["limits"] = {key: as_yaml("--limit", key, value) for key, value in options.limit}
        overrides |= {} if options.by is None else {"by": options.by}
        overrides |= _of_the_model(options)
    if (options.prediction or "").startswith("{"):
        overrides["prediction"] = as_yaml("--prediction", "{...}", options.prediction)
    return overrides


def _of_the_model(options: argparse.Namespace) -> dict[str, Any]:
    """A path among the options starts where the command is run, and not at the monitor file."""
    given = {"positive": options.positive, "model": options.model}
    if options.model and os.path.exists(options.model):
        given["model"] = os.path.abspath(options.model)
    if text := options.metrics:
        given["metrics"] = as_yaml("--metrics", "{...}", text) if text.startswith(("{", "[")) else names(text)
    if options.labels:
        given["labels"] = labels = as_yaml("--labels", "{...}", options.labels)
        if isinstance(labels, dict) and isinstance(source := labels.get("source"), str) and "://" not in source:
            labels["source"] = os.path.abspath(os.path.expanduser(source))
    return {key: value for key, value in given.items() if value is not None}
