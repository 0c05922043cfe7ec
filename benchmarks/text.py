"""The figures of docs/text.md.  python -m benchmarks.text [PART ...]"""

import argparse
import os
import re
import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.common import DSDIFF, cold_home, data_table, measure, print_table
from dsdiff_ops import Report, audit
from dsdiff_ops.products.text import embeddings
from dsdiff_ops.rewriting import rewrite

SENTENCES = (
    "This answer is for information only and is not professional advice.",
    "Let me know if you have any other questions.",
    "Sent from my phone.",
    "Please verify these details with an official source before you rely on them.",
    "It is important to note that this may not be the case.",
)
# A topic's texts are chosen by their question or source. It is new, so no other text may mention it.
TOPICS = {
    "sport": r"football|baseball|basketball|nba|nfl|super bowl|world series|olympic|world cup|hockey|soccer|league",
    "music": r"\bsang\b|\bsings?\b|song|album|\bband\b|singer|music",
    "war": r"\bwar\b|battle|\bww|army|military",
    "film": r"movie|film|actor|episode|season|who play",
    "computing": r"computer|software|algorithm|programming",
    "money": r"\btax|invest|stock|\bloan|credit|\bbank",
}
NO_EMBEDDINGS = {"text_embeddings": {"model": None}}


def without_giveaways(text: str) -> str:
    """Undo the quirks that SOURCE.md lists, and every line break: the tokenised spacing, escapes and placeholders."""
    text = re.sub(r"\\+[nrt]|URL_\d+", " ", text).replace("\\", "")
    text = re.sub(r"\s+(?=[,.;:!?%)\]]|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b)|(?<=[(\[$])\s+", "", text)
    text = re.sub(r'"\s*([^"]*?)\s*"', r'"\1"', re.sub(r"(?<=\w) ([-/]) (?=\w)", r"\1", text))
    return " ".join(re.sub(r"(?<=[a-z)][.:!?])(?=[A-Z])", " ", text).split())  # where a line break was dropped


def hc3() -> pd.DataFrame:
    both = pd.concat(map(data_table, ("hc3/hc3_openqa_wiki.csv.gz", "hc3/hc3_eli5_finance_sample.csv")))
    return both.assign(text=both["text"].map(without_giveaways)).reset_index(drop=True)


def compare(reference: Sequence[str], current: Sequence[str], engine: str = "segments", **options: object) -> Report:
    frames = (pd.DataFrame({"text": list(texts)}) for texts in (reference, current))
    return audit(*frames, column="text", engines=[engine], **options)


def remember_embeddings() -> None:
    """Hundreds of audits draw on the same texts, and a text's vector depends on it alone."""
    embed, known = embeddings.embed_texts, {}

    def remembering(texts: Sequence[str], *model: object) -> np.ndarray:
        if new := list(set(texts) - set(known)):
            known.update(zip(new, embed(new, *model), strict=True))
        return np.array([known[text] for text in texts])

    embeddings.embed_texts = remembering


def accuracy(runs: int | None) -> None:
    rows, everything = [], hc3()
    for sources in (["reddit_eli5", "finance"], ["open_qa", "wiki_csai"], ["open_qa"], ["wiki_csai"]):
        part = everything[everything["source"].isin(sources)]
        human, model = (part.loc[part["author"] == author, ["text", "question"]] for author in ("human", "chatgpt"))
        options = {"column": "text", "group": "question", "engines": ["attributes"], "settings": NO_EMBEDDINGS}
        figures = [
            audit(human, model, seed=seed, **options).metrics["attributes/accuracy"] for seed in range(runs or 2)
        ]
        rows.append([", ".join(sources), len(human), len(model), f"{min(figures):.3f} to {max(figures):.3f}"])
    print_table(["HC3 source", "Human", "ChatGPT", "Accuracy"], rows)


def pools() -> list[np.ndarray]:
    everything = hc3()
    once = everything.drop_duplicates(["question", "author"])
    kinds = [once[(once["source"] == "open_qa") & (once["author"] == author)] for author in ("human", "chatgpt")]
    return [one["text"].to_numpy() for one in (*kinds, once[once["source"] == "wiki_csai"], everything)]


def sentence(runs: int | None) -> None:
    texts, outcomes = pools(), []
    for seed in range(runs or 20):
        random, added = np.random.default_rng(seed), SENTENCES[seed % len(SENTENCES)]
        reference, current = np.split(random.permutation(texts[seed % len(texts)])[:600], 2)
        for row in range(36):
            parts = re.split(r"(?<=[.!?]) ", current[row])
            parts.insert([len(parts), 0, random.integers(len(parts) + 1)][seed % 3], added)
            current[row] = " ".join(parts)
        report = compare(reference, current, seed=seed)
        quoted = any(added.rstrip(".") in finding.text for finding in report.findings[:2])
        outcomes.append([report.verdict == "drift", quoted, len(report.findings) == 1])
        if not all(outcomes[-1]):
            print(seed, added, report.summary, file=sys.stderr)
    print_table(
        ["Runs", "Drift", "Quoted whole in the top two", "The only finding"], [[len(outcomes), *np.sum(outcomes, 0)]]
    )


