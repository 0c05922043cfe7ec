"""Rashomon sets of sparse trees (Eq. 1) from TreeFARMS (Xin et al., 2022), summed up by their leaves."""

import json
import signal
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.products.importances.leaf_shap import Leaf

_CHILD = Path(__file__).with_name("rashomon_child.py")
_PATIENCE = 10  # a child that hangs uses no processor time, so the clock is watched too


class TreeFarmsError(DsdiffError):
    """TreeFARMS gave no set within the limits. The message completes "TreeFARMS ..."."""


@dataclass(frozen=True)
class RashomonSet:
    """TreeFARMS's subproblem graph. A node stands for `count` subtrees: a leaf if `terminal`, and its splits."""

    graph: dict[str, Any]

    @property
    def trees(self) -> int:
        return sum(self.graph["storage"][root]["count"] for root in self._roots)

    @property
    def _roots(self) -> list[int]:
        return self.graph["available_metric_values"]["metric_pointers"]

    def leaves(self) -> dict[Leaf, float]:
        """Per leaf that predicts 1, the share of the set's trees that hold it.

        One pass down the graph counts the ways to complete a tree around each node; `count` is the pass up.
        """
        nodes, trees = self.graph["storage"], self.trees
        shares: dict[Leaf, float] = defaultdict(float)
        level: dict[tuple[int, Leaf], int] = {(root, ()): 1 for root in self._roots}
        while level:
            below: dict[tuple[int, Leaf], int] = defaultdict(int)
            for (place, path), ways in level.items():
                node = nodes[place]
                if node["terminal"] and node["prediction"]:
                    shares[path] += ways / trees
                for feature, pairs in node["mapping"].items():
                    yes, no = (tuple(sorted((*path, (int(feature), answer)))) for answer in (True, False))
                    for left, right in pairs:
                        below[left, yes] += ways * nodes[right]["count"]
                        below[right, no] += ways * nodes[left]["count"]
            level = below
        return shares


def treefarms_library() -> str | None:
    """The path of TreeFARMS's compiled module, if it is installed."""
    package = find_spec("treefarms")
    module = package and PathFinder.find_spec("libgosdt", package.submodule_search_locations)
    return module.origin if module else None


def rashomon_set(
    answers: np.ndarray,
    labels: np.ndarray,
    *,
    regularisation: float,
    bound: float,
    depth: int,
    seconds: float = 20,
    megabytes: int = 800,
) -> RashomonSet:
    """Every tree whose error rate plus `regularisation` per leaf is within `bound` of the best.

    Each set gets a process of its own: TreeFARMS keeps its settings in globals, and can crash or fill the memory.
    """
    configuration = {
        "regularization": regularisation,
        "rashomon_bound_adder": bound,
        "rashomon_bound_multiplier": 0,
        "depth_budget": depth + 1,
        "verbose": False,
    }
    arguments = [str(treefarms_library()), json.dumps(configuration), str(seconds), str(megabytes)]
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-S", _CHILD, *arguments],
            input=_as_csv(np.column_stack([answers, labels])).encode(),
            capture_output=True,
            timeout=_PATIENCE * max(seconds, 1),
        )
    except subprocess.TimeoutExpired:
        raise TreeFarmsError("did not answer") from None
    if child.returncode == -signal.SIGPROF:
        raise TreeFarmsError(f"took more than {seconds:g} s for one set")
    if b"bad_alloc" in child.stderr or b"MemoryError" in child.stderr:
        raise TreeFarmsError(f"needed more than {megabytes:,} MB for one set")
    if child.returncode:
        raise TreeFarmsError(f"crashed with exit code {child.returncode}")
    found = RashomonSet(json.loads(child.stdout))
    if not found.trees:
        raise TreeFarmsError("returned no tree")
    return found


def _as_csv(bits: np.ndarray) -> str:
    text = np.full((len(bits), 2 * bits.shape[1]), ord(","), dtype=np.uint8)
    text[:, ::2], text[:, -1] = bits + ord("0"), ord("\n")
    return ",".join(f"x{column}" for column in range(bits.shape[1])) + "\n" + text.tobytes().decode()
