"""A sparse logistic model that tells the sides apart by readable attributes (Appendix E), scored on held-out texts."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dsdiff_ops.methods.segments.groups import gain
from dsdiff_ops.methods.text.corpus import Corpus, Grams
from dsdiff_ops.methods.text.tokens import words

FOLDS = 5
_PHRASES = 300
_LEAST_SPREAD = 0.2  # standardised, a rare flag would be cheap for the penalty and easy to overfit
_FARTHEST = 5.0


@dataclass(frozen=True)
class Fitted:
    phrases: dict[str, str]  # its words with spaces between them: as it was written
    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    intercept: float

    def says_current(self, table: np.ndarray) -> np.ndarray:
        return _standard(table, self.centre, self.scale) @ self.weights + self.intercept > 0


@dataclass(frozen=True)
class Classifier:
    """One model per fold, each with phrases of its own choosing. A text is scored by the model that never saw it."""

    names: list[str]
    models: dict[int, Fitted]
    fold: np.ndarray
    said_current: np.ndarray

    def rescore(self, rows: np.ndarray, texts: Sequence[str], attributes: Mapping[str, np.ndarray]) -> np.ndarray:
        """Score new versions of these rows, each by the model that scored the original."""
        spaced, said = [f" {' '.join(words(text))} " for text in texts], np.zeros(len(rows), dtype=bool)
        table = np.column_stack([attributes.get(name, np.zeros(len(rows))) for name in self.names])
        for number, model in self.models.items():
            own = np.flatnonzero(self.fold[rows] == number)
            held = np.array([[f" {phrase} " in spaced[at] for phrase in model.phrases] for at in own])
            said[own] = model.says_current(np.hstack([table[own], held.reshape(len(own), len(model.phrases))]))
        return said

    def weights(self) -> list[tuple[str, bool, float]]:
        """Name, whether it is a phrase, and mean weight per standard deviation; the heaviest first."""
        totals: dict[tuple[str, bool], float] = {}
        for model in self.models.values():
            keys = [(name, False) for name in self.names] + [(phrase, True) for phrase in model.phrases.values()]
            for key, weight in zip(keys, model.weights, strict=True):
                totals[key] = totals.get(key, 0.0) + weight / len(self.models)
        return sorted(((*key, weight) for key, weight in totals.items() if weight), key=lambda one: -abs(one[2]))


def balanced_accuracy(current: np.ndarray, said_current: np.ndarray) -> float:
    return float((said_current[current].mean() + 1 - said_current[~current].mean()) / 2)


def fit_classifier(
    texts: Sequence[str], attributes: Mapping[str, np.ndarray], current: np.ndarray, fold: np.ndarray
) -> Classifier | None:
    """None if some fold would leave a side with nothing to fit on."""
    if any(np.bincount(current[fold != number], minlength=2).min() < FOLDS for number in range(FOLDS)):
        return None
    corpus, table = Corpus(texts), np.column_stack(list(attributes.values()))
    grams = corpus.grams(3, max(5, len(texts) // 500))
    models, said = {}, np.zeros(len(texts), dtype=bool)
    for number in np.unique(fold).tolist():
        fitted = fold != number
        chosen = _telling(grams, fitted, current)
        full = np.hstack([table, grams.held[:, chosen].toarray()])
        runs = zip(grams.start[chosen], grams.length[chosen], strict=True)
        phrases = {" ".join(corpus.words_at(*run)): corpus.quote(*run).lower() for run in runs}
        models[number] = _fit(full[fitted], current[fitted], phrases)
        said[~fitted] = models[number].says_current(full[~fitted])
    return Classifier(list(attributes), models, fold, said)


def _telling(grams: Grams, rows: np.ndarray, current: np.ndarray) -> np.ndarray:
    """The best phrases of each side: where one side's texts are longer, it would otherwise have them all."""
    gains = gain(grams.counts_by_side(rows, current), np.bincount(current[rows]))
    order = np.argsort(gains, kind="stable")
    return np.unique(np.concatenate([order[: _PHRASES // 2], order[-_PHRASES // 2 :]]))


def _standard(table: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """An unknown value sits at the centre, and so speaks for neither side."""
    return np.nan_to_num((table - centre) / scale).clip(-_FARTHEST, _FARTHEST)


def _fit(table: np.ndarray, current: np.ndarray, phrases: dict[str, str]) -> Fitted:
    from sklearn.linear_model import LogisticRegression

    rows, columns = table.shape
    penalty = 0.25 * np.sqrt(np.log(columns) / rows)  # the lasso's usual rate, so that nothing is tuned on the data
    with warnings.catch_warnings(action="ignore"):  # of a question that has no answer at all
        centre, scale = np.nanmean(table, axis=0), np.fmax(np.nanstd(table, axis=0), _LEAST_SPREAD)
        model = LogisticRegression(
            C=1 / (penalty * rows), l1_ratio=1, solver="liblinear", class_weight="balanced", tol=1e-3, random_state=0
        ).fit(_standard(table, centre, scale), current)
    return Fitted(phrases, centre, scale, model.coef_[0], float(model.intercept_[0]))
