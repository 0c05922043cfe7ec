"""Every attribute as a yes or no about one text, so that all can be listed by their shares (Table 5)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsdiff_ops.engines.attributes.payloads import Attribute
from dsdiff_ops.model import SIDES, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import embeddings_of, group_name, property_name
from dsdiff_ops.products.text.payloads import Topic
from dsdiff_ops.products.text.properties import judged_groups, phrase_groups
from dsdiff_ops.products.text.study import TextSample
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.embeddings.regions import changed_regions
from dsdiff_ops.stats.groups import Group, gain, said_once
from dsdiff_ops.stats.text.counted import CATEGORIES, NUMBERS

_SOURCES = 3  # the attributes fixed in advance, the phrases and the topics share alpha equally
_CUTS = (0.05, 0.25, 0.5, 0.75, 0.95)  # a grid; its size is paid for in the test


@dataclass(frozen=True)
class Listed:
    label: str | Value
    source: str
    group: Group
    differs: bool = True

    @property
    def name(self) -> str:
        return self.group.payload.attribute if isinstance(self.group.payload, Attribute) else str(self.label)


def list_attributes(context: Context, study: TextSample, confirmer: Confirmer) -> list[Listed]:
    confirmer, fixed = confirmer.part(1 / _SOURCES), _counted(context, study)
    judged = zip(study.answers, judged_groups(context, study.answers), strict=True)
    fixed += [Listed(question, "model-labelled", group) for question, group in judged]
    listed = []
    for attribute in fixed:
        inside, known = attribute.group.inside, attribute.group.known
        cuts = len(_CUTS) if attribute.group.score is not None else 1
        differs = confirmer.confirm(inside, 1 / (len(fixed) * cuts), known) is not None
        listed.append(replace(attribute, differs=differs))
    found = phrase_groups(context, study.column, study.texts, confirmer) + _topics(context, study, confirmer)
    for group in (found[place] for place in said_once(found, study.current)):
        phrases = [phrase.raw for phrase in group.payload.highlights()]
        named = ", ".join(f"“{phrase}”" for phrase in phrases)
        label = f"holds {named}" if group.kind == "phrase" else f"topic: {named or 'unnamed'}"
        listed.append(Listed(Value.of(study.column, phrases, "phrase", label), "discovered", group))
    return listed


def _counted(context: Context, study: TextSample) -> list[Listed]:
    everywhere, listed = np.ones(len(study.texts), dtype=bool), list[Listed]()

    def add(label: str, inside: np.ndarray, score: np.ndarray | None, **fields: Any) -> None:
        own = property_name(context.schema, study.column, name)
        payload = Attribute(attribute=name, property=own, modality=context.schema.modality, **fields)
        listed.append(
            Listed(figure(label, label), "counted", Group("attribute", inside, everywhere, 1.0, score, payload))
        )

    def figure(raw: Any, label: str = "") -> Value:
        return Value.of(study.column, raw, "figure", label)

    for name in NUMBERS:
        values = study.counted[name]
        if np.ptp(values):
            cut = _best_cut(values, study.current)
            medians = {side: figure(np.median(values[study.current == place])) for place, side in enumerate(SIDES)}
            add(f"{name} > {cut:g}", values > cut, values, above=figure(cut), median=medians)
    for name in CATEGORIES:
        levels = sorted({*study.counted[name]})
        for level in levels if len(levels) > 1 else ():
            add(f"{name} is {level}", study.counted[name] == level, None, level=figure(level))
    return listed


def _best_cut(values: np.ndarray, current: np.ndarray) -> float:
    """The pooled median to two digits, unless the sides differ clearly and much more at another quantile."""
    cuts = np.array([float(f"{cut:.2g}") for cut in np.quantile(values, _CUTS, method="lower")])
    cuts = np.where((cuts >= values.min()) & (cuts < values.max()), cuts, values[values < values.max()].max())
    counts = np.array([(values[current == side, None] > cuts).sum(axis=0) for side in (False, True)])
    gains, middle = np.abs(gain(counts, np.bincount(current))), len(_CUTS) // 2
    return float(cuts[gains.argmax() if gains.max() > 1.5 * gains[middle] + 6 else middle])


def _topics(context: Context, study: TextSample, confirmer: Confirmer) -> list[Group]:
    if (embedded := embeddings_of(context)) is None:
        return []
    found = {side: np.isin(study.rows[side], embedded[side].rows) for side in SIDES}
    vectors = np.vstack([embedded[side].of(study.rows[side][found[side]]) for side in SIDES])
    known, topics = np.concatenate(list(found.values())), []
    for group in changed_regions(vectors, known, confirmer, context.seed, scan=True):
        if group.kind == "cluster":
            inside = group.inside & (study.current == group.rose(study.current))
            rows = (study.positions(np.flatnonzero(one)) for one in (inside, known & ~group.inside))
            payload = Topic(phrases=group_name(context, *rows), modality=context.schema.modality)
            topics.append(replace(group, kind="topic", payload=payload))
    return topics
