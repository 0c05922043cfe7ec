"""LightGBM's `Dataset` and `train`, without its wrappers for scikit-learn.

Importing LightGBM imports scikit-learn and all of scipy.stats, which takes longer than the verdict on a small table.
It works without them, so a copy of its modules is loaded that cannot see them. The user's own LightGBM stays whole.
"""

import builtins
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_COPY = "dsdiff_lightgbm"


def _import_but_sklearn(name: str, *more: Any) -> ModuleType:
    if name.partition(".")[0] == "sklearn":
        raise ImportError(name)
    return builtins.__import__(name, *more)


def _engine() -> ModuleType:
    if "sklearn" in sys.modules or (installed := find_spec("lightgbm")) is None:
        return import_module("lightgbm.engine")
    package = ModuleSpec(_COPY, None)
    package.submodule_search_locations = installed.submodule_search_locations
    sys.modules[_COPY] = module_from_spec(package)
    spec = find_spec(f"{_COPY}.compat")  # the one module that looks for optional libraries
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = compat = module_from_spec(spec)
    vars(compat)["__builtins__"] = vars(builtins) | {"__import__": _import_but_sklearn}
    spec.loader.exec_module(compat)
    return import_module(f"{_COPY}.engine")


_ENGINE = _engine()
Dataset, train = _ENGINE.Dataset, _ENGINE.train
