"""Every attribute as a yes or no about one text, so that all can be listed by their shares (Table 5)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dsdiff_ops.model import SIDES
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import embeddings_of, group_name
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.study import TextSample
from dsdiff_ops.stats.embeddings.regions import changed_regions
from dsdiff_ops.stats.groups import Group, Trial, gain, said_once
from dsdiff_ops.stats.text.counted import CATEGORIES, NUMBERS
from dsdiff_ops.stats.text.phrases import changed_phrases

_SOURCES = 3  # the attributes fixed in advance, the phrases and the topics share alpha equally
_CUTS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Attribute:
    label: str
    source: str
    group: Group
    differs: bool = True


def list_attributes(context: Context, study: TextSample, trial: Trial) -> list[Attribute]:
    trial, fixed = trial.part(1 / _SOURCES), _counted(study) + _judged(context, study)
    listed = []
    for attribute in fixed:
        inside, known = attribute.group.inside, attribute.group.known
        share = 1 / (2 * len(fixed) * (len(_CUTS) if "above" in attribute.group.detail else 1))
        differs = trial.confirm(inside, known, attribute.group.rose(study.current), share) is not None
        listed.append(replace(attribute, differs=differs))
    phrases, topics = changed_phrases(study.texts, trial, context.seed), _topics(context, study, trial)
    found = phrases + topics
    for group in (found[place] for place in said_once(found, study.current)):
        if group.kind == "phrase":
            listed.append(Attribute(f"holds “{group.detail['phrase']}”", "discovered", group))
        else:
            named = ", ".join(f"“{phrase}”" for phrase in group.detail["phrases"])
            listed.append(Attribute(f"topic: {named or 'unnamed'}", "discovered", group))
    return listed


def _counted(study: TextSample) -> list[Attribute]:
    everywhere, listed = np.ones(len(study.texts), dtype=bool), []

    def add(label: str, inside: np.ndarray, score: np.ndarray | None, **detail: Any) -> None:
        listed.append(Attribute(label, "counted", Group("attribute", inside, everywhere, 1.0, score, detail)))

    for name in NUMBERS:
        values = study.counted[name]
        if np.ptp(values):
            cut = _best_cut(values, study.current)
            medians = {side: np.median(values[study.current == place]) for place, side in enumerate(SIDES)}
            add(f"{name} > {cut:g}", values > cut, values, attribute=name, above=cut, median=medians)
    for name in CATEGORIES:
        levels = sorted({*study.counted[name]})
        for level in levels if len(levels) > 1 else ():
            add(f"{name} is {level}", study.counted[name] == level, None, attribute=name, level=level)
    return listed


def _best_cut(values: np.ndarray, current: np.ndarray) -> float:
    """The pooled median to two digits, unless the sides differ clearly and much more at another quantile."""
    cuts = np.array([float(f"{cut:.2g}") for cut in np.quantile(values, _CUTS, method="lower")])
    cuts = np.where((cuts >= values.min()) & (cuts < values.max()), cuts, values[values < values.max()].max())
    counts = np.array([(values[current == side, None] > cuts).sum(axis=0) for side in (False, True)])
    gains, middle = np.abs(gain(counts, np.bincount(current))), len(_CUTS) // 2
    return float(cuts[gains.argmax() if gains.max() > 1.5 * gains[middle] + 6 else middle])


def _judged(context: Context, study: TextSample) -> list[Attribute]:
    model = Judge.of(context).model
    return [
        Attribute(
            question,
            "model-labelled",
            Group("judged", answer == 1, ~np.isnan(answer), 1.0, detail={"question": question, "model": model}),
        )
        for question, answer in study.answers.items()
    ]


def _topics(context: Context, study: TextSample, trial: Trial) -> list[Group]:
    if (embedded := embeddings_of(context)) is None:
        return []
    found = {side: np.isin(study.rows[side], embedded[side].rows) for side in SIDES}
    vectors = np.vstack([embedded[side].of(study.rows[side][found[side]]) for side in SIDES])
    known, topics = np.concatenate(list(found.values())), []
    for group in changed_regions(vectors, known, trial, context.seed, scan=True):
        if group.kind == "cluster":
            inside = group.inside & (study.current == group.rose(study.current))
            rows = (study.positions(np.flatnonzero(one)) for one in (inside, known & ~group.inside))
            topics.append(replace(group, kind="topic", detail=group_name(context, *rows)))
    return topics
