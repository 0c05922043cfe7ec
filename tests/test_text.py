"""Text through the public API."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from benchmarks.text import without_giveaways
from dsdiff_ops import InputError, audit
from tests.helpers import calm_pair, essence, shared_table, without_timings
from tests.texts import DISCLAIMER, TOPICS, attribute_table, compare, frame, tickets, with_ending


def disclaimed():
    return tickets(300, 1), with_ending(tickets(300, 2), DISCLAIMER, 0.12)


def test_an_added_sentence_is_quoted_once_and_marked(monkeypatch, tmp_path):
    report = compare(*disclaimed(), engines=["segments", "attributes", "neighbourhoods"])
    assert report.verdict == "drift"
    (finding,) = (one for one in report.findings if one.decides)
    assert finding.text.startswith(f"Texts that end with “{DISCLAIMER}” rose from 0% to 12.0%.")
    assert sum("legal advice" in one.text for one in report.findings) == 1
    assert len(finding.rows["current"]) >= 10
    assert set(finding.rows["current"]) <= set(range(36))
    assert {one.text[slice(*one.span)] for one in finding.examples.exhibits} == {DISCLAIMER.rstrip(".")}
    low, high = binomtest(36, 300).proportion_ci(method="wilson")
    assert attribute_table(report)[f"holds “{DISCLAIMER}”"]["current"] == f"12.0% ({low:.1%} to {high:.1%})"
    json.dumps(report.to_dict(), allow_nan=False)
    monkeypatch.setenv("DSDIFF_HOME", str(tmp_path / "cold"))
    again = compare(*disclaimed(), engines=["segments", "attributes", "neighbourhoods"])
    assert without_timings(again) == without_timings(report)


def test_fresh_texts_raise_no_alarm():
    report = compare(tickets(300, 1), tickets(300, 2))
    assert (report.verdict, report.findings) == ("no_drift", [])
    assert report.metrics["attributes/accuracy"] < 0.57


def test_longer_texts_are_one_cause():
    reference, current = tickets(300, 1, sentences=(1, 6)), tickets(300, 2, sentences=(2, 11))
    before, after = (np.median([len(text.split()) for text in texts]) for texts in (reference, current))
    (finding,) = compare(reference, current).findings
    assert finding.text.startswith("Texts are about twice as long: those with ")
    assert f"the median went from {before:g} to {after:g}" in finding.text


@pytest.mark.parametrize("name", ["hc3_eli5_finance_sample.csv", "hc3_openqa_wiki.csv.gz"])
def test_people_are_told_from_chatgpt_without_the_giveaways(name):
    answers = shared_table(f"hc3/{name}").drop_duplicates(["question", "author"]).iloc[-3000:]
    texts = answers["text"].map(without_giveaways)
    assert not texts.str.contains(r" [,.]|\\n|URL_\d").any()
    sides = (texts[answers["author"] == author].tolist() for author in ("human", "chatgpt"))
    assert compare(*sides, engines=["attributes"]).metrics["attributes/accuracy"] >= 0.9


def test_a_folder_json_lines_and_a_frame_agree(tmp_path):
    sides = dict(zip(("reference", "current"), disclaimed(), strict=True))
    for side, texts in sides.items():
        frame(texts).to_json(tmp_path / f"{side}.jsonl", orient="records", lines=True)
        (tmp_path / side).mkdir()
        for row, text in enumerate(texts):
            (tmp_path / side / f"{row:03}.txt").write_text(text)
    (tmp_path / "current" / "broken.txt").write_bytes(b"\xff\xfe\x00")
    from_folders = compare(*(tmp_path / side for side in sides))
    from_lines = compare(*(tmp_path / f"{side}.jsonl" for side in sides))
    assert essence(from_folders) == essence(from_lines) == essence(compare(*sides.values()))
    assert "broken.txt" in " ".join(from_folders.notes)
    assert from_folders.findings[0].examples.exhibits[0].label == "000.txt"


def test_free_text_in_a_table_is_compared_by_its_attributes():
    reference, current = calm_pair(300)
    reference["note"], current["note"] = disclaimed()
    current.loc[150:, "channel"] = "kiosk"
    report = compare(reference, current)
    assert {tuple(finding.columns) for finding in report.findings if finding.decides} == {("note",), ("channel",)}
    assert f"Texts in note that end with “{DISCLAIMER}”" in report.summary
    assert "note" not in report.left_out
    with pytest.raises(InputError, match="Did you mean 'note'"):
        compare(reference, current, column="notes")


def test_empty_null_and_very_long_texts_are_counted():
    current = [None] * 30 + ["", "  "] * 15 + ["word " * 50_000] + tickets(239, 2)
    report = compare(tickets(300, 1), current)
    assert [(one.kind, one.current) for one in report.findings] == [("missing", 0.2)]
    assert attribute_table(report)["empty or null"]["current"].startswith("20.0%")
    assert "over 10,000 characters in the current data's text: 1" in " ".join(report.notes)


@pytest.mark.parametrize("current", [["Just one."], tickets(5, 2), [None] * 200, ["!!!"] * 200, ["Same text."] * 200])
def test_odd_sides_fail_nothing_and_never_pass(current):
    report = compare(tickets(200, 1), current, engines=["segments", "attributes", "neighbourhoods"])
    assert report.verdict == ("drift" if len(current) == 200 else "inconclusive")
    assert all(state.status != "failed" for state in report.engines.values()), report.engines


def test_repeated_texts_are_duplicates():
    current = tickets(200, 2)
    report = compare(tickets(300, 1), current + current[:100])
    assert [finding.kind for finding in report.findings] == ["duplicates"]
    assert attribute_table(report)["repeats another text"]["current"].startswith("33.3%")


@pytest.mark.parametrize(
    ("first", "space", "added"),
    [
        (0x4E00, "", "本回答仅供参考，不构成法律意见。"),
        (0x5D0, " ", "תשובה זו אינה מהווה ייעוץ משפטי כלל"),
        (0x5D0, " ", "🙏🚀🎉"),
    ],
)
def test_other_scripts_and_emoji_are_quoted(first, space, added):
    random = np.random.default_rng(0)
    vocabulary = ["".join(map(chr, first + random.integers(0, 26, 2))) for _ in range(300)]
    texts = [space.join(random.choice(vocabulary, random.integers(10, 40))) for _ in range(600)]
    report = compare(texts[:300], with_ending(texts[300:], added, 0.15))
    assert report.verdict == "drift"
    assert added in report.findings[0].text


def test_markup_stays_text(tmp_path):
    markup = "see <script>alert(1)</script> {{ 7*7 }} [a link](http://127.0.0.1/x) <!channel> $x^2$ for more"
    report = compare(tickets(300, 1), with_ending(tickets(300, 2), markup, 0.2), out=tmp_path)
    assert markup in report.findings[0].text
    page = (tmp_path / "report.html").read_text()
    assert "<script>alert" not in page
    assert re.search(r"<mark>see &lt;script&gt;.*\{\{ 7\*7 \}\}", page)
    assert not re.search(r"(?<!\\)(<script>|\]\(http)", (tmp_path / "summary.md").read_text())


@pytest.mark.slow
def test_a_new_topic_is_named_by_its_own_phrases():
    current = tickets(30, 3, ["garden"]) + tickets(270, 2)
    report = compare(tickets(300, 1), current, engines=["segments", "attributes", "neighbourhoods"], embed=True)
    (finding,) = (one for one in report.findings if one.decides)
    assert finding.text.startswith("A topic is new")
    assert all(any(word in phrase for word in TOPICS["garden"].split()) for phrase in finding.detail["phrases"])
    assert finding.current == pytest.approx(0.1, abs=0.02)
    assert set(finding.rows["current"]) <= set(range(30))
    assert all(state.status == "ok" for state in report.engines.values())


@pytest.mark.slow
def test_without_the_embedding_model_the_rest_still_runs(tmp_path):
    frames = (pd.DataFrame({"text": texts}) for texts in disclaimed())
    report = audit(*frames, engines=["segments"], settings={"text_embeddings": {"model": str(tmp_path)}})
    assert DISCLAIMER in report.findings[0].text
    assert "set `text_embeddings.model` to its folder" in " ".join(report.notes)


def test_files_saved_as_utf_16_are_read(tmp_path):
    reference, current = disclaimed()
    for row, text in enumerate(current):
        (tmp_path / f"{row:03}.txt").write_text(text, encoding=("utf-16", "utf-8")[row % 2])
    assert essence(compare(reference, tmp_path)) == essence(compare(reference, current))


@pytest.mark.slow
def test_a_sentence_added_to_short_texts_is_no_topic_as_well():
    reference, current = (tickets(300, seed, sentences=(1, 2)) for seed in (1, 2))
    advert = "Follow our cooking channel for pasta recipes, baking tips and weekly wine tastings."
    report = compare(reference, with_ending(current, advert, 0.12), engines=["segments"], embed=True)
    assert [one.kind for one in report.deciding] == ["phrase"]


def test_a_common_sentence_is_not_said_again_with_each_word_before_it():
    reference, current = (tickets(400, seed, ["billing"]) for seed in (1, 2))
    report = compare(reference, with_ending(current, DISCLAIMER, 0.6))
    assert [one.current for one in report.findings if "legal advice" in one.text] == [0.6]
