"""Tables 1 to 4 of the forest-cases paper, by 5-fold cross-validation: python -m benchmarks.forest_cases_paper [SET...]

Every setting is ForestCases' default, and the count of prototypes is tuned on the training folds alone.
"""

import io
import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.image import imread
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.common import data_file, data_table, print_table
from dsdiff_ops import ForestCases

Labelled = tuple[pd.DataFrame, pd.Series]
DISTANCES = ("l2", "original", "oob", "gap")
METHODS = ("k-medoids", "hdp")
MARGIN = 0.02
MEASURED_QUERIES = 400  # per fold, for Tables 3 and 4; F1 uses the whole fold

# Per set: Table 1, and then Table 2 in the order of METHODS and DISTANCES.
PAPER = {
    "diabetes": (0.760, (0.639, 0.771, 0.743, 0.752), (0.655, 0.758, 0.762, 0.784)),
    "blood_alcohol": (0.978, (0.912, 0.933, 0.940, 0.930), (0.854, 0.925, 0.863, 0.908)),
    "german_credit": (0.668, (0.549, 0.643, 0.557, 0.677), (0.590, 0.605, 0.601, 0.646)),
    "mnist": (0.989, (0.983, 0.986, 0.989, 0.986), (0.989, 0.986, 0.989, 0.989)),
}
# Table 3: outlier score, diversity, ood distance and compactness.
PAPER_GLOBAL = {
    "diabetes": ((19.46, 0.99, 0.24, 0.72), (18.59, 0.75, 0.25, 0.79), (93.94, 3.94, 0.51), (92.70, 3.87, 0.51)),
    "blood_alcohol": ((14.49, 1.11, 0.03, 0.71), (13.11, 1.45, 0.04, 0.78), (123.85, 3.16, 0.13), (126.09, 3.18, 0.13)),
    "german_credit": ((64.10, 0.99, 0.39, 0.87), (76.41, 2.43, 0.36, 0.83), (316.41, 4.09, 0.58), (322.89, 4.08, 0.60)),
    "mnist": ((4.77, 1.00, 0.07, 0.33), (5.03, 0.76, 0.11, 0.52), (5.40, 3.53, 0.22), (5.55, 3.52, 0.22)),
}
# Table 4, semi-factuals first: distance, sparsity, ood distance, robustness and diversity.
PAPER_LOCAL = {
    "diabetes": ((0.999, 0.127, 0.581, 59.4, 4.02), (0.614, 0.135, 0.429, 48.8, 3.74)),
    "blood_alcohol": ((1.000, 0.219, 0.199, 4.57, 3.40), (0.826, 0.384, 0.497, 2.68, 3.24)),
    "german_credit": ((0.999, 0.069, 0.648, 5.23, 4.13), (0.685, 0.118, 0.576, 3.94, 3.83)),
    "mnist": ((0.994, 0.026, 0.508, 4.72, 3.93), (0.947, 0.027, 0.852, 15.1, 3.58)),
}


def _split(frame: pd.DataFrame, target: str) -> Labelled:
    return frame.drop(columns=target), frame[target]


