"""Texts as one array of word numbers, and the phrases that several of them hold."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse

from dsdiff_ops.stats.text.tokens import word_spans, words

END = -1


@dataclass(frozen=True)
class Grams:
    held: sparse.csc_array  # texts by phrases
    start: np.ndarray  # per phrase, where it first occurs
    length: np.ndarray

    def texts_with(self, gram: int) -> np.ndarray:
        inside = np.zeros(self.held.shape[0], dtype=bool)
        inside[self.held.indices[self.held.indptr[gram] : self.held.indptr[gram + 1]]] = True
        return inside

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """Per phrase, how many of these texts hold it."""
        if not len(self.start):
            return np.zeros(0)
        return np.add.reduceat(rows[self.held.indices], self.held.indptr[:-1], dtype=np.int32).astype(float)

    def counts_by_side(self, rows: np.ndarray, current: np.ndarray) -> np.ndarray:
        return np.array([self.counts(rows & ~current), self.counts(rows & current)])


class Corpus:
    def __init__(self, texts: Sequence[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        tokens = array("i", [END])
        for text in texts:
            tokens.extend(map(numbers.__getitem__, words(text)))
            tokens.append(END)
        self.texts, self.vocabulary = texts, list(numbers)
        self.tokens = np.frombuffer(tokens, dtype=np.int32)
        self.text = np.cumsum(self.tokens == END, dtype=np.int32) - 1  # per token, the text that it is in
        self.firsts = np.flatnonzero(self.tokens == END)[:-1] + 1
        self.lengths = np.diff(self.firsts, append=len(self.tokens)) - 1

    def grams(self, longest: int, fewest: int) -> Grams:
        """Every run of up to `longest` words that `fewest` texts hold. A run is tried only if its parts are common."""
        places = np.flatnonzero(self.tokens != END)
        previous, parts = np.zeros(len(self.tokens), dtype=np.int64), []
        for length in range(1, longest + 1):
            keys = previous[places] * len(self.vocabulary) + self.tokens[places + length - 1]
            _, first, gram = np.unique(keys, return_index=True, return_inverse=True)
            cells = self.text[places], gram.astype(np.int32)
            held = sparse.csc_array((np.ones(len(gram), dtype=bool), cells), shape=(len(self.texts), len(first)))
            common = np.diff(held.indptr) >= fewest
            parts.append((held[:, np.flatnonzero(common)], places[first[common]], np.full(common.sum(), length)))
            previous[:] = -1
            previous[places] = np.where(common[gram], gram, -1)
            places = places[(previous[places] >= 0) & (previous[places + 1] >= 0)]
        matrices, starts, lengths = zip(*parts, strict=True)
        return Grams(sparse.hstack(matrices, format="csc"), np.concatenate(starts), np.concatenate(lengths))

    def occurrences(self, start: int, length: int) -> np.ndarray:
        places = np.flatnonzero(self.tokens == self.tokens[start])
        for step in range(1, length):
            places = places[self.tokens[places + step] == self.tokens[start + step]]
        return places

    def texts_at(self, places: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(self.texts), dtype=bool)
        inside[self.text[places]] = True
        return inside

    def words_at(self, start: int, length: int) -> list[str]:
        return [self.vocabulary[token] for token in self.tokens[start : start + length]]

    def quote(self, start: int, length: int) -> str:
        """As it was written there. A whole sentence keeps its closing mark."""
        text, first = self.texts[self.text[start]], start - self.firsts[self.text[start]]
        spans = word_spans(text)
        begin, end = spans[first][0], spans[first + length - 1][1]
        closes = length > 3 and not text[begin].islower() and text[end : end + 1] in tuple(".!?。！？؟")
        return " ".join(text[begin : end + closes].split())
