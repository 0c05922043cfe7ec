"""The scikit-learn face of forest cases."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dsdiff_ops.engines.cases.forest import factuals, measures
from dsdiff_ops.engines.cases.forest.casebook import Casebook, unwrapped
from dsdiff_ops.engines.cases.forest.matrix import proximity_matrix
from dsdiff_ops.engines.cases.forest.nudges import nudged
from dsdiff_ops.engines.cases.forest.picture import picture
from dsdiff_ops.engines.cases.forest.prototypes import choose_critics, choose_prototypes, nearest_prototype
from dsdiff_ops.engines.cases.forest.rows import Rows, at_most
from dsdiff_ops.engines.cases.forest.selection import METHODS
from dsdiff_ops.engines.cases.forest.spaces import DISTANCES
from dsdiff_ops.errors import InputError, listed, suggestion
from dsdiff_ops.model import Scatter

_MOST_DRAWN = 50_000  # rows per tree of the default forest; growing the trees is most of the time
_NUDGED_ROWS = 100


class ForestCases(ClassifierMixin, BaseEstimator):
    """Explain a random forest by real rows: prototypes, critics, counter-factuals and semi-factuals.

    `X` is an array of numbers, or a DataFrame that may also hold categories, text labels and dates. Any cell may be
    missing. Methods whose `X` is optional answer for the training rows, out of bag, when it is left out.

    Parameters
    ----------
    forest : RandomForestClassifier, ExtraTreesClassifier, or a Pipeline that ends in one, optional
        A fitted one is used as it is, and `fit` must get the rows that it was fitted on. Otherwise a copy is fitted.
    distance : {"gap", "oob", "original", "l2"}
        Ties are settled by L2 on standardised columns, then by position.
    method : {"k-medoids", "hdp"}
        How prototypes are picked; "hdp" is high-density points.
    n_prototypes : int, optional
        Per class. By default the count is tuned for nearest-prototype F1 on the training rows, up to 20 per class on
        average, and larger classes get more.
    n_critics : int, optional
        In all. By default as many as there are prototypes.
    steps : int
        How many proximities long the path from a row to a prototype is. The paper uses 1.
    n_estimators : int, optional
        Trees of the default forest. By default 300, falling to 100 on large data.
    n_jobs : int, optional
        Threads that grow the default forest; -1 is all cores. No result depends on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    forest_ : the fitted forest
    classes_ : ndarray
    prototypes_, critics_ : ndarray of positions in the training data
    prototype_classes_ : ndarray, the class of each prototype
    tuning_scores_ : dict, the weighted F1 of each total count of prototypes that was tried
    """

    def __init__(
        self,
        forest: Any = None,
        *,
        distance: str = "gap",
        method: str = "k-medoids",
        n_prototypes: int | None = None,
        n_critics: int | None = None,
        steps: int = 2,
        n_estimators: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.forest = forest
        self.distance = distance
        self.method = method
        self.n_prototypes = n_prototypes
        self.n_critics = n_critics
        self.steps = steps
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._check_settings()
        frame, y = self._frame(X, reset=True), self._target(y)
        check_consistent_length(frame, y)
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        book = Casebook(frame, y, self._model(len(frame)))
        space = book.space(self.distance)
        self._book, self._space, self.forest_, self.classes_ = book, space, book.forest, book.classes
        self.prototypes_, self.tuning_scores_ = choose_prototypes(
            book, space, self.method, self.n_prototypes, self.steps, self._random()
        )
        self.prototype_classes_ = self.classes_[book.labels[self.prototypes_]]
        critics = len(self.prototypes_) if self.n_critics is None else self.n_critics
        self.critics_ = choose_critics(book, space, self.prototypes_, book.train.positions, critics)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row's nearest prototype."""
        nearest = self.nearest_prototypes(X)
        return self.classes_[self._book.labels[nearest]]

    def nearest_prototypes(self, X: Any = None) -> np.ndarray:
        """Per row, the training position of its nearest prototype."""
        return self._nearest(self._rows(X))

    def counterfactuals(self, X: Any = None, y: Any = None) -> np.ndarray:
        """Per row, the position of the nearest training row with another label than `y`.

        `y` defaults to the forest's prediction.
        """
        rows = self._rows(X)
        return factuals.counterfactuals(self._book, self._space, rows, self._labels(rows, y))

    def semifactuals(self, X: Any = None, y: Any = None) -> np.ndarray:
        """Per row, the position of the farthest training row with the label `y`.

        `y` defaults to the forest's prediction.
        """
        rows = self._rows(X)
        return factuals.semifactuals(self._book, self._space, rows, self._labels(rows, y))

    def proximities(self, X: Any = None, *, nearest: int | None = None) -> sparse.csr_matrix:
        """Rows by training rows. `nearest` keeps only that many per row, which bounds the size whatever the forest."""
        rows = self._rows(X)
        _check_count("nearest", nearest, 1)
        return proximity_matrix(self._space, rows, nearest)

    def encode(self, X: Any) -> Any:
        """`X` as `forest_` reads it, for calls such as `cases.forest_.predict_proba(cases.encode(X))`."""
        frame = self._frame(X)
        return self._book.forest_input(frame, self._book.encoder.cells(frame))

    def evaluate(
        self, X: Any, y: Any = None, *, under: Sequence[str] = ("l2", "gap"), radius: float = 0.1, nudges: int = 5
    ) -> dict[str, float]:
        """The paper's measures with `X` as the queries, under keys such as "critics/diversity/gap".

        `y`, the true labels, adds the F1 scores. Robustness moves up to 100 of the rows `nudges` times each, by
        `radius` standard deviations. With no critics, their keys are absent.
        """
        frame, random = self._frame(X), self._random()
        _check_count("nudges", nudges, 1)
        book, rows = self._book, self._book.new_rows(frame)
        labels, figures = self._labels(rows, None), {}
        if y is not None:
            check_consistent_length(frame, y)
            for name, guessed in (("forest", labels), ("prototypes", book.labels[self._nearest(rows)])):
                figures[f"{name}/f1"] = float(f1_score(y, self.classes_[guessed], average="weighted"))
        few = at_most(_NUDGED_ROWS, np.arange(len(rows)), random)
        copies = [book.new_rows(nudged(book.encoder, frame.iloc[few], radius, random)) for _ in range(nudges)]
        cases = {"prototypes": self.prototypes_, "critics": self.critics_}
        paths = {"prototypes": [self._nearest(some) for some in (rows[few], *copies)]}
        for search in (factuals.counterfactuals, factuals.semifactuals):
            kind, find = search.__name__, partial(search, book, self._space)
            cases[kind] = find(rows, labels)
            paths[kind] = [cases[kind][few], *(find(copy, labels[few]) for copy in copies)]
        figures |= measures.summary(book, under, rows, cases, self._represented())
        return dict(sorted((figures | measures.robustness_summary(book, under, rows[few], copies, paths)).items()))

    def picture(self, query: Any = None, y: Any = None, *, rows: int = 400, critics: int = 3) -> Scatter:
        """An MDS map of at most `rows` training rows, with the prototypes (P) and the first critics (C) marked.

        A `query` of one row is marked too, with its counter-factual and semi-factual.
        """
        check_is_fitted(self)
        _check_count("rows", rows, 2)
        cases = {f"P{number}": at for number, at in enumerate(self.prototypes_, 1)}
        cases |= {f"C{number}": at for number, at in enumerate(self.critics_[:critics], 1)}
        marks = {}
        if query is not None:
            marks["query"] = self._rows(query)
            if len(marks["query"]) != 1:
                raise InputError(f"The picture takes one query, not {len(query):,}. Pass X[[i]] or X.iloc[[i]].")
            cases["counter-factual"], cases["semi-factual"] = (
                *self.counterfactuals(query, y),
                *self.semifactuals(query, y),
            )
        marks |= {label: self._book.train[np.array([at])] for label, at in cases.items()}
        return picture(self._book, self._space, marks, list(map(str, self.classes_)), rows, self._random())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "critics_")

    def _check_settings(self) -> None:
        for name, choices in (("distance", DISTANCES), ("method", tuple(METHODS))):
            if (chosen := getattr(self, name)) not in choices:
                raise InputError(f"There is no {name} {chosen!r}. {suggestion(str(chosen), choices)}")
        for name, lowest in (("n_prototypes", 1), ("n_critics", 0), ("n_estimators", 1)):
            _check_count(name, getattr(self, name), lowest)
        _check_count("steps", self.steps or 0, 1)

    def _model(self, rows: int) -> Any:
        if self.forest is None:
            trees = self.n_estimators or int(np.clip(3e6 / rows, 100, 300))
            drawn = _MOST_DRAWN if rows > _MOST_DRAWN else None
            return RandomForestClassifier(
                trees, max_samples=drawn, oob_score=True, n_jobs=self.n_jobs, random_state=self._seed
            )
        model, forest = unwrapped(self.forest)
        if not hasattr(forest, "estimators_"):
            model, forest = unwrapped(clone(model))
            seed = self._seed if forest.random_state is None else forest.random_state
            forest.set_params(oob_score=forest.oob_score or forest.bootstrap, random_state=seed)
        return model

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self)
        if (
            isinstance(X, np.ndarray)
            and X.ndim == 2
            and X.dtype.kind in "OU"
            and any(isinstance(c, str) for c in X.flat)
        ):
            X = pd.DataFrame(X)
        if isinstance(X, pd.Series):
            raise InputError("X is a Series. Pass a DataFrame: X.iloc[[i]] for one row, or X[[name]] for one column.")
        if not isinstance(X, pd.DataFrame):
            return pd.DataFrame(validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite=False))
        if X.empty:
            raise InputError(f"X is empty: it has {len(X):,} rows and {X.shape[1]:,} columns.")
        if not reset:
            self._check_order(X.columns.tolist())
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _check_order(self, names: list[Any]) -> None:
        """scikit-learn checks only names that are text."""
        fitted = [column.name for column in self._book.encoder.columns]
        if names != fitted and set(names) == set(fitted) and not hasattr(self, "feature_names_in_"):
            raise InputError(f"X has its columns in another order than in training. Order them as {listed(fitted)}.")

    def _target(self, y: Any) -> np.ndarray:
        if y is None:
            raise InputError("ForestCases requires y to be passed, but the target y is None.")
        if not sparse.issparse(y) and (missing := int(pd.isna(np.asarray(y)).sum())):
            raise InputError(f"y is missing (NaN) in {missing:,} rows. Drop those rows, or give them a label.")
        y = column_or_1d(y.astype(object).infer_objects() if isinstance(y, pd.Series) else y, warn=True)
        check_classification_targets(y)
        if len(classes := np.unique(y)) < 2:
            raise InputError(f"y has only one class, {listed(classes.tolist())}. Cases need two or more to contrast.")
        return y

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self._book.train if X is None else self._book.new_rows(self._frame(X))

    def _labels(self, rows: Rows, y: Any) -> np.ndarray:
        if y is None:
            return self._book.votes(rows).argmax(axis=1)
        given = np.asarray(y, dtype=object).ravel()
        if len(given) != len(rows):
            raise InputError(f"y has {len(given):,} labels for {len(rows):,} rows. Give one label per row.")
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in dict.fromkeys(given) if label not in places]:
            raise InputError(f"y holds {listed(unknown)}, but the classes in training were {listed(places)}.")
        return np.array([places[label] for label in given])

    def _nearest(self, rows: Rows) -> np.ndarray:
        return self.prototypes_[nearest_prototype(self._book, self._space, rows, self.prototypes_, self.steps)]

    def _represented(self) -> tuple[np.ndarray, np.ndarray]:
        """The training rows whose nearest prototype is of their own class, and that prototype."""
        nearest = self._nearest(self._book.train)
        members = np.flatnonzero(self._book.labels[nearest] == self._book.labels)
        return members, nearest[members]


def _check_count(name: str, count: Any, lowest: int) -> None:
    if count is not None and (not isinstance(count, Integral) or count < lowest):
        raise InputError(f"`{name}` must be a whole number of at least {lowest}, not {count!r}.")
