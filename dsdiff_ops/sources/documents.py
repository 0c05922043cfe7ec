"""JSON and YAML from outside, within limits on nesting and on what aliases expand to."""

import json
from typing import Any

import yaml

from dsdiff_ops.errors import InputError
from dsdiff_ops.sources.limits import MAX_DEPTH, too_deep

MAX_YAML_CHARACTERS = 1_000_000
MAX_YAML_VALUES = 50_000  # as written; PyYAML reads about 30,000 a second
MAX_EXPANDED_YAML = 2_000_000  # characters, with every alias written out
MAX_SUITE_CHARACTERS = 20_000_000


def depth_of(value: Any) -> int:
    depth, level = 0, [value]
    while level := [one for one in level if isinstance(one, dict | list)]:
        depth += 1
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else one)]
    return depth


def load_json(text: str, label: str) -> Any:
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep(label) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and depth_of(value) > MAX_DEPTH:
        raise too_deep(label)
    return value


class _Loader(yaml.SafeLoader):
    """Measures each node as it is composed, before any alias is followed."""

    def __init__(self, text: str, label: str) -> None:
        super().__init__(text)
        self._label, self._open = label, 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}  # characters and depth

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias = self.check_event(yaml.AliasEvent)
        self._open += 1
        if self._open > MAX_DEPTH + 1:
            raise too_deep(self._label)
        node: Any = super().compose_node(parent, index)
        self._open -= 1
        if not is_alias:
            self._measure(node)
        elif node not in self._sizes:  # it stands inside what it names
            raise too_deep(self._label)
        return node

    def _measure(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.ScalarNode):
            size, depth = len(node.value) + 1, 0
        else:
            parts = [one for pair in node.value for one in pair] if isinstance(node, yaml.MappingNode) else node.value
            size = 1 + sum(self._sizes[one][0] for one in parts)
            depth = 1 + max((self._sizes[one][1] for one in parts), default=0)
        self._sizes[node] = size, depth
        if depth > MAX_DEPTH:
            raise too_deep(self._label)
        if size > MAX_EXPANDED_YAML or len(self._sizes) > MAX_YAML_VALUES:
            raise InputError(
                f"{self._label} is past the limit of {MAX_YAML_VALUES:,} values, or of {MAX_EXPANDED_YAML:,} "
                "characters with its aliases written out. Shorten it."
            )

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML keeps the last of two equal keys in silence."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(key.value)
        for key, value in (pair for pair in node.value if pair[1].tag == "tag:yaml.org,2002:timestamp"):
            try:
                self.construct_yaml_timestamp(value)
            except ValueError as error:
                raise InputError(f"{self._label}: {key.value}: there is no such date ({error}). Correct it.") from None
        return super().construct_mapping(node, deep)


def load_yaml(text: str, label: str) -> Any:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{label} is longer than the limit of {MAX_YAML_CHARACTERS:,} characters. Shorten it.")
    return _Loader(text, label).get_single_data()