def names_it(report: Report, planted: Sequence[str], others: Sequence[str]) -> bool:
    """A top-two finding has phrases, and most of them are five times as common in the planted texts."""

    def share(phrase: str, texts: Sequence[str]) -> float:
        return float(np.mean([phrase.lower() in text.lower() for text in texts]))

    for finding in report.findings[:2]:
        phrases = [*finding.detail.get("phrases", ()), *filter(None, [finding.detail.get("phrase")])]
        if phrases and np.mean([share(one, planted) > 5 * share(one, others) for one in phrases]) > 0.5:
            return True
    return False


def topic(runs: int | None) -> None:
    answers = hc3().drop_duplicates("text")
    general = answers.query("author == 'chatgpt' and source == 'open_qa'")
    own = {
        "computing": answers.query("author == 'chatgpt' and source == 'wiki_csai'"),
        "money": answers.query("source == 'finance'"),
    }
    cases = {}
    for name, pattern in TOPICS.items():
        asked, mentioned = (general[column].str.contains(pattern, case=False) for column in ("question", "text"))
        cases[name] = own.get(name, general[asked]), general[~asked & ~mentioned]
    rows = []
    for size, settings in ((300, None), (500, None), (500, NO_EMBEDDINGS)):
        outcomes = []
        for seed in range(runs or 12):
            name = list(cases)[seed % len(cases)]
            new, old = (part["text"].sample(frac=1, random_state=seed).tolist() for part in cases[name])
            planted = new[: size // 10]
            others = old[: 2 * size - len(planted)]
            report = compare(others[:size], planted + others[size:], seed=seed, settings=settings)
            outcomes.append([report.verdict == "drift", names_it(report, planted, others)])
            print(size, name, outcomes[-1], report.summary, file=sys.stderr)
        rows.append([size, "no" if settings else "yes", len(outcomes), *np.sum(outcomes, 0)])
    print_table(["Texts per side", "Embeddings", "Runs", "Drift", "Named by its own phrases"], rows)


def calm(runs: int | None) -> None:
    texts, alarms = pools(), 0
    for seed in range(runs or 132):
        size = (100, 200, 300, 500, 150)[seed % 5]
        halves = np.split(np.random.default_rng(seed).permutation(texts[seed % len(texts)])[: 2 * size], 2)
        if (report := compare(*halves, seed=seed)).verdict != "no_drift":
            alarms += 1
            print(seed, report.summary, file=sys.stderr)
    print_table(["Random halves", "False alarms"], [[seed + 1, alarms]])


def scale(runs: int | None) -> None:
    """HC3 is too small, so each text is six of its sentences, drawn at random."""
    parts = np.array([part for text in hc3()["text"] for part in re.split(r"(?<=[.!?]) ", text)], dtype=object)
    random, rows = np.random.default_rng(0), []
    for size in [50_000] * (runs or 1):
        with cold_home() as home:
            for side, share in (("reference", 0), ("current", 0.12)):
                texts = [
                    " ".join([*six, *SENTENCES[: random.random() < share]]) for six in random.choice(parts, (size, 6))
                ]
                pd.DataFrame({"text": texts}).to_json(home / f"{side}.jsonl", orient="records", lines=True)
            before = sum(os.times()[2:4])
            cost = measure(*DSDIFF, "audit", home / "reference.jsonl", home / "current.jsonl", "--no-mlflow")
        length = np.mean([len(text.split()) for text in texts])
        rows.append(
            [
                f"{size:,}",
                f"{length:.0f}",
                f"{cost.seconds:.0f}",
                f"{sum(os.times()[2:4]) - before:.0f}",
                f"{cost.megabytes:,.0f}",
                SENTENCES[0] in cost.output,
            ]
        )
    print_table(["Texts per side", "Words per text", "Seconds", "CPU seconds", "Peak MB", "Quotes the sentence"], rows)


def forum() -> list[pd.DataFrame]:
    """Short answers only, as a local model is slow."""
    short = hc3().query("source == 'reddit_eli5' and text.str.len() < 1200", engine="python")
    return [short.loc[short["author"] == author, ["text"]] for author in ("human", "chatgpt")]


def judge(runs: int | None) -> None:
    settings = NO_EMBEDDINGS | {"judge": {"model": "google/flan-t5-small"}}
    report = audit(
        *(side.head(runs or 16) for side in forum()), engines=["attributes"], column="text", settings=settings
    )
    table = next(one for one in report.evidence["attributes"] if one.title == "Every attribute")
    print_table(table.columns, [row for row in table.rows if row[1] == "model-labelled"])


def rewriter(runs: int | None) -> None:
    human, model = forum()
    settings = {"judge": {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "questions": [], "batch": 16}}
    with cold_home() as home:
        done = rewrite(human, model.head(runs or 16), home / "new.jsonl", settings=settings)
    print(done.instruction, done.summary, sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, sentence, topic, calm, scale, judge, rewriter)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, help="fewer or more than the default")
    options = parser.parse_args()
    remember_embeddings()
    for name in options.parts:
        with cold_home():
            parts[name](options.runs)
