"""The layout of DSDIFF_HOME. A run folder finds its home by position, so a home can be moved or mounted elsewhere."""

import os

from dsdiff_ops.store.folder import Folder, safe_name


def default_home() -> Folder:
    return Folder.at(os.environ.get("DSDIFF_HOME") or ".dsdiff")


def run_folder(home: Folder, monitor: str, run_id: str) -> Folder:
    return home / "runs" / safe_name(monitor) / safe_name(run_id)


def home_of(run: Folder) -> Folder:
    return run.up(3)


def snapshot_folder(home: Folder, digest: str) -> Folder:
    return home / "snapshots" / digest


def product_folder(home: Folder, name: str, key: str) -> Folder:
    return home / "products" / name / key


def monitor_folder(home: Folder, monitor: str) -> Folder:
    return home / "history" / safe_name(monitor)


def statistics_folder(home: Folder, monitor: str) -> Folder:
    return monitor_folder(home, monitor) / "statistics"


def thresholds_folder(home: Folder, monitor: str, key: str) -> Folder:
    return monitor_folder(home, monitor) / "thresholds" / key


def create(home: Folder) -> None:
    """It will hold copies of the data. One that exists is left as its owner set it up."""
    if home.is_local and not os.path.exists(home.path):
        with home.refusing_writes():
            os.makedirs(home.path, mode=0o700, exist_ok=True)
        home.write(".gitignore", b"*\n")
    home.check_writable("DSDIFF_HOME")
