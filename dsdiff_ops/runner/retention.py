"""What may be removed from a home. The history itself is small, and always stays, as do the links of its runs."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import UNNAMED
from dsdiff_ops.monitor.journal import LONGEST_RUN, Journal
from dsdiff_ops.monitor.references import needed_snapshots
from dsdiff_ops.runner.run import Run
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.migrations import THRESHOLDS_IN_FORMAT_1

_LINKS = {"mlflow.json", "pages.json"}  # the pages lead to MLflow by these, and later decisions reach it


def expired(home: Folder, keep: timedelta, keep_runs: int, unpublished: Collection[str]) -> list[Folder]:
    """Runs come before the snapshots that they use, so a prune that is interrupted leaves no run without its data."""
    from dsdiff_ops.data.snapshots import is_whole, parts_of

    now, needed, kept_runs = datetime.now(UTC), set[str](), set(unpublished)
    for journal in Journal.all(home):
        if damage := journal.damage:
            raise DsdiffError(f"{damage[0]} Upgrade dsdiff_ops, or remove that file.")
        needed |= needed_snapshots(journal, partial(is_whole, home))
        last_seen = [incident.seen[-1][0] for incident in journal.incidents if incident.resolved is None]
        kept_runs |= {journal.folder_of(entry) for entry in [*last_seen, *journal.entries[-1:]]}
    old_runs, is_busy = [], False
    for monitor in _children(home / "runs"):
        whole = (folder for folder in _children(monitor) if not is_pruned(folder))
        runs = sorted(((_changed(folder), Run(folder.uri)) for folder in whole), key=lambda pair: pair[0])
        for place, (changed, run) in enumerate(reversed(runs)):
            plan, is_going = run.find_plan(), now - changed < LONGEST_RUN and not run.folder.has("outcome.json")
            is_busy |= is_going
            if is_going or place < keep_runs or now - changed < keep or run.identity in kept_runs:
                needed |= plan.snapshots if plan else set()
            else:
                old_runs.append(run.folder)
    needed |= {part for digest in needed for part in parts_of(home, digest)}
    keep = max(keep, LONGEST_RUN) if is_busy else keep  # its snapshots may be in no plan yet
    snapshots = [folder for folder in _children(home / "snapshots") if _name(folder) not in needed]
    caches = [
        one for kind in _children(home / "products") if _name(kind) != THRESHOLDS_IN_FORMAT_1 for one in _children(kind)
    ]
    old = [folder for folder in snapshots + caches if now - _changed(folder) >= keep]
    return old_runs + old + [folder for folder in _unused_media(home, old) if now - _changed(folder) >= keep]


def is_pruned(run: Folder) -> bool:
    return {*run.names()} <= _LINKS


def remove(home: Folder, folder: Folder) -> None:
    is_of_a_monitor = folder.up(2).path == (home / "runs").path and _name(folder.up(1)) != UNNAMED
    paths = [folder.path]
    if is_of_a_monitor and folder.has("mlflow.json"):
        paths = [(folder / name).path for name in folder.names() if name not in _LINKS]
    folder.remove("manifest.json")  # first, so that what is half removed is not taken for whole
    for path in filter(folder.fs.exists, paths):
        folder.fs.rm(path, recursive=True)


def _unused_media(home: Folder, removed: list[Folder]) -> list[Folder]:
    from dsdiff_ops.data.snapshots import media_parts

    if not (parts := list(_children(home / "media"))):
        return []
    staying = [one for one in _children(home / "snapshots") if one not in removed and one.has("manifest.json")]
    used = {part for snapshot in staying for part in media_parts(home, _name(snapshot))}
    return [part for part in parts if _name(part) not in used]


def _children(folder: Folder) -> Iterator[Folder]:
    return (folder / name for name in folder.names())


def _name(folder: Folder) -> str:
    return folder.path.rpartition("/")[2]


def _changed(folder: Folder) -> datetime:
    files = folder.fs.find(folder.path, maxdepth=1)
    return max((folder.fs.modified(path).astimezone(UTC) for path in files), default=datetime.now(UTC))
