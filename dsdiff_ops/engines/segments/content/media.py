"""Findings about the properties of media, stated so that they point at the examples which changed.

A restated rule parts the rows exactly as the confirmed one did, so its p-value holds.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsdiff_ops.engines.segments.content.payloads import Repeated
from dsdiff_ops.engines.segments.content.tails import changed_tail
from dsdiff_ops.engines.segments.content.wording import Along, is_of_format
from dsdiff_ops.engines.segments.duplicates.payloads import Duplicates
from dsdiff_ops.engines.segments.outcomes.payloads import OutcomeChange
from dsdiff_ops.engines.segments.rules.payloads import Shift
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Condition, Finding, Value, matches
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Frames
from dsdiff_ops.products.content.views import vectors_of
from dsdiff_ops.products.media.properties import FORMAT, POCKETS_SHARE, are_blank, plain_name
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.deduplicate import deduplicate
from dsdiff_ops.stats.embeddings.pockets import leaning
from dsdiff_ops.stats.subgroups.bins import jaccard

_SAME_EXAMPLES, _FLAT = 0.9, 0.1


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

    @cached_property
    def _blank(self) -> pd.Series:
        """Per current row."""
        return are_blank(self.frames[1][self._pooled.columns].rename(columns=plain_name), self.context.schema.modality)

    def tail(self, confirmer: Confirmer) -> list[Finding]:
        """For when nothing else was confirmed."""
        if (found := changed_tail(self._pooled.to_numpy(), confirmer.part(1 - POCKETS_SHARE))) is None:
            return []
        name = self._pooled.columns[found.column]
        finding = Finding(payload=Shift(), p_value=found.p_value)
        scores = self._pooled[name].to_numpy() * (1 if found.upper else -1)  # the most extreme first
        test = Condition(column=name, op=">" if found.upper else "<=", value=found.cut)
        finding = replace(self, scores=scores)._with_rule(finding, test)
        return [finding.saying(change="grew" if finding.change > 0 else "shrank")]

    def restated(self, findings: list[Finding]) -> list[Finding]:
        ranked = sorted(map(self._restated, findings), key=self._rank)
        said = [
            self._described(first, [name for twin in twins for name in (*twin.columns, *twin.payload.moved_along)])
            for first, *twins in deduplicate(ranked, self._same_cause)
        ]
        return [one for one in said if not any(self._is_of_copies(one, other) for other in said)]

    def _rank(self, finding: Finding) -> int:
        """Copies of one example share all of its properties, so they are the cause of those.

        Blank examples are best named by a level, such as their loudness, and not as a cluster or as duplicates.
        """
        if isinstance(finding.payload, Repeated):
            return 0
        has_a_level = finding.change > 0 and any(test.value is not None for test in finding.where)
        return 2 if self._is_of_blanks(finding) and not has_a_level else 1

    def _is_of_blanks(self, finding: Finding) -> bool:
        """With nothing in them, examples can have no second fault but their format."""
        is_on_content = self._on_properties(finding) or finding.payload.is_cluster
        if is_of_format(finding) or not (is_on_content or isinstance(finding.payload, Duplicates | Repeated)):
            return False
        blank = self._blank
        if finding.change > 0:
            blank = blank.reindex(finding.rows["current"], fill_value=False)
        elif self._on_properties(finding):  # the examples that took its place
            blank = blank[~matches(self.frames[1], finding.where)]
        return blank.mean() > 0.5

    def _on_properties(self, finding: Finding) -> bool:
        named = {test.column for test in finding.where}
        return bool(named) and named <= {*self._pooled} and not isinstance(finding.payload, OutcomeChange)

    def _restated(self, finding: Finding) -> Finding:
        schema = self.context.schema
        if self._on_properties(finding):
            finding = self._by_format(self._rising(finding))
        elif {test.column for test in finding.where} != {schema.column}:
            return finding
        elif finding.where[0].op in ("in", "not in"):  # the rule names a digest, which says nothing to a reader
            copies = self._with_rule(finding, finding.where[0].but(op="in"))
            return copies.with_payload(Repeated(modality=schema.modality)).but(where=[], picture=None)
        return finding.saying(modality=schema.modality)

    def _is_of_copies(self, cluster: Finding, repeated: Finding) -> bool:
        if not isinstance(repeated.payload, Repeated) or not cluster.payload.is_cluster or not repeated.rows["current"]:
            return False
        digests = np.array(self.context.tables["current"].media.digests)
        return bool(np.sum(digests[cluster.rows["current"]] == digests[repeated.rows["current"][0]]) > EXAMPLE_ROWS / 2)

    def _with_rule(self, finding: Finding, test: Condition) -> Finding:
        rows, tables = {}, self.context.tables
        for side, frame, scores in zip(SIDES, self.frames, np.split(self.scores, [len(self.frames[0])]), strict=True):
            order = np.argsort(-scores, kind="stable")
            rows[side] = frame.index[order][matches(frame, [test])[order]][:EXAMPLE_ROWS].tolist()
        shares = {str(side): tables[side].share([test]) for side in SIDES}
        return finding.but(where=[test], columns=[test.column], rows=rows, **shares)

    def _rising(self, finding: Finding) -> Finding:
        """A rule that fell from 100% to 0% has no current example, and its opposite has."""
        test, before, after = finding.where[0], finding.reference or 0, finding.current or 0
        is_threshold = len(finding.where) == 1 and test.op in ("<=", ">")
        if not is_threshold or after > before or before + after < 0.9 or self._pooled[test.column].isna().any():
            return finding
        finding = finding.saying(change="new" if before == 1 else "grew")
        return self._with_rule(finding, test.but(op=">" if test.op == "<=" else "<="))

    def _by_format(self, finding: Finding) -> Finding:
        """Images that were saved in grey also have no colour, but their one channel is the cause."""
        inside, along = matches(self._pooled, finding.where), finding.payload.moved_along
        for name in () if is_of_format(finding) else [name for name in along if plain_name(name) in FORMAT]:
            test = Condition(column=name, op="in", value=[int(self._pooled[name][inside].max())])
            if np.array_equal(inside, matches(self._pooled, [test])):
                others = [*finding.columns, *(other for other in along if other != name)]
                return self._with_rule(finding, test).saying(moved_along=others, median={})
        return finding

    def _inside(self, finding: Finding) -> np.ndarray | None:
        """Of the pooled rows. None for a finding that is neither on properties nor on copies."""
        if not isinstance(finding.payload, Repeated):
            return matches(self._pooled, finding.where) if self._on_properties(finding) else None
        digests = {side: np.array(table.media.digests) for side, table in self.context.tables.items()}
        copied = [digests[side][row] for side in SIDES for row in finding.rows[side]]
        return np.concatenate(
            [np.isin(digests[side][frame.index], copied) for side, frame in zip(SIDES, self.frames, strict=True)]
        )

    def _same_cause(self, one: Finding, first: Finding) -> bool:
        """Where a whole side changed, no reweighting takes the cause out, and the search finds it in each property."""
        if self._is_of_blanks(one) and self._is_of_blanks(first):
            return True
        own, others = self._inside(one), self._inside(first)
        if own is None or others is None or one.change * first.change <= 0:
            return False
        if {*map(plain_name, one.columns + first.columns)} == {"width", "height"}:
            return np.array_equal(own, others)
        fuller = (np.arange(len(own)) >= len(self.frames[0])) == (one.change > 0)
        if jaccard(own[fuller], others[fuller]) < _SAME_EXAMPLES:
            return False
        if isinstance(first.payload, Repeated):
            return True
        # How examples are saved is a fault of its own. So are a clip's pace and its pauses, unless it is only hiss.
        are_entangled = self.context.schema.modality == "image" or all(self._is_flat(it, fuller) for it in (one, first))
        return are_entangled and not (is_of_format(one) or is_of_format(first))

    def _is_flat(self, finding: Finding, side: np.ndarray) -> bool:
        """Whether its properties hardly vary on that side, as they do on the other."""
        own, usual = (self._pooled[finding.columns][rows].std().fillna(0) for rows in (side, ~side))
        return bool((own <= _FLAT * usual).all())

    def _described(self, finding: Finding, twins: list[str]) -> Finding:
        """With what the properties that moved along are like inside the rule, and outside it."""
        if (inside := self._inside(finding)) is None:
            return finding
        said = {*finding.columns, *self.context.schema.contents}
        names = [name for name in dict.fromkeys([*twins, *finding.payload.moved_along]) if name not in said]
        along = []
        for name in names:
            if name in self._pooled and (medians := self._pooled[name].groupby(inside).median()).nunique() == 2:
                elsewhere, median = Value.each(name, medians, "figure")
                along.append(Along(column=name, median=median, elsewhere=elsewhere))
        return finding.saying(moved_along=names, along=along)
