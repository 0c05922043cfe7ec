"""Lists, dicts and arrays as Python prints them, which is how pandas writes them to CSV. Nothing is evaluated."""

import ast
import re
from datetime import datetime
from typing import Any

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ELEMENT = rf"{_QUOTED}|[-+\w.]+"
_ARRAY = re.compile(rf"\[\s*(?:(?:{_ELEMENT})\s+)++(?:{_ELEMENT})?\s*\]")  # NumPy parts its elements by spaces
_NAMES = {"nan": None, "NaT": None, "inf": float("inf")}


def from_repr(text: str) -> Any:
    """None for any other text."""
    if _ARRAY.fullmatch(text):
        text = f"[{', '.join(re.findall(_ELEMENT, text))}]"
    try:
        return _value(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError):
        return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(elements) | ast.Tuple(elements):
            return [*map(_value, elements)]
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Name(name) if name in _NAMES:
            return _NAMES[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.Call(ast.Name("Decimal"), [ast.Constant(str(digits))]):
            return float(digits)
        case ast.Call(ast.Attribute(ast.Name("datetime"), "date" | "datetime" as kind), parts):
            moment = datetime(*map(_value, parts))
            return str(moment.date() if kind == "date" else moment)
        case ast.Call(ast.Name("Timestamp" | "array" | "UUID") | ast.Attribute(ast.Name("np")), [inner]):
            return _value(inner)
        case ast.Constant(value):
            return value
    raise ValueError("not a literal")
