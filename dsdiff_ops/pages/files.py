"""What monitor files say now. A file is loaded only if it differs from what its last run found."""

from functools import lru_cache
from pathlib import Path

from dsdiff_ops.config import load_monitor, read_monitor_file
from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.pages.host import Deployment
from dsdiff_ops.runner.ownership import Declaration, content_digest


def as_declared(declared: Declaration) -> Deployment:
    return Deployment(schedule=declared.schedule, zone=declared.timezone, approvers=tuple(declared.approvers))


def deployment_of(declared: Declaration) -> Deployment:
    file = declared.file
    if (digest := content_digest(file)) is None and not file.exists():
        return Deployment(missing=f"Its file {file} is gone.")
    if digest and digest == declared.digest:
        return as_declared(declared)
    return _loaded(file, digest)[1]


def loaded(file: Path) -> tuple[str, Deployment]:
    """With the monitor's name."""
    return _loaded(file, content_digest(file))


@lru_cache(maxsize=4096)
def _loaded(file: Path, digest: str | None) -> tuple[str, Deployment]:
    try:
        return (monitor := load_monitor(file)).name, as_declared(Declaration.of(monitor, file))
    except Exception as error:  # a plug-in's settings can raise anything
        return _name_in(file), Deployment(broken=describe(error))


def _name_in(broken: Path) -> str:
    try:
        return str(read_monitor_file(broken)["name"])
    except InputError:
        return broken.stem
