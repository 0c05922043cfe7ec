"""Which monitor file a name belongs to, so that a copy of it cannot take over its DAG or its history."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsdiff_ops.config import Monitor, read_monitor_file
from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import UNNAMED
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import create, default_home, monitor_folder

_RECORD = "monitor.json"
_SOURCES = ("source", "reference", "current", "real", "synthetic")


def claim_name(monitor: Monitor, home: Folder) -> None:
    """A file of the same file name in another folder is taken for the same monitor, deployed again."""
    if monitor.file is None or monitor.name == UNNAMED or (owner := _owner(home, monitor.name)) == monitor.file:
        return
    if owner and owner.name != monitor.file.name and str((theirs := _fields(owner)).get("name")) == monitor.name:
        own = _fields(monitor.file)
        if any(own.get(key) != theirs.get(key) for key in _SOURCES):
            raise _taken(monitor.file, monitor.name, owner)
        return
    create(home)
    monitor_folder(home, monitor.name).write_record(_RECORD, {"file": str(monitor.file)})


def owners_among(files: Iterable[Path]) -> tuple[dict[str, Path], dict[Path, InputError]]:
    """Each name's file, and an error for each of the others. A file that is broken for now keeps its name."""
    by_name = defaultdict(list)
    for path in files:
        by_name[str(_fields(path).get("name", path.stem))].append(path)
    owners = {name: paths[0] if len(paths) == 1 else _original(name, paths) for name, paths in by_name.items()}
    copies = ((name, path) for name, paths in by_name.items() for path in paths if path != owners[name])
    return owners, {path: _taken(path, name, owners[name]) for name, path in copies}


def _original(name: str, paths: list[Path]) -> Path:
    """The one that has been running; or else the one that is called by the name, or has the shortest path."""
    known = Path()
    with suppress(DsdiffError, OSError):
        known = _owner(default_home(), name) or known
    return min(paths, key=lambda one: (one.resolve() != known, one.name != known.name, one.stem != name, len(str(one))))


def _owner(home: Folder, name: str) -> Path | None:
    with suppress(ValueError, KeyError):
        record = monitor_folder(home, name).read_record(_RECORD)
        return Path(record["file"]) if record else None
    return None


def _fields(path: Path) -> dict[str, Any]:
    with suppress(InputError):
        return read_monitor_file(path)
    return {}


def _taken(path: Path, name: str, owner: Path) -> InputError:
    return InputError(f"The monitor file {path}: name: {name!r} belongs to {owner}. Give this one a name of its own.")