def diabetes() -> Labelled:
    frame = data_table("pima_diabetes/diabetes.csv")
    measured = (frame[["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]] > 0).all(axis=1)
    return _split(frame[measured], "Outcome")


def mnist() -> Labelled:
    frame = pd.read_parquet(data_file("mnist/mnist.parquet"), filters=[("label", "in", [4, 9])])
    return pd.DataFrame(np.array([imread(io.BytesIO(image)).ravel() for image in frame["image"]])), frame["label"]


SETS: dict[str, Callable[[], Labelled]] = {
    "diabetes": diabetes,
    "blood_alcohol": lambda: _split(data_table("blood_alcohol/blood_alcohol.csv"), "class"),
    "german_credit": lambda: _split(data_table("german_credit/german_credit.csv"), "class"),
    "mnist": mnist,
}


def one_fold(train: Labelled, test: Labelled) -> dict[str, float]:
    def score(model: ForestCases) -> float:
        return f1_score(test[1], model.predict(test[0]), average="weighted")

    default = ForestCases(random_state=0).fit(*train)
    # The variants wrap the default's forest, so that they differ in nothing else.
    encode, forest = default.encode, default.forest_
    reader = make_pipeline(FunctionTransformer(encode).fit(train[0]), forest)
    figures = {
        "forest": f1_score(test[1], forest.predict(encode(test[0])), average="weighted"),
        "one step": score(ForestCases(reader, steps=1, random_state=0).fit(*train)),
        "prototypes": len(default.prototypes_),
    }
    for method in METHODS:
        for distance in DISTANCES:
            model = default
            if (method, distance) != (default.method, default.distance):
                model = ForestCases(reader, method=method, distance=distance, random_state=0).fit(*train)
            figures[f"{method} {distance}"] = score(model)
            if distance == "gap":
                queries = test[0].sample(min(MEASURED_QUERIES, len(test[0])), random_state=0)
                measured = model.evaluate(queries, under=("l2", "gap", "original"))
                figures |= {f"{method} {key}": figure for key, figure in measured.items()}
    return figures


def cross_validated(name: str) -> pd.Series:
    X, y = SETS[name]()
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    return pd.DataFrame([one_fold((X.iloc[a], y.iloc[a]), (X.iloc[b], y.iloc[b])) for a, b in folds]).mean()


def _beside(ours: pd.Series, key: str, paper: float | None) -> str:
    """Ours under GAP / L2 / original proximity, and the paper's in brackets."""
    keys = (
        [key] if key in ours else [f"{key}/{under}" for under in ("gap", "l2", "original") if f"{key}/{under}" in ours]
    )
    figures = " / ".join(f"{ours[one]:,.0f}" if ours[one] >= 100 else f"{ours[one]:.3g}" for one in keys)
    return figures if paper is None else f"{figures} ({paper:g})"


def report(results: dict[str, pd.Series]) -> None:
    print("\nTables 1 and 2: weighted F1, with the paper's in brackets\n")
    rows = [["forest", *(f"{ours['forest']:.3f} ({PAPER[name][0]:.3f})" for name, ours in results.items())]]
    for m, method in enumerate(METHODS, 1):
        for d, distance in enumerate(DISTANCES):
            key = f"{method} {distance}"
            rows.append([key, *(f"{ours[key]:.3f} ({PAPER[name][m][d]:.3f})" for name, ours in results.items())])
    rows.append(["k-medoids gap, steps=1", *(f"{ours['one step']:.3f}" for ours in results.values())])
    rows.append(["prototypes, with defaults", *(f"{ours['prototypes']:.0f}" for ours in results.values())])
    print_table(["", *results], rows)

    print("\nTable 3: under GAP / L2 / original proximity, with the paper's in brackets\n")
    header = ["outlier_score", "diversity", "ood_distance", "compactness"]
    kinds = [(kind, method) for kind in ("prototypes", "critics") for method in METHODS]
    rows = []
    for name, ours in results.items():
        for (kind, method), paper in zip(kinds, PAPER_GLOBAL[name], strict=True):
            cells = [_beside(ours, f"{method} {kind}/{key}", p) for key, p in zip(header, (*paper, None), strict=False)]
            rows.append([name, f"{kind}, {method}", *cells])
    print_table(["set", "cases", *header], rows)

    print("\nTable 4: under GAP / L2 / original proximity, with the paper's in brackets\n")
    header = ["distance", "sparsity", "ood_distance", "robustness", "diversity"]
    rows = [
        [name, kind, *(_beside(ours, f"k-medoids {kind}/{key}", p) for key, p in zip(header, paper, strict=True))]
        for name, ours in results.items()
        for kind, paper in zip(("semifactuals", "counterfactuals"), PAPER_LOCAL[name], strict=True)
    ]
    print_table(["set", "cases", *header], rows)


def main() -> None:
    results = {name: cross_validated(name) for name in sys.argv[1:] or SETS}
    report(results)
    print(f"\n{time.process_time():.0f} s of CPU time.")
    if short := [name for name, ours in results.items() if ours["k-medoids gap"] < PAPER[name][1][3] - MARGIN]:
        raise SystemExit(f"More than {MARGIN} below the paper with default settings: {', '.join(short)}")


if __name__ == "__main__":
    main()
