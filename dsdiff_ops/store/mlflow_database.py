"""The home's own mlflow.db: created, migrated and repaired so that neither a second process nor a kill can ruin it.

MLflow migrates in place, in many transactions and with no lock. Here it works on a draft, which then replaces the
content in one transaction. The file itself stays, so a server that has it open sees the new content.
"""

import logging
import re
import sqlite3
import time
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from dsdiff_ops.errors import DsdiffError, describe
from dsdiff_ops.store.folder import Folder, digest_of

log = logging.getLogger(__name__)
FILE = "mlflow.db"
_WAIT_SECONDS = 120
_HALF_ALTERED = "_alembic_tmp_"  # to alter a table, Alembic copies it under this prefix and drops the original
_IN_A_HOME = re.compile(r".*(/mlartifacts/[0-9a-f]{12}(?:/[0-9a-f]{32}/artifacts)?)")


def artifact_location(home: Folder, experiment: str) -> str:
    return f"{_as_uri(home)}/mlartifacts/{digest_of(experiment)[:12]}"


def within(home: Folder, location: str) -> str | None:
    """The place in this home, if `location` is among the artifacts of any home."""
    match = _IN_A_HOME.fullmatch(location)
    return _as_uri(home) + match[1] if match else None


def _as_uri(home: Folder) -> str:
    return Path(home.path).as_uri() if home.is_local else home.uri


def make_ready(home: Folder) -> None:
    path = Path(home.path, FILE)
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
            if not _is_current(database):
                database.execute("BEGIN EXCLUSIVE")
                database.execute("PRAGMA locking_mode = EXCLUSIVE")  # the lock now lasts until it is closed
                database.execute("COMMIT")
                if not _is_current(database):  # else another process came first
                    _renew(database, path)
            _follow_the_home(database, home)
    except sqlite3.Error as error:
        is_damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))
        remedy = "Restore it, or move it aside to start a new one." if is_damaged else "Check its disk and its owner."
        raise DsdiffError(f"{path} cannot be used ({describe(error)}). {remedy}") from None


@cache
def migrations() -> Any:
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    return ScriptDirectory.from_config(_get_alembic_config(""))


def _tables(database: sqlite3.Connection) -> dict[str, set[str]]:
    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.type = 'table'"
    tables: dict[str, set[str]] = {}
    for table, column in database.execute(query):
        tables.setdefault(table, set()).add(column)
    return tables


def _revisions(database: sqlite3.Connection) -> set[str]:
    if "alembic_version" not in _tables(database):
        return set()
    return {revision for (revision,) in database.execute("SELECT version_num FROM alembic_version")}


def _is_current(database: sqlite3.Connection) -> bool:
    """Two migrations at once can leave the last revision on tables that lack some of its changes."""
    from mlflow.store.tracking.dbmodels.models import Base

    tables = _tables(database)
    return _revisions(database) == {*migrations().get_heads()} and all(
        {column.name for column in table.columns} <= tables.get(name, set())
        for name, table in Base.metadata.tables.items()
    )


def _renew(database: sqlite3.Connection, path: Path) -> None:
    if _revisions(database) - {script.revision for script in migrations().walk_revisions()}:
        raise DsdiffError(f"{path} was written by a later MLflow than this one, and is left as it is. Upgrade MLflow.")
    with closing(_migrated(database) or _rebuilt(database)) as draft:
        if _tables(database):
            kept = path.with_name(f"{FILE}.{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}.bak")
            kept.touch(path.stat().st_mode & 0o777)
            with closing(sqlite3.connect(kept)) as copy:
                database.backup(copy)
            log.warning("%s is brought up to date for this MLflow. %s keeps it as it was.", path, kept.name)
        # Else each of two first clients would add it, and one would fail.
        draft.execute(
            "INSERT OR IGNORE INTO experiments (experiment_id, name, artifact_location, lifecycle_stage, "
            "creation_time, last_update_time) VALUES (0, 'Default', :location, 'active', :now, :now)",
            {"location": artifact_location(Folder.at(str(path.parent)), "Default"), "now": int(time.time() * 1000)},
        )
        draft.commit()
        draft.backup(database)


def _new_draft() -> sqlite3.Connection:
    return sqlite3.connect("")  # a temporary file, which is gone even after a kill


def _migrate(draft: sqlite3.Connection) -> None:
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import StaticPool, create_engine, event

    engine = create_engine("sqlite://", creator=lambda: draft, poolclass=StaticPool)
    event.listen(engine, "handle_error", _keep_open)
    _initialize_tables(engine)


def _keep_open(failure: Any) -> None:
    """On Ctrl-C, SQLAlchemy would close the draft and fail to roll it back, and that error would pass for a ruin."""
    failure.is_disconnect = False


def _migrated(database: sqlite3.Connection) -> sqlite3.Connection | None:
    """Nothing, if an earlier migration stopped halfway."""
    if any(name.startswith(_HALF_ALTERED) for name in _tables(database)):
        return None
    database.backup(draft := _new_draft())
    try:
        _migrate(draft)
        if _is_current(draft):
            return draft
    except Exception:
        log.debug("The migration of %s failed.", FILE, exc_info=True)
    draft.close()
    return None


def _rebuilt(database: sqlite3.Connection) -> sqlite3.Connection:
    """A new database, with the old one's rows."""
    _migrate(draft := _new_draft())
    for old, columns in sorted(_tables(database).items(), reverse=True):  # a table comes before its half-made copy
        table = old.removeprefix(_HALF_ALTERED)
        writable = {name for (name,) in draft.execute("SELECT name FROM pragma_table_info(?)", [table])}
        if table == "alembic_version" or not (shared := [f'"{name}"' for name in columns & writable]):
            continue
        names, marks = ", ".join(shared), ", ".join("?" * len(shared))
        rows = database.execute(f'SELECT {names} FROM "{old}"')
        draft.executemany(f'INSERT OR IGNORE INTO "{table}" ({names}) VALUES ({marks})', rows)
        if (left_out := _count(database, old) - _count(draft, table)) > 0:
            log.warning("%d rows of %s do not fit the repaired %s, and stay in its backup.", left_out, table, FILE)
    draft.commit()
    return draft


def _count(database: sqlite3.Connection, table: str) -> int:
    return int(database.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0])


def _follow_the_home(database: sqlite3.Connection, home: Folder) -> None:
    """MLflow stores absolute paths, which after a move lead nowhere, and after a copy into the original."""
    database.create_function("within_home", 1, lambda location: within(home, location or ""))
    for table, column in (("runs", "artifact_uri"), ("experiments", "artifact_location")):
        elsewhere = f"within_home({column}) != {column}"
        if database.execute(f"SELECT 1 FROM {table} WHERE {elsewhere}").fetchall():
            database.execute(f"UPDATE {table} SET {column} = within_home({column}) WHERE {elsewhere}")
