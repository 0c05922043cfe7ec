"""Score rewritten texts with the classifier that was fitted on their originals."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

import numpy as np

from dsdiff_ops.products.base import Context
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.study import TextSample, model_inputs
from dsdiff_ops.stats.text.classifier import Classifier, balanced_accuracy
from dsdiff_ops.stats.text.counted import count_attributes
from dsdiff_ops.stats.text.tokens import words


def accuracies(
    context: Context, study: TextSample, classifier: Classifier, new: Mapping[int, str]
) -> dict[str, float | None]:
    """`new` has the rewritten texts by input position."""
    offset, judge = len(study.rows["reference"]), Judge.of(context)
    rows = [row for row in study.rows["current"].tolist() if row in new]
    places = offset + np.searchsorted(study.rows["current"], rows)
    texts = [new[row] for row in rows]
    # The judge answers for the same rows as before, or its answers would change only by going missing.
    judged = set(judge.rows(context, "current").tolist())
    asked = [new[row] if row in judged else None for row in rows]
    judge.ask(context.home, [text for text in asked if text])
    counted, answers = count_attributes(texts), judge.answers(context.home, asked)
    said = classifier.said_current.copy()
    if rows:
        said[places] = classifier.rescore(places, texts, model_inputs(counted, answers))

    def updated(old: Mapping[str, np.ndarray], changed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        merged = {name: values.copy() for name, values in old.items()}
        for name, values in merged.items():
            values[places] = changed[name]
        return merged

    by_place = dict(zip(places.tolist(), texts, strict=True))
    refitted = replace(
        study,
        texts=[by_place.get(place, text) for place, text in enumerate(study.texts)],
        counted=updated(study.counted, counted),
        answers=updated(study.answers, answers),
    ).classifier(context.seed)
    return {
        "accuracy_before": balanced_accuracy(study.current, classifier.said_current),
        "accuracy_after": balanced_accuracy(study.current, said),
        "accuracy_refitted": balanced_accuracy(study.current, refitted.said_current) if refitted else None,
    }


def words_kept(versions: Mapping[str, str]) -> float | None:
    """A model can fool any classifier by writing something else altogether. This shows it."""
    shares = [len(old & {*words(new)}) / len(old) for text, new in versions.items() if (old := {*words(text)})]
    return fmean(shares) if shares else None
