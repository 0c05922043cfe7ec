"""Findings about the properties of media, stated so that they point at the examples which changed.

A restated rule parts the rows exactly as the confirmed one did, so its p-value holds.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments.content.tails import changed_tail
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.products.content.views import vectors_of
from dsdiff_ops.products.media.properties import FORMAT, POCKETS_SHARE
from dsdiff_ops.stats.embeddings.pockets import leaning
from dsdiff_ops.stats.groups import Trial


def with_leaning(context: Context, frames: Frames, scores: np.ndarray) -> np.ndarray:
    """Some examples match a rule by nature. Those that changed also have their neighbours on their own side."""
    rows = {side: frame.index.to_numpy() for side, frame in zip(SIDES, frames, strict=True)}
    if (embedded := vectors_of(context, rows)) is None:
        return scores
    (vectors, known), combined = embedded, scores / (scores.std() or 1)
    lean = leaning(vectors, np.flatnonzero(known) >= len(frames[0]))
    combined[known] += lean / (lean.std() or 1)
    return combined


@dataclass(frozen=True)
class MediaFindings:
    context: Context  # with the properties as columns
    frames: Frames
    scores: np.ndarray  # per row of the frames; higher where it looks more like the current side

    @cached_property
    def _pooled(self) -> pd.DataFrame:
        names = self.context.schema.properties(self.context.schema.contents[0])
        return pd.concat([frame[names] for frame in self.frames], ignore_index=True)

    def tail(self, trial: Trial) -> list[Finding]:
        """For when nothing else was confirmed."""
        if (found := changed_tail(self._pooled.to_numpy(), trial.part(1 - POCKETS_SHARE))) is None:
            return []
        name = self._pooled.columns[found.column]
        picture = pictures.distribution([frame[name] for frame in self.frames], "The property on both sides")
        finding = Finding(kind="shift", p_value=found.p_value, decides=True, picture=picture)
        scores = self._pooled[name].to_numpy() * (1 if found.upper else -1)  # the most extreme first
        test = Condition(column=name, op=">" if found.upper else "<=", value=found.cut)
        finding = replace(self, scores=scores)._with_rule(finding, test)
        change = "grew" if (finding.current or 0) > (finding.reference or 0) else "shrank"
        return [finding.model_copy(update={"detail": {"change": change, "moved_along": []}})]

    def restated(self, findings: list[Finding]) -> list[Finding]:
        schema, said = self.context.schema, list[Finding]()
        for finding in findings:
            named = {test.column for test in finding.where}
            if named and named <= {*self._pooled} and finding.kind != "outcome":
                finding = self._by_format(self._rising(finding))
                if twin := next((one for one in said if self._same_size(one, finding)), None):
                    twin.detail["moved_along"] = [*finding.columns, *twin.detail["moved_along"]]
                    self._describe(twin)
                    continue
                self._describe(finding)
            elif named == {schema.column} and finding.where[0].op in ("in", "not in"):
                finding = self._repeated(finding)
            elif named != {schema.column}:
                said.append(finding)
                continue
            finding.detail["modality"] = schema.modality
            said.append(finding)
        return [one for one in said if not any(self._is_of_copies(one, other) for other in said)]

    def _is_of_copies(self, cluster: Finding, repeated: Finding) -> bool:
        if repeated.kind != "repeated" or cluster.kind not in ("cluster", "region") or not repeated.rows["current"]:
            return False
        digests = np.array(self.context.tables["current"].media.digests)
        return bool(np.sum(digests[cluster.rows["current"]] == digests[repeated.rows["current"][0]]) > EXAMPLE_ROWS / 2)

    def _with_rule(self, finding: Finding, test: Condition) -> Finding:
        rows, tables = {}, self.context.tables
        for side, frame, scores in zip(SIDES, self.frames, np.split(self.scores, [len(self.frames[0])]), strict=True):
            order = np.argsort(-scores, kind="stable")
            rows[side] = frame.index[order][matches(frame, [test])[order]][:EXAMPLE_ROWS].tolist()
        shares = {str(side): tables[side].share([test]) for side in SIDES}
        return finding.model_copy(update={"where": [test], "columns": [test.column], "rows": rows, **shares})

    def _rising(self, finding: Finding) -> Finding:
        """A rule that fell from 100% to 0% has no current example, and its opposite has."""
        test, before, after = finding.where[0], finding.reference or 0, finding.current or 0
        is_threshold = len(finding.where) == 1 and test.op in ("<=", ">")
        if not is_threshold or after > before or before + after < 0.9 or self._pooled[test.column].isna().any():
            return finding
        finding.detail["change"] = "new" if before == 1 else "grew"
        return self._with_rule(finding, test.model_copy(update={"op": ">" if test.op == "<=" else "<="}))

    def _by_format(self, finding: Finding) -> Finding:
        """Images that were saved in grey also have no colour, but their one channel is the cause."""
        inside, along = matches(self._pooled, finding.where), finding.detail.get("moved_along", [])
        for name in () if {*finding.columns} & {*FORMAT} else [name for name in along if name in FORMAT]:
            test = Condition(column=name, op="in", value=[int(self._pooled[name][inside].max())])
            if np.array_equal(inside, matches(self._pooled, [test])):
                detail = {
                    "change": finding.detail["change"],
                    "moved_along": [*finding.columns, *(other for other in along if other != name)],
                }
                picture = pictures.distribution([frame[name] for frame in self.frames], "The property on both sides")
                return self._with_rule(finding, test).model_copy(update={"detail": detail, "picture": picture})
        return finding

    def _same_size(self, one: Finding, other: Finding) -> bool:
        return {*one.columns, *other.columns} == {"width", "height"} and np.array_equal(
            matches(self._pooled, one.where), matches(self._pooled, other.where)
        )

    def _describe(self, finding: Finding) -> None:
        """What the properties that moved along are like inside the rule, and outside it."""
        inside = matches(self._pooled, finding.where)
        finding.detail["along"] = [
            {"column": name, "median": values[inside].median(), "elsewhere": values[~inside].median()}
            for name in finding.detail.get("moved_along", ())
            if name in self._pooled and (values := self._pooled[name]).groupby(inside).median().nunique() == 2
        ]

    def _repeated(self, finding: Finding) -> Finding:
        """The rule names a digest, which says nothing to a reader."""
        test = finding.where[0].model_copy(update={"op": "in"})
        return self._with_rule(finding, test).model_copy(
            update={"kind": "repeated", "where": [], "picture": None, "detail": {}}
        )
