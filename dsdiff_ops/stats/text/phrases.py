"""Find the words, phrases and boilerplate whose share of the texts changed, and name a group by its phrases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.deduplicate import distinct
from dsdiff_ops.stats.groups import Group, gain
from dsdiff_ops.stats.subgroups.bins import SAME_ROWS, jaccard
from dsdiff_ops.stats.text.corpus import END, Corpus, Grams
from dsdiff_ops.stats.text.tokens import SPACELESS

BOILERPLATE_WORDS = 6
_BOILERPLATE, _SEARCHED, _LENGTHENED = 0.3, 0.65, 0.05  # shares of the budget
_FEWEST_COPIES = 8
_MOST_BOILERPLATE = 300
_CANDIDATES = 15
_LOOKED_AT = 600
_LENGTH_STRATA = 8
_LEAST_GAIN = 4.0  # about p = 0.005; below it, no correction would let a phrase pass
_LONGEST = 120
_MOST_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class PhraseGroup(Group):
    words: tuple[str, ...] = ()
    quote: str = ""  # as it was written
    place: str | None = None  # start or end, where it nearly always stands there


def changed_phrases(texts: Sequence[str | None], confirmer: Confirmer, seed: int) -> list[PhraseGroup]:
    """`texts` has an entry for each row of the confirmer."""
    order = np.random.default_rng(seed).permutation(len(texts))
    sizes = np.array([len(text or "") for text in texts])
    known = (sizes > 0) & (np.cumsum(sizes[order])[np.argsort(order)] <= _MOST_CHARACTERS)
    if np.bincount(confirmer.current[known], minlength=2).min() < 2:
        return []
    corpus = Corpus([text if text and read else "" for text, read in zip(texts, known, strict=True)])
    grams = corpus.grams(BOILERPLATE_WORDS, max(4, min(np.bincount(confirmer.current[known])) // 400))
    confirmed = [
        *_boilerplate(grams, known, confirmer.part(_BOILERPLATE)),
        *_searched(corpus, grams, known, confirmer.part(_SEARCHED)),
    ]
    groups: list[PhraseGroup] = []

    for p_value, gram in sorted(confirmed):
        words, tested = " ".join(corpus.words_at(grams.start[gram], grams.length[gram])), grams.texts_with(gram)
        if any(words in " ".join(one.words) and jaccard(tested, one.inside) > 0.5 for one in groups):
            continue
        # A longer phrase in fewer texts is another claim, and needs a test of its own.
        group = _lengthened(corpus, grams, gram, known, confirmer.current, least_kept=0.5)
        # As a suffix tree shows, all runs of words mark no more sets of texts than there are words.
        rivals = len(grams.start) if len(group.words) <= BOILERPLATE_WORDS else len(corpus.tokens)
        own = (
            p_value
            if np.array_equal(group.inside, tested)
            else confirmer.confirm(group.inside, _LENGTHENED / (2 * rivals), known)
        )
        group = group if own else _lengthened(corpus, grams, gram, known, confirmer.current, least_kept=None)
        groups.append(replace(group, p_value=own or p_value))
    groups = [one for one in groups if not any(_is_case_of(one, other, confirmer.current) for other in groups)]
    # Of phrases that share words and mostly mark the same texts, the longest speaks for the others.
    groups.sort(key=lambda group: -len(" ".join(group.words)))
    return distinct(
        groups, lambda one, longer: {*one.words} & {*longer.words} and jaccard(one.inside, longer.inside) > 0.5
    )


def _boilerplate(grams: Grams, known: np.ndarray, confirmer: Confirmer) -> Iterator[tuple[float, int]]:
    """Long repeated runs are listed without looking at sides, so all rows can test them."""
    copies = np.diff(grams.held.indptr)
    runs = np.flatnonzero((grams.length == BOILERPLATE_WORDS) & (copies >= _FEWEST_COPIES))
    by_texts: dict[bytes, int] = {}
    for gram in runs[np.argsort(-copies[runs], kind="stable")]:
        by_texts.setdefault(np.packbits(grams.texts_with(gram)).tobytes(), gram)
        if len(by_texts) == _MOST_BOILERPLATE:
            break
    gains = gain(grams.counts_by_side(known, confirmer.current), np.bincount(confirmer.current[known]))
    strongest = sorted(by_texts.values(), key=lambda gram: -abs(gains[gram]))
    for gram in _unlike(grams, [gram for gram in strongest if abs(gains[gram]) >= _LEAST_GAIN], known):
        if p_value := confirmer.confirm(grams.texts_with(gram), 1 / len(by_texts), known):
            yield p_value, gram


def _searched(corpus: Corpus, grams: Grams, known: np.ndarray, confirmer: Confirmer) -> Iterator[tuple[float, int]]:
    shares = 1 / np.arange(1, _CANDIDATES + 1)
    for half in (confirmer.half, ~confirmer.half):
        gains = _beyond_length(corpus, grams, known & half, confirmer.current)
        best = np.argsort(-np.abs(gains), kind="stable")[:_LOOKED_AT]
        candidates = _unlike(grams, best[np.abs(gains[best]) >= _LEAST_GAIN].tolist(), known & half)
        for gram, share in zip(candidates, shares / shares.sum() / 2, strict=False):
            if p_value := confirmer.confirm(grams.texts_with(gram), share, known & ~half, gains[gram] > 0):
                yield p_value, gram


def _beyond_length(corpus: Corpus, grams: Grams, rows: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Longer texts hold more of every word, so a phrase must also differ among texts of a similar length."""
    if not rows.any():
        return np.zeros(len(grams.start))
    plain = gain(grams.counts_by_side(rows, current), np.bincount(current[rows], minlength=2))
    edges = np.quantile(corpus.lengths[rows], np.arange(1, _LENGTH_STRATA) / _LENGTH_STRATA)
    strata, excess, variance = np.searchsorted(edges, corpus.lengths), np.zeros(len(plain)), np.zeros(len(plain))
    for alike in (rows & (strata == stratum) for stratum in np.unique(strata[rows])):
        counts, share = grams.counts_by_side(alike, current), current[alike].mean()
        held = counts.sum(axis=0)
        excess += counts[1] - held * share
        variance += held * (1 - held / alike.sum()) * share * (1 - share)
    # On the scale of a gain, z²/2; twice that, since z understates a phrase that one side lacks.
    within = np.where(excess * plain > 0, excess**2 / np.maximum(variance, 1e-9), 0)
    return np.sign(plain) * np.minimum(np.abs(plain), within)


