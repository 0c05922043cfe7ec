"""The JSON Schema of monitor files: the model's own, with its short forms and the settings of each step."""

from typing import Any

from pydantic import create_model

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.registry import step_classes
from dsdiff_ops.model import Settings

_SHORT_FORMS: dict[str, list[dict[str, Any]]] = {
    "Source": [{"type": "string"}],
    "GateRules": [{"type": "boolean"}, {"enum": ["strict", "default", "lenient"]}],
    "Redact": [{"type": ["boolean", "string"]}, {"type": "array", "items": {"type": "string"}}],
    "MetricLimit": [{"type": "null"}],
    "Table": [{"type": "null"}],
    "Approval": [{"type": "boolean"}],
}
_ONE_OR_SEVERAL = ("key", "ignore", "sensitive", "intended")


def monitor_schema() -> dict[str, Any]:
    steps: dict[str, Any] = {name: (step, None) for name, step in step_classes().items()}
    settings: Any = create_model("StepSettings", __base__=Settings, **steps)
    whole: Any = create_model("MonitorFile", __base__=Monitor, settings=(settings, None))
    schema: dict[str, Any] = whole.model_json_schema()
    for name, forms in _SHORT_FORMS.items():
        schema["$defs"][name] = {"anyOf": [*forms, schema["$defs"][name]]}
    keys = schema["properties"]
    keys["metrics"] = {"anyOf": [{"type": ["string", "array"]}, keys["metrics"]]}
    for owner in ("Table", "GateRules"):
        own = schema["$defs"][owner]["anyOf"][-1]["properties"]
        own |= {key: {"anyOf": [{"type": "string"}, own[key]]} for key in _ONE_OR_SEVERAL if key in own}
    keys["positive"] = {"type": ["string", "boolean", "number", "null"]}
    keys |= {"real": keys["reference"], "synthetic": keys["current"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | _without_titles(schema)


def _without_titles(part: Any) -> Any:
    """They only repeat the keys."""
    if isinstance(part, dict):
        return {key: _without_titles(value) for key, value in part.items() if key != "title" or isinstance(value, dict)}
    return [*map(_without_titles, part)] if isinstance(part, list) else part
