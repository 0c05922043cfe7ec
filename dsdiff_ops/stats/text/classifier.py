"""A sparse logistic model that tells the sides apart by readable attributes (Appendix E), scored on held-out texts."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dsdiff_ops.stats.groups import gain
from dsdiff_ops.stats.text.corpus import Corpus
from dsdiff_ops.stats.text.tokens import words

Source = Literal["given", "list", "phrase"]
FOLDS = 5
_LONGEST = 3
_PENALTY = 0.15  # set by hand; see benchmarks.text
_PHRASES = 15  # per side, each with a weight of its own
_LISTED = 200  # per side, in the list that has one weight
_NAMING = 5
_LEAST_SPREAD = 0.2  # standardised, a rare flag would be cheap for the penalty and easy to overfit
_FARTHEST = 5.0  # standard deviations; a convention for outliers


@dataclass(frozen=True)
class Fitted:
    """Its columns are the attributes, the rates of the two sides' word lists, and the phrases."""

    lists: list[list[str]]  # the reference's typical words and the current side's, the most typical first
    phrases: dict[str, str]  # its words with spaces between them: as it was written
    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    intercept: float
    leans: np.ndarray  # how much more of each column the current side has

    def says_current(self, table: np.ndarray) -> np.ndarray:
        return _standard(table, self.centre, self.scale) @ self.weights + self.intercept > 0

    def discovered(self, text: str) -> list[float]:
        """The columns after the attributes, for a new text."""
        found = words(text)
        held = {" ".join(found[at : at + length]) for length in range(1, _LONGEST + 1) for at in range(len(found))}
        rates = [_rate(len(held.intersection(listed)), len(found)) for listed in self.lists]
        return [*rates, *(phrase in held for phrase in self.phrases)]


@dataclass(frozen=True)
class Classifier:
    """One model per fold, each with words of its own choosing. A text is scored by the model that never saw it."""

    names: list[str]
    models: dict[int, Fitted]
    fold: np.ndarray
    said_current: np.ndarray

    def rescore(self, rows: np.ndarray, texts: Sequence[str], attributes: Mapping[str, np.ndarray]) -> np.ndarray:
        """Score new versions of these rows, each by the model that scored the original."""
        table = np.column_stack([attributes.get(name, np.zeros(len(rows))) for name in self.names])
        said = np.zeros(len(rows), dtype=bool)
        for number, model in self.models.items():
            if len(own := np.flatnonzero(self.fold[rows] == number)):
                said[own] = model.says_current(
                    np.hstack([table[own], [model.discovered(texts[at]) for at in own.tolist()]])
                )
        return said

    def weights(self) -> list[tuple[str, Source, float]]:
        """Name, source, and mean weight per standard deviation; the heaviest first. A list is named by its head.

        A column that overlaps with another can get a weight against its own side. That would mislead, and is left out.
        """
        totals: dict[tuple[str, Source], np.ndarray] = {}
        heads = [_head(listed) for listed in next(iter(self.models.values())).lists]
        for model in self.models.values():
            named: dict[Source, Iterable[str]] = {"given": self.names, "list": heads, "phrase": model.phrases.values()}
            keys = [(name, source) for source, names in named.items() for name in names]
            for key, own in zip(keys, np.column_stack([model.weights, model.leans]), strict=True):
                totals[key] = totals.get(key, 0.0) + own / len(self.models)
        telling = ((*key, float(weight)) for key, (weight, lean) in totals.items() if weight * lean > 0)
        return sorted(telling, key=lambda one: -abs(one[2]))


def balanced_accuracy(current: np.ndarray, said_current: np.ndarray) -> float:
    return float((said_current[current].mean() + 1 - said_current[~current].mean()) / 2)


def fit_classifier(
    texts: Sequence[str], attributes: Mapping[str, np.ndarray], current: np.ndarray, fold: np.ndarray
) -> Classifier | None:
    """None if some fold would leave a side with nothing to fit on."""
    if any(np.bincount(current[fold != number], minlength=2).min() < FOLDS for number in range(FOLDS)):
        return None
    corpus, table = Corpus(texts), np.column_stack(list(attributes.values()))
    grams = corpus.grams(_LONGEST, max(3, len(texts) // 1_000))
    counts = {number: grams.counts_by_side(fold == number, current) for number in np.unique(fold).tolist()}

    def key(gram: int) -> str:
        return " ".join(corpus.words_at(grams.start[gram], grams.length[gram]))

    def counted_without(*numbers: int) -> np.ndarray:
        return sum((one for number, one in counts.items() if number not in numbers), 0 * counts[numbers[0]])

    models, said = {}, np.zeros(len(texts), dtype=bool)
    for number in counts:
        fitted, rates = fold != number, np.zeros((len(texts), 2))
        for other in counts:
            # A list that was chosen on a text flatters it, and the model would come to trust the list too much.
            for side, listed in enumerate(_typical(counted_without(number, other), _LISTED)):
                rates[fold == other, side] = _rate(grams.held[:, listed].sum(axis=1), corpus.lengths)[fold == other]
        chosen = np.concatenate(_typical(counted_without(number), _PHRASES))
        full = np.hstack([table, rates, grams.held[:, chosen].toarray()])
        lists = [[*map(key, listed)] for listed in _typical(counted_without(number), _LISTED)]
        phrases = {key(gram): corpus.quote(grams.start[gram], grams.length[gram]).lower() for gram in chosen}
        models[number] = Fitted(lists, phrases, *_fit(full[fitted], current[fitted]))
        said[~fitted] = models[number].says_current(full[~fitted])
    return Classifier(list(attributes), models, fold, said)


def _typical(counts: np.ndarray, most: int) -> list[np.ndarray]:
    """Each side's most typical phrases. Shares are of all phrases, as longer texts would have more of each."""
    gains = gain(counts, counts.sum(axis=1))
    return [np.argsort(-own, kind="stable")[: min(most, np.sum(own > 0))] for own in (-gains, gains)]


def _head(listed: list[str]) -> str:
    head: list[str] = []
    for phrase in listed:
        if len(head) < _NAMING and not {*phrase.split()} & {*" ".join(head).split()}:
            head.append(phrase)
    return ", ".join(f"“{phrase}”" for phrase in head)


def _rate(count: Any, length: Any) -> Any:
    return np.log1p(100 * count / np.maximum(length, 1))


def _standard(table: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """An unknown value sits at the centre, and so speaks for neither side."""
    return np.nan_to_num((table - centre) / scale).clip(-_FARTHEST, _FARTHEST)


def _fit(table: np.ndarray, current: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    rows, columns = table.shape
    penalty = _PENALTY * np.sqrt(np.log(columns) / rows)  # the lasso's usual rate
    with warnings.catch_warnings(action="ignore"):  # of a question that has no answer at all
        centre, scale = np.nanmean(table, axis=0), np.fmax(np.nanstd(table, axis=0), _LEAST_SPREAD)
        model = LogisticRegression(
            C=1 / (penalty * rows), l1_ratio=1, solver="liblinear", class_weight="balanced", tol=1e-3, random_state=0
        ).fit(standard := _standard(table, centre, scale), current)
    leans = standard[current].mean(axis=0) - standard[~current].mean(axis=0)
    return centre, scale, model.coef_[0], float(model.intercept_[0]), leans
