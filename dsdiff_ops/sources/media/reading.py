"""Turn a source of media into a table whose content column holds digests, and put the content in the store."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from dsdiff_ops.errors import InputError, listed, suggestion, without_secrets
from dsdiff_ops.model import Modality, Side, Source, Terms
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.media.contents import Stored, store
from dsdiff_ops.sources.media.files import list_media
from dsdiff_ops.sources.media.items import SUFFIXES, Item
from dsdiff_ops.sources.media.tables import column_items, kinds_in, row_items, signal_columns
from dsdiff_ops.sources.reading import origin
from dsdiff_ops.sources.types import TEXT, clean_name, match_names, stored_type
from dsdiff_ops.store.folder import Folder

_FILE, _FOLDER = "file", "folder"


@dataclass(frozen=True)
class MediaReader:
    home: Folder
    column: str | None
    taken: Collection[str]  # the columns that have a role, or are ignored

    def files(
        self, source: Source | pd.DataFrame, side: str, login: Mapping[str, Any], modality: Modality | None
    ) -> Loaded | None:
        """A row per file, with its name, and its folder if a role such as `target` asks for that."""
        if not isinstance(source, Source) or modality not in (None, *SUFFIXES):
            return None
        label = f"The {side} source ({origin(source)})"
        with ExitStack() as opened:
            # `column` says that there is a table, which may lie among the files that it names.
            listing = list_media(source, login, modality, label, opened, prefer_tables=self.column is not None)
            if listing is None:
                return None
            stored, notes = self._store(listing.items, listing.modality, label)
        names = [item.name.encode(errors="replace").decode() for item in listing.items]
        name = self.column or listing.modality
        frame = pd.DataFrame({_FILE: pd.array(names, TEXT), name: pd.array(stored.digests, TEXT)})
        if _FOLDER in self.taken:
            frame[_FOLDER] = pd.array([name.rpartition("/")[0] or None for name in names], TEXT)
        if strays := listing.strays:
            notes.append(f"Files that are no {listing.modality} were skipped ({len(strays):,}): {listed(strays)}.")
        return Loaded(frame, True, notes, index_columns=[_FILE], content=(listing.modality, name), parts=stored.parts)

    def is_meant(self, loaded: Loaded, modality: Modality | None) -> bool:
        taken = match_names(map(clean_name, self.taken), loaded.frame.columns).values()
        return modality is None and self._column(loaded.frame, taken, None, "The source") is not None

    def table(
        self,
        loaded: Loaded,
        source: Source | pd.DataFrame,
        side: str,
        login: Mapping[str, Any],
        modality: Modality | None,
    ) -> Loaded:
        """The table as it is, unless it was given for its media."""
        if modality not in (None, *SUFFIXES):
            return loaded
        frame, label = loaded.frame, f"The {side} source ({origin(source)})"
        taken = match_names(map(clean_name, self.taken), frame.columns).values()
        found = self._column(frame, taken, modality, label)
        if found:
            modality, name = found
            items = column_items(frame[name], modality, source if isinstance(source, Source) else None, login)
        elif modality == "signal" and (points := signal_columns(frame, taken)):
            name, items, frame = "signal", row_items(frame[points]), frame.drop(columns=points)
            loaded.notes.append(f"Each signal is the {len(points):,} columns from {points[0]} to {points[-1]}.")
        elif modality:
            raise InputError(f"{label} has no column of {modality} data. Set `column` to one of {listed(frame)}.")
        else:
            return loaded
        stored, notes = self._store(items, modality, label)
        frame = frame.assign(**{name: pd.array(stored.digests, TEXT)})
        return replace(loaded, frame=frame, notes=loaded.notes + notes, content=(modality, name), parts=stored.parts)

    def _column(
        self, frame: pd.DataFrame, taken: Collection[str], modality: Modality | None, label: str
    ) -> tuple[Modality, str] | None:
        names = [name for name in frame.columns if name not in taken]
        if self.column is not None:
            names = list(match_names([clean_name(self.column)], names).values())
            if modality and not names:
                raise InputError(f"{label} has no free column {self.column!r}. {suggestion(self.column, frame)}")
        elif modality is None and (len(names) > 1 or any(stored_type(frame[name]) != "bytes" for name in names)):
            return None
        kinds = {name: kinds_in(frame[name]) for name in names}
        if self.column is not None and modality:
            return modality, names[0]
        fitting = [name for name in names if (kinds[name][modality] if modality else kinds[name])]
        # Beside the content itself, a column of file names is a label.
        fitting = [name for name in fitting if stored_type(frame[name]) != "text"] or fitting
        if len(fitting) > 1:
            raise InputError(f"{label} has several columns of media: {listed(fitting)}. Set `column` to one of them.")
        if fitting and not modality and len(mixed := kinds[fitting[0]]) > 1:
            raise InputError(f"{label} mixes {' and '.join(mixed)} in {fitting[0]!r}. Set `modality` to one of them.")
        return (modality or next(iter(kinds[fitting[0]])), fitting[0]) if fitting else None

    def _store(self, items: list[Item], modality: Modality, label: str) -> tuple[Stored, list[str]]:
        stored = store(self.home, modality, items)
        notes = [
            f"{count:,} of {len(items):,} could not be used ({cause}): "
            f"{without_secrets(listed(name[-80:] for name, why in stored.problems if why == cause))}."
            for cause, count in Counter(cause for _, cause in stored.problems).most_common()
        ]
        if not any(stored.digests):
            raise InputError(f"{label} holds no readable {modality}. {' '.join(notes[:1])} Check it and `modality`.")
        return stored, notes


def aligned(reference: Loaded, current: Loaded, terms: Terms) -> dict[Side, Loaded]:
    """Both sides with one name for their media."""
    (ours, name), (theirs, own) = (side.content or ("table", "") for side in (reference, current))
    if ours not in SUFFIXES and theirs not in SUFFIXES:
        return {"reference": reference, "current": current}
    if ours != theirs:
        raise InputError(
            f"The {terms.reference} source holds {ours} data, and the {terms.current} source {theirs} data. Give two "
            "sources of one kind, or set `column` to the column of media."
        )
    current = replace(current, frame=current.frame.rename(columns={own: name}), content=reference.content)
    # Files have no columns of their own, so against files a table's other columns are no change of schema.
    if (_FILE in reference.index_columns) != (_FILE in current.index_columns):
        reference, current = (
            replace(side, index_columns=[column for column in side.frame if column not in other.frame])
            for side, other in ((reference, current), (current, reference))
        )
    return {"reference": reference, "current": current}
