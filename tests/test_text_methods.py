"""The mathematics of text, against independent oracles."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import balanced_accuracy_score

from dsdiff_ops.products.text.prompts import read_answers, read_rewritten
from dsdiff_ops.products.text.study import model_inputs
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.embeddings.scan import dense_balls, level_of_each
from dsdiff_ops.stats.groups import gain, stratified_z
from dsdiff_ops.stats.subgroups.sample import Limits
from dsdiff_ops.stats.text.classifier import FOLDS, balanced_accuracy, fit_classifier
from dsdiff_ops.stats.text.corpus import Corpus
from dsdiff_ops.stats.text.counted import NUMBERS, count_attributes
from dsdiff_ops.stats.text.phrases import changed_phrases, own_phrases
from dsdiff_ops.stats.text.tokens import spans_of_words, word_spans, words
from tests.texts import DISCLAIMER, TOPICS, tickets, with_ending


def phrases_of(reference, current, alpha=0.01, seed=0):
    sides = np.repeat([False, True], [len(reference), len(current)])
    half = np.random.default_rng(seed).random(len(sides)) < 0.5
    return changed_phrases(
        reference + current, Confirmer.of(sides, half, Limits(alpha, 0.005, 1.3, 0, 0.5, 1, 10)), seed
    )


def test_counted_attributes_match_a_count_by_eye():
    text = "I don't know, maybe.\n- See https://a.b now! Is **it** OK? 🙂"
    counted = {name: values[0] for name, values in count_attributes([text]).items()}
    assert words(text) == ["i", "don't", "know", "maybe", "see", "https", "a", "b", "now", "is", "it", "ok", "🙂"]
    once = round(100 / 13, 2)
    for name in ("first-person pronouns", "hedges", "contractions", "commas", "question marks", "words in capitals"):
        assert counted[f"{name} per 100 words"] == once
    lengths = np.array([4, 5, 3, 1])
    assert counted["words per sentence"] == lengths.mean()
    assert counted["variety of sentence length"] == round(lengths.std() / lengths.mean(), 2)
    assert [counted[name] for name in ("links", "list items", "line breaks", "emoji")] == [1, 1, 1, 1]
    assert (counted["script"], counted["colons and semicolons per 100 words"]) == ("Latin", 0)


@given(st.text(min_size=1))
def test_any_text_has_finite_attributes_and_spans_that_hold_its_words(text):
    counted = count_attributes([text, None])
    assert all(np.isfinite(counted[name][0]) and np.isnan(counted[name][1]) for name in NUMBERS)
    assert [text[start:end].lower().replace("’", "'") for start, end in word_spans(text)] == words(text)
    assert not words(text) or spans_of_words(text, words(text)) == [(word_spans(text)[0][0], word_spans(text)[-1][1])]


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=9).map(" ".join), min_size=1), st.integers(1, 3))
def test_phrases_are_those_that_scikit_learn_counts(texts, fewest):
    corpus = Corpus(texts)
    grams = corpus.grams(4, fewest)
    ours = {
        " ".join(corpus.words_at(start, length)): grams.texts_with(gram).tolist()
        for gram, (start, length) in enumerate(zip(grams.start, grams.length, strict=True))
    }
    analyse = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, 4)).build_analyzer()
    held = [set(analyse(text)) for text in texts]
    common = [phrase for phrase, count in Counter(one for own in held for one in own).items() if count >= fewest]
    assert ours == {phrase: [phrase in own for own in held] for phrase in common}


@given(st.lists(st.integers(1, 60), min_size=4, max_size=4))
def test_gain_and_z_are_the_textbook_statistics(cells):
    table = np.reshape(cells, (2, 2))
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert abs(gain(table[:, 1], table.sum(axis=1))) == pytest.approx(g / 2, abs=1e-8)
    event, current = np.repeat([False, True, False, True], cells), np.repeat([False, False, True, True], cells)
    pearson, rows = stats.chi2_contingency(table, correction=False).statistic, table.sum()
    assert stratified_z(event, current, np.zeros(rows, dtype=int)) ** 2 == pytest.approx(pearson * (rows - 1) / rows)


def test_overlapping_phrases_become_the_whole_sentence_with_a_corrected_p_value():
    (group,) = phrases_of(tickets(300, 1), with_ending(tickets(300, 2), DISCLAIMER, 0.12))
    assert (group.quote, group.place) == (DISCLAIMER, "end")
    assert np.flatnonzero(group.inside).tolist() == list(range(300, 336))
    assert stats.fisher_exact([[0, 300], [36, 264]]).pvalue < group.p_value < 0.01


def test_the_search_for_phrases_keeps_its_error_rate():
    """At a level high enough to measure. Testing on the searched half would give an alarm nearly every time."""
    texts, random = tickets(300, 0), np.random.default_rng(0)
    orders = [random.permutation(texts).tolist() for _ in range(50)]
    assert sum(bool(phrases_of(order[:150], order[150:], 0.2, seed)) for seed, order in enumerate(orders)) <= 10


def test_the_scan_holds_its_level_and_beats_bonferroni():
    random = np.random.default_rng(0)
    points = random.normal(size=(400, 4))
    balls = dense_balls(points / np.linalg.norm(points, axis=1, keepdims=True), random)
    current = np.arange(400) < 150
    each = level_of_each(balls, current, 0.05, random)
    assert each > 2 * 0.05 / (2 * len(balls))
    # Per ball, the counts at which SciPy's own tails would raise an alarm.
    spread = stats.hypergeom(400, 150, balls.sum(axis=1)[:, None])
    low, high = ((tail <= each).sum(axis=1) for tail in (spread.cdf(np.arange(40)), spread.sf(np.arange(40) - 1)))
    counts = np.array([random.permutation(current) for _ in range(2000)], dtype=float) @ balls.T
    assert 0.01 < ((counts < low) | (counts >= 40 - high)).any(axis=1).mean() < 0.08


def test_a_group_is_named_by_its_own_words():
    named = own_phrases(tickets(40, 1, ["garden"]), tickets(300, 2))
    assert len(named) == 4
    assert all({*words(phrase)} & {*TOPICS["garden"].split()} for phrase in named)


def fitted(reference, current):
    texts, sides = reference + current, np.repeat([False, True], [len(reference), len(current)])
    inputs = model_inputs(count_attributes(texts), {})
    return fit_classifier(texts, inputs, sides, np.arange(len(texts)) % FOLDS), texts, inputs, sides


def test_accuracy_is_held_out_and_balanced():
    classifier, _, _, sides = fitted(tickets(600, 1), tickets(200, 2))
    accuracy = balanced_accuracy(sides, classifier.said_current)
    assert accuracy == pytest.approx(balanced_accuracy_score(sides, classifier.said_current))
    assert accuracy == pytest.approx(0.5, abs=0.06)


def test_accuracy_nears_the_best_possible_and_rescoring_repeats_it():
    # A word marks 60% of one side and nothing else differs, so no classifier can pass 80%.
    marked = [text.replace("the ", "thy ").replace(" a ", " thy ").replace("our ", "thy ") for text in tickets(240, 2)]
    classifier, texts, inputs, sides = fitted(tickets(400, 1), marked + tickets(160, 3))
    assert balanced_accuracy(sides, classifier.said_current) == pytest.approx(0.8, abs=0.03)
    assert classifier.weights()[0][:2] == ("thy", "phrase")
    assert (classifier.rescore(np.arange(len(texts)), texts, inputs) == classifier.said_current).all()


@pytest.mark.parametrize(
    ("reply", "answers"),
    [
        ('{"1": "yes", "2": "No."}', [True, False]),
        ('<think>{"1": "no"}</think>```json\n{"1": true}\n```', [True, None]),
        ("1. Yes\n2) no, it does not", [True, False]),
        ("1. yes/no\n2. not sure", [None, None]),
        ('{"1": "nothing", "2": null}', [None, None]),
        ("No idea, sorry", [None, None]),
        (None, [None, None]),
    ],
)
def test_an_unreadable_answer_is_unknown(reply, answers):
    assert read_answers(reply, 2) == answers


@given(st.text() | st.text('{}[]":,1 yesno\\'))
def test_no_reply_breaks_the_reader(reply):
    assert len(read_answers(reply, 3)) == 3
    assert read_rewritten(reply) != ""
