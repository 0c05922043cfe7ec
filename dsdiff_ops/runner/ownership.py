"""Which monitor file a name belongs to, so that a copy of it cannot take over its DAG or its history."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from dsdiff_ops.config import Monitor, read_monitor_file
from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import UNNAMED, Data
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import create, default_home, monitor_folder

_RECORD = "monitor.json"
_SOURCES = ("source", "reference", "current", "real", "synthetic", "tables")


class Declaration(Data):
    """A monitor's file as its last run found it. The pages go by this, as they may not reach the file."""

    file: Path
    name: str | None = None
    digest: str | None = None  # of its content
    schedule: str | None = None
    timezone: str | None = None
    approvers: list[str] = []

    @classmethod
    def of(cls, monitor: Monitor, file: Path) -> Self:
        return cls(
            file=file,
            name=monitor.name,
            digest=content_digest(file),
            schedule=monitor.schedule if isinstance(monitor.schedule, str) else None,
            timezone=monitor.timezone,
            approvers=monitor.approval.users if monitor.approval else [],
        )


def content_digest(file: Path) -> str | None:
    with suppress(OSError):
        return sha256(file.read_bytes()).hexdigest()
    return None


def declaration_in(history: Folder) -> Declaration | None:
    with suppress(FileNotFoundError, ValueError):
        return history.parsed(_RECORD, history.read(_RECORD), Declaration)
    return None


def claim_name(monitor: Monitor, home: Folder) -> None:
    """A file of the same file name in another folder is taken for the same monitor, deployed again."""
    if monitor.file is None or monitor.name == UNNAMED:
        return
    known = declaration_in(history := monitor_folder(home, monitor.name))
    if (declared := Declaration.of(monitor, monitor.file)) == known:
        return
    owner = known and known.file
    if owner and owner.name != monitor.file.name and str((theirs := _fields(owner)).get("name")) == monitor.name:
        own = _fields(monitor.file)
        if any(own.get(key) != theirs.get(key) for key in _SOURCES):
            raise _taken(monitor.file, monitor.name, owner)
        return
    create(home)
    history.write_record(_RECORD, declared.model_dump(mode="json"))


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
        if declared := declaration_in(monitor_folder(default_home(), name)):
            known = declared.file
    return min(paths, key=lambda one: (one.resolve() != known, one.name != known.name, one.stem != name, len(str(one))))


def _fields(path: Path) -> dict[str, Any]:
    with suppress(InputError):
        return read_monitor_file(path)
    return {}


def _taken(path: Path, name: str, owner: Path) -> InputError:
    return InputError(f"The monitor file {path}: name: {name!r} belongs to {owner}. Give this one a name of its own.")
