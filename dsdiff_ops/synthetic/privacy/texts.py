"""Real free text in the release, whole or in large part, whatever its letter case and punctuation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.sources.types import as_text
from dsdiff_ops.synthetic.privacy.attack import Attack, Pairs, Route, matching
from dsdiff_ops.synthetic.privacy.payloads import CopiedTexts
from dsdiff_ops.synthetic.privacy.population import Population, numbered
from dsdiff_ops.synthetic.privacy.risk import MEMBER, RELEASE, People, Trial, score_trials

_RUN = 5  # words
_MOST_RUNS = 3_000_000
_FEWEST_OWN_RUNS = 3
_LARGE_PARTS = (0.3, 0.6)


def _runs(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each run of words, as its text's place and a hash. Of many, the same part is kept in every text."""
    split = pc.utf8_split_whitespace(texts)
    rows, words = (
        pc.list_parent_indices(split).to_numpy(),
        pc.list_flatten(split).dictionary_encode().indices.to_numpy(),
    )
    count = max(len(words) - _RUN + 1, 0)
    hashes = np.zeros(count, dtype=np.uint64)
    for at in range(_RUN):
        hashes = pd.util.hash_array(hashes + words[at : at + count].astype(np.uint64), categorize=False)
    kept = (rows[:count] == rows[_RUN - 1 :]) & (hashes % np.uint64(count // _MOST_RUNS + 1) == 0)
    return rows[:count][kept], hashes[kept]


def _in_large_part(population: Population, texts: pa.Array) -> Route:
    """By the share of a text's runs, among those that no other real person wrote, that are in the release."""
    rows, hashes = _runs(texts)
    holdings, size = population.holdings(numbered(hashes), rows), len(population.person)
    own, released = (np.bincount(rows, one, size) for one in (holdings.is_own, holdings.is_own & holdings.is_released))
    share = pd.Series(released / own.clip(1)).where(own >= _FEWEST_OWN_RUNS, 0.0)
    score = share.groupby(population.person).max().reindex(range(len(population.people.side))).to_numpy()

    def trials(people: People) -> list[Trial]:
        return score_trials(people, score, _LARGE_PARTS)

    def pairs(trial: Trial) -> Pairs:
        exposed = (trial.members & trial.picked)[holdings.person] & (share.to_numpy()[rows] > trial.cut)
        runs = pd.DataFrame({"row": rows, "run": holdings.value})
        real, synthetic = runs[exposed & holdings.is_own & (holdings.side == MEMBER)], runs[holdings.side == RELEASE]
        shared = real.merge(synthetic, on="run").groupby(["row_x", "row_y"]).size().reset_index(name="runs")
        shared = shared[shared["runs"] > min(_LARGE_PARTS) / 2 * own[shared["row_x"]]]
        return population.position[shared["row_x"]], population.position[shared["row_y"]]

    return Route(trials, pairs)


def copied_texts(population: Population) -> Iterator[Attack]:
    """In a table, a row can be new in its other columns and still hold a real row's free text."""
    schema = population.context.schema
    for name in schema.contents if schema.modality in ("table", "text") else ():
        cells = pd.concat([as_text(table.cells(name, rows)) for table, rows in population.windows()])
        texts = pa.array(cells.fillna("").to_numpy(object), pa.large_string())
        texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\pN\pM]+", " "))
        rows = np.flatnonzero(pc.utf8_length(texts).to_numpy())
        whole = population.holdings(numbered(texts.dictionary_encode().indices.to_numpy()[rows]), rows)
        routes = [matching(population, whole), _in_large_part(population, texts)]
        yield Attack(CopiedTexts, routes, [name], len(schema.contents))