def _unlike(grams: Grams, ranked: list[int], rows: np.ndarray) -> list[int]:
    """The best few, without those that mark the same texts as a better one."""
    inside = cache(lambda gram: grams.texts_with(gram) & rows)
    return distinct(ranked, lambda gram, better: jaccard(inside(gram), inside(better)) >= SAME_ROWS, _CANDIDATES)


def _lengthened(
    corpus: Corpus, grams: Grams, gram: int, known: np.ndarray, current: np.ndarray, least_kept: float | None
) -> PhraseGroup:
    """Add word after word while that keeps nearly all of its evidence; without `least_kept`, all of its texts."""
    places, length = corpus.occurrences(grams.start[gram], grams.length[gram]), int(grams.length[gram])

    def evidence(at: np.ndarray) -> float:
        return float(gain(np.bincount(current[np.unique(corpus.text[at])], minlength=2), np.bincount(current[known])))

    best = evidence(places)
    rose, tested = best > 0, corpus.texts_at(places)
    for leftwards in (True, False, True):
        while length < _LONGEST:
            beside = corpus.tokens[places - 1 if leftwards else places + length]
            options, counts = np.unique(beside[current[corpus.text[places]] == rose], return_counts=True)
            longer = places[beside == options[counts.argmax()]] - leftwards
            kept = (corpus.texts_at(longer) & (current == rose)).sum() / (tested & (current == rose)).sum()
            fits = kept > least_kept if least_kept else np.array_equal(corpus.texts_at(longer), tested)
            if options[counts.argmax()] == END or evidence(longer) / best < 0.85 or not fits:
                break
            places, length, best = longer, length + 1, max(best, evidence(longer), key=abs)
    own = places[current[corpus.text[places]] == rose]
    words, quote = corpus.words_at(own[0], length), corpus.quote(own[0], length)
    ends = {"end": corpus.tokens[own + length], "start": corpus.tokens[own - 1]}
    place = next((name for name, beside in ends.items() if np.mean(beside == END) >= 0.9), None)
    size = sum(0.5 if SPACELESS.match(word) else 1 for word in words)
    return PhraseGroup(
        "phrase",
        corpus.texts_at(places),
        known,
        1.0,
        words=tuple(words),
        quote=quote,
        place=place,
        weight=1.3 + size / 1000 if size >= BOILERPLATE_WORDS else 1.1 if size >= 3 else 0.7,
        literal=size >= BOILERPLATE_WORDS,
    )


def _is_case_of(group: PhraseGroup, other: PhraseGroup, current: np.ndarray) -> bool:
    """A common sentence also makes each word that happens to come before it into a longer and rarer phrase."""
    shared = np.isin(group.words, other.words).mean()
    if not other.literal or shared < 0.5 or other.inside[group.inside].mean() < 0.9:
        return False
    own, theirs = (float(gain(*one.counts(current))) for one in (group, other))
    return own * theirs > 0 and abs(theirs) > abs(own) and jaccard(group.inside, other.inside) <= 0.5


def own_phrases(inside: Sequence[str], outside: Sequence[str], most: int = 4) -> list[str]:
    """The phrases that best mark some texts off from the others, no two with a word in common."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    corpus = Corpus([*inside, *outside])
    grams, own = corpus.grams(4, 2), np.arange(len(corpus.texts)) < len(inside)
    counts, totals = grams.counts_by_side(np.ones_like(own), own), np.array([len(outside), len(inside)])
    # What is common outside too names nothing, in any language.
    distinctive = counts[1] * totals[0] >= 3 * counts[0] * totals[1]
    merits = gain(counts, totals) * distinctive * (1 + 0.15 * (grams.length - 1))
    used: set[str] = set()
    named: list[str] = []
    for gram in np.argsort(-merits, kind="stable")[:_LOOKED_AT]:
        words = corpus.words_at(grams.start[gram], grams.length[gram])
        if len(named) == most or merits[gram] < _LEAST_GAIN:
            break
        if not used & {*words} and not {words[0], words[-1]} & ENGLISH_STOP_WORDS:
            used |= {*words} - ENGLISH_STOP_WORDS
            named.append(corpus.quote(grams.start[gram], grams.length[gram]).rstrip(".!?。！？؟"))
    return named
