"""Have the installed release write a home, and keep it with the report.json of each case.

Usage, from a checkout of the release: python -m tests.released.freeze OUT_FOLDER
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

from demo.receiver import receiving
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from tests.released.scenario import CASES, run_day, write_monitors

FOLDER = Path("/srv/frozen")  # records name their folder, so it is one that says nothing of anyone's machine


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(arguments) == 0
    return printed.getvalue()


def run_monitors(receiver):
    run_day(FOLDER, "orders", 1)
    run_day(FOLDER, "orders", 2, "gaps", "twice")
    ids = {one.kind: one.id for one in run_day(FOLDER, "orders", 3, "gaps", "stuck").deciding}
    command("review", "orders", "--acknowledge", ids["missing"], "--who", "data-team")
    (FOLDER / "today.parquet").unlink()
    with contextlib.suppress(InputError):
        audit(None, None, config=FOLDER / "orders.yaml", at="2026-03-04")
    receiver.status = 503  # so this alert stays in the outbox
    run_day(FOLDER, "orders", 5, "gaps", "stuck", "kiosk")

    for day, faults in enumerate([(), (), (), ("segment",)], 1):
        run_day(FOLDER, "rolling", day, *faults)
    run_day(FOLDER, "accepted", 1, "cents")
    command("review", "accepted", "--accept", "--who", "data-team", "--reason", "amounts are in cents now")
    (finding,) = run_day(FOLDER, "private", 1, "cents").deciding
    command("review", "private", "--mute", finding.id, "--until", "2099-01-01", "--reason", "known", "--who", "ops")


def freeze(out):
    FOLDER.mkdir(parents=True)
    (out / "reports").mkdir(parents=True)
    os.environ["DSDIFF_HOME"] = str(FOLDER / "home")
    write_monitors(FOLDER)
    with receiving() as receiver:
        os.environ["FROZEN_ALERT_URL"] = receiver.url
        run_monitors(receiver)
    for name, case in CASES.items():
        shutil.copy(Path(case(f"case_{name}").run_uri, "report.json"), out / "reports" / f"{name}.json")
    (out / "history.json").write_text(json.dumps(json.loads(command("history", "--json")), indent=1) + "\n")

    def anonymous(member):
        is_cache = member.name.startswith("./home/products/") and "kept_thresholds" not in member.name
        member.uname = member.gname = ""
        return None if is_cache else member

    with tarfile.open(out / "home.tar.xz", "w:xz") as archive:
        archive.add(FOLDER, ".", filter=anonymous)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).resolve())
