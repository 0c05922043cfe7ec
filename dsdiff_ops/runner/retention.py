"""What may be removed from a home. The history itself is small, and always stays."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.monitor.incidents import replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.references import needed_snapshots
from dsdiff_ops.runner.run import Run
from dsdiff_ops.store.folder import Folder

_NOT_CACHES = ("kept_thresholds",)
_UNDER_WAY = timedelta(days=1)  # a run without a report may still be going, and its snapshots not yet in a plan


def expired(home: Folder, keep: timedelta, keep_runs: int, unpublished: Collection[str]) -> list[Folder]:
    """Runs come before the snapshots that they use, so a prune that is interrupted leaves no run without its data."""
    from dsdiff_ops.data.snapshots import parts_of

    now, needed, kept_runs = datetime.now(UTC), set[str](), set(unpublished)
    for journal in Journal.all(home):
        needed |= needed_snapshots(journal)
        kept_runs |= {incident.seen[-1][0].run for incident in replay(journal.entries) if incident.resolved is None}
        kept_runs |= {entry.run for entry in journal.entries[-1:]}
        if journal.unread:
            raise DsdiffError(
                f"{journal.folder.path}/{journal.unread[0]} is damaged or of a later release, so it is not known what "
                "that monitor needs. Nothing was removed. Upgrade dsdiff_ops, or remove that file."
            )
    old_runs, is_busy = [], False
    for monitor in _children(home / "runs"):
        runs = sorted(((_changed(folder), Run(folder.uri)) for folder in _children(monitor)), key=lambda pair: pair[0])
        for place, (changed, run) in enumerate(reversed(runs)):
            plan, is_going = run.find_plan(), now - changed < _UNDER_WAY and not run.folder.has("outcome.json")
            is_busy |= is_going
            if is_going or place < keep_runs or now - changed < keep or run.identity in kept_runs:
                needed |= plan.snapshots if plan else set()
            else:
                old_runs.append(run.folder)
    needed |= {part for digest in needed for part in parts_of(home, digest)}
    keep = max(keep, _UNDER_WAY) if is_busy else keep
    snapshots = [folder for folder in _children(home / "snapshots") if _name(folder) not in needed]
    caches = [one for kind in _children(home / "products") if _name(kind) not in _NOT_CACHES for one in _children(kind)]
    old = [folder for folder in snapshots + caches if now - _changed(folder) >= keep]
    return old_runs + old + [folder for folder in _unused_media(home, old) if now - _changed(folder) >= keep]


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
