"""What a run's steps found, and its report. `finish` puts them into one archive, as they repeat each other."""

import lzma
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dsdiff_ops.errors import DamagedRecordError, without_secrets
from dsdiff_ops.store.folder import Folder, versioned

ARCHIVE = "records.json.xz"
Record = dict[str, Any]


@dataclass(frozen=True)
class Records:
    """A step's own file is newer than the archive: it ran again since."""

    folder: Folder

    def step(self, name: str) -> Record | None:
        own = (self.folder / "steps").read_record(f"{name}.json")
        return (self._archived().get("steps", {}).get(name) if own is None else own) or None

    def save_step(self, name: str, record: Record) -> None:
        (self.folder / "steps").write_record(f"{name}.json", record)

    def forget_step(self, name: str) -> None:
        if self.folder.has(ARCHIVE):  # which other steps may be reading
            self.save_step(name, {})
        else:
            (self.folder / "steps").remove(f"{name}.json")

    def report(self) -> Record:
        if (report := self._archived().get("report")) is None:
            raise _lost(self.folder)
        return dict(report)

    def archive(self, report: Record) -> None:
        loose = [name for name in (self.folder / "steps").names() if name.endswith(".json")]
        newer = {name.removesuffix(".json"): (self.folder / "steps").read_record(name) for name in loose}
        steps = self._archived().get("steps", {}) | newer
        self.folder.write(ARCHIVE, lzma.compress(versioned({"steps": steps, "report": report}), preset=4))
        for name in loose:
            (self.folder / "steps").remove(name)

    def drop_if_damaged(self) -> None:
        try:
            self._archived()
        except DamagedRecordError:
            self.folder.remove(ARCHIVE)

    def _archived(self) -> Record:
        return _unpacked(self.folder, self.folder.read(ARCHIVE)) if self.folder.has(ARCHIVE) else {}


@lru_cache(maxsize=1)
def _unpacked(folder: Folder, content: bytes) -> Record:
    try:
        return folder.record_in(ARCHIVE, lzma.decompress(content))
    except (lzma.LZMAError, DamagedRecordError):
        raise _lost(folder) from None


def _lost(folder: Folder) -> DamagedRecordError:
    place = f"{without_secrets(folder.uri)}/{ARCHIVE}"
    return DamagedRecordError(f"{place} is damaged or gone. Restore it, or run its audit again from `prepare`.")
