"""Images, audio and signals on real data: `python -m benchmarks.media [CASE ...]`.

Vectors are kept in benchmarks/out/media between runs, so each example is encoded once. PRECISION=float32 sets theirs.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import dsdiff_ops
from benchmarks import media_data as data
from benchmarks.common import OUT, print_table
from dsdiff_ops.model import SIDES, Report
from dsdiff_ops.products.content.views import embeddings_of
from dsdiff_ops.runner import Run

Planted = tuple[str, pd.DataFrame, pd.DataFrame, np.ndarray]  # a name, both sides, and the rows that were changed
SEEDS = int(os.environ.get("SEEDS", 5))
HALVES = int(os.environ.get("HALVES", 25))


def audit(reference: pd.DataFrame, current: pd.DataFrame, *engines: str, **options: Any) -> Report:
    """Only the content is passed, so labels stay hidden."""
    (column,) = {"image", "audio", "signal"} & {*reference}
    if precision := os.environ.get("PRECISION"):
        options["settings"] = options.get("settings", {}) | {"embeddings": {"precision": precision}}
    report = dsdiff_ops.audit(reference[[column]], current[[column]], column=column, engines=engines or None, **options)
    assert all(state.status != "failed" for state in report.engines.values()), report.engines
    return report


def _drawn(frame: pd.DataFrame, count: int = 1_700) -> pd.DataFrame:
    return frame.sample(min(count, len(frame)), random_state=0)


def _kmeans_purity(report: Report, labels: dict[str, np.ndarray], seed: int) -> float:
    """As many centres on each side as it has prototypes, each shown by its nearest example and the next ten."""
    run, purities = Run(report.run_uri), []
    for side, embedded in (embeddings_of(run.context(run.plan())) or {}).items():
        count = sum(bool(finding.rows[side]) for finding in report.findings)
        for centre in KMeans(count, n_init=10, random_state=seed).fit(embedded.vectors).cluster_centers_:
            shown = labels[side][embedded.rows[np.argsort(-embedded.vectors @ centre)[:11]]]
            purities.append(np.mean(shown[1:] == shown[0]))
    return float(np.mean(purities))


def classes() -> None:
    """Five classes against the other five."""
    sets = {name: data.pictures(name) for name in ("office_caltech", "fashion_mnist")}
    sets["fashion_mnist"] = _drawn(sets["fashion_mnist"])
    sets["spoken_digits"] = _drawn(data.clips("spoken_digits"), 1_000).assign(label=lambda clips: clips["name"].str[0])
    rows = []
    for name, frame in sets.items():
        for seed in range(SEEDS):
            kinds = np.unique(frame["label"])
            first = frame["label"].isin((np.random.default_rng(seed).permutation(kinds) if seed else kinds)[:5])
            report = audit(frame[first], frame[~first], "summary", seed=seed)
            labels = {"reference": frame["label"][first].to_numpy(), "current": frame["label"][~first].to_numpy()}
            shown = [labels[side][one.rows[side]] for one in report.findings for side in SIDES if one.rows[side]]
            figures = [report.metrics[f"summary/{key}"] for key in ("aucc", "aucc_random", "accuracy")]
            purity = np.mean([one[1:] == one[0] for one in shown]), _kmeans_purity(report, labels, seed)
            rows.append(
                [name, seed, len(shown), len({one[0] for one in shown}), *(f"{one:.1f}" for one in figures[:2])]
                + [f"{one:.1%}" for one in (figures[2], *purity)]
            )
    print_table(["set", "split", "prototypes", "classes", "AUCC", "random", "accuracy", "purity", "k-means"], rows)


def _planted_images(seed: int) -> Iterator[Planted]:
    random = np.random.default_rng(seed)

    def with_tenth(name: str, usual: pd.DataFrame, change: Callable[[pd.Series], Any]) -> Planted:
        reference, current = (usual.iloc[rows].copy() for rows in random.permutation(len(usual))[:1400].reshape(2, -1))
        rows = random.choice(700, 70, replace=False)
        current.iloc[rows, current.columns.get_loc("image")] = list(change(current["image"].iloc[rows]))
        return name, reference, current, rows

    office = data.pictures("office_caltech")
    for name, frame in (("office_caltech", office), ("fashion_mnist", _drawn(data.pictures("fashion_mnist")))):
        is_new = frame["label"] == random.choice(np.unique(frame["label"]))
        new = frame["image"][is_new].sample(70, random_state=seed)
        yield with_tenth(f"{name}, a new class", frame[~is_new], lambda _, new=new: new)
    is_new = office["domain"] == "webcam"
    new = office["image"][is_new].sample(70, random_state=seed)
    from_the_web = office[office["domain"].isin(["amazon", "caltech"])]
    yield with_tenth("office_caltech, webcam among web pictures", from_the_web, lambda _: new)
    yield with_tenth("office_caltech, webcam among all others", office[~is_new], lambda _: new)
    is_new = office["domain"] == "dslr"
    new = office["image"][is_new].sample(70, random_state=seed)
    yield with_tenth("office_caltech, camera pictures among all others", office[~is_new], lambda _: new)
    for style, restyle in data.STYLES.items():
        yield with_tenth(f"office_caltech, {style}", office, lambda images, restyle=restyle: images.map(restyle))


def _planted_signals(seed: int) -> Iterator[Planted]:
    random = np.random.default_rng(seed)
    for name, signals in data.signal_sets().items():
        order, length = random.permutation(len(signals)), signals.shape[1] // 4
        count = min(500, 2 * len(signals) // 3)  # the reference gets what is left, up to as many
        for fault, plant in data.FAULTS.items():
            current, rows = signals[order[:count]], random.choice(count, count // 10, replace=False)
            for row in rows:
                plant(current[row], random.integers(3 * length), length)
            yield f"{name}, {fault}", data.as_signals(signals[order[count:][:500]]), data.as_signals(current), rows


def _planted(cases: Callable[[int], Iterator[Planted]]) -> None:
    results, counts = dict[str, list[float]](), dict[str, list[int]]()
    for seed in range(SEEDS):
        for name, reference, current, rows in cases(seed):
            report = audit(reference, current, "segments", seed=seed)
            top = report.findings[0].rows["current"] if report.verdict == "drift" else []
            results.setdefault(name, []).append(np.isin(top, rows).mean() if top else np.nan)
            counts.setdefault(name, []).append(len(report.deciding))
            print(f"{name}: {results[name][-1]:.0%}. {report.summary}", file=sys.stderr, flush=True)
    print_table(
        ["planted in 10%", "drift", "planted among the top finding's rows", "findings"],
        [
            [
                name,
                f"{np.isfinite(found).sum()} of {SEEDS}",
                ", ".join(f"{one:.0%}" for one in found if one >= 0),
                counts[name],
            ]
            for name, found in results.items()
        ],
    )


def planted_images() -> None:
    _planted(_planted_images)


def planted_signals() -> None:
    _planted(_planted_signals)


def halves() -> None:
    """Random halves of up to 1,000 examples, on which any `drift` is a false alarm."""
    sets = {name: data.pictures(name) for name in ("office_caltech", "breastmnist")}
    sets |= {"fashion_mnist": _drawn(data.pictures("fashion_mnist")), "ravdess": data.clips("ravdess")}
    sets |= {"spoken_digits": _drawn(data.clips("spoken_digits"), 1_000)}
    sets |= {name: data.as_signals(signals) for name, signals in data.signal_sets().items()}
    rows = []
    for name, frame in sets.items():
        alarms = np.zeros(2, dtype=int)
        for seed in range(HALVES):
            drawn = frame.sample(min(len(frame), 1_000), random_state=seed)
            report = audit(drawn.iloc[::2], drawn.iloc[1::2], "segments", "neighbourhoods", seed=seed)
            alarms += report.verdict == "drift", any(one.engine == "neighbourhoods" for one in report.findings)
            if report.findings:
                print(f"{name}, {seed}: {report.findings[0].text}", file=sys.stderr, flush=True)
        rows.append([name, HALVES, *alarms])
    rows.append(["all", *np.sum([row[1:] for row in rows], axis=0)])
    print_table(["set", "audits", "drift", "with a finding of neighbourhoods"], rows)


def _summary_figures(report: Report) -> str:
    return (
        "{summary/prototypes:.0f} prototypes, AUCC {summary/aucc:.1f} against {summary/aucc_random:.1f}, "
        "held-out accuracy {summary/accuracy:.1%}".format_map(report.metrics)
    )


def speech() -> None:
    report = audit(data.clips("ravdess"), data.synthetic_speech(192), out=OUT / "speech")
    print(report.summary, _summary_figures(report), sep="\n")
    print("The summary names the leading silence:", bool(re.search("leading silence", report.summary)))


def pulses() -> None:
    """Both sides are scaled to the range 0 to 1, as in the paper."""
    real = data.as_signals(data.unit_range(data.signal_sets()["ppg"]))
    simulated = data.as_signals(data.unit_range(data.simulated_pulses(len(real))))
    for method in ("kmeans", "network"):
        report = audit(real, simulated, settings={"prototypes": {"method": method}}, out=OUT / f"pulses-{method}")
        print(f"Prototypes by {method}. {report.summary}")
        print_table(
            ["NSPD", "finding"],
            [[f"{one.detail['nspd']:+.1%}", one.text] for one in report.findings if one.kind == "neighbourhood_share"],
        )


def breast() -> None:
    scans = data.pictures("breastmnist")
    for seed in range(SEEDS):
        report = audit(scans[scans["label"] == 1], scans[scans["label"] == 0], "summary", seed=seed)
        print(f"Seed {seed}: {_summary_figures(report)}")


CASES = {case.__name__: case for case in (classes, planted_images, planted_signals, halves, speech, pulses, breast)}

if __name__ == "__main__":
    os.environ["DSDIFF_HOME"] = str(OUT / "media")
    for case in sys.argv[1:] or CASES:
        print(f"\n## {case}\n", flush=True)
        CASES[case]()
