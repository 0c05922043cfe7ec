"""Text through the gate, and under `redact`."""

import pytest

from demo.data import orders
from dsdiff_ops import gate
from tests.texts import DISCLAIMER, TOPICS, compare, frame, tickets, with_ending

NO_EMBEDDINGS = {"text_embeddings": {"model": None}}
SIGNATURE = "Signed by Quentin Zabriskie of Larkspur Lane in Wexford."


def published(folder):
    return " ".join(file.read_text() for file in folder.iterdir()).lower()


def check(real, synthetic, **options):
    return gate(frame(real), frame(synthetic), engines=["attributes"], **options)


@pytest.mark.parametrize("redact", [["text"], True])
def test_redact_hides_phrases_and_quotes(tmp_path, redact):
    current = with_ending(tickets(300, 2), DISCLAIMER, 0.2)
    report = compare(tickets(300, 1), current, redact=redact, out=tmp_path / "out")
    assert report.verdict == "drift"
    shown = published(tmp_path / "out")
    assert "information only and is not" not in shown
    assert not any(text[:60].lower() in shown for text in current)
    assert redact is True or not any(word in shown for word in ("legal", "invoice", "courier"))


def test_copies_are_memorised_and_no_real_text_is_quoted(tmp_path):
    real = with_ending(tickets(400, 1), SIGNATURE, 0.15)
    synthetic = real[-120:] + with_ending(tickets(280, 2), DISCLAIMER, 0.2)
    report = check(real, synthetic, settings=NO_EMBEDDINGS, out=tmp_path / "out")
    assert report.verdict == "fail"
    assert "memorised" in [finding.kind for finding in report.findings]
    shown = published(tmp_path / "out")
    assert DISCLAIMER.lower() in shown  # the generator's own words
    assert SIGNATURE.lower() not in shown
    assert not any(text.lower()[:90] in shown for text in real if len(text) > 90)


@pytest.mark.slow
def test_fresh_texts_pass_and_a_removed_topic_fails():
    real = tickets(200, 1, list(TOPICS))
    assert check(real, tickets(200, 2, list(TOPICS))).verdict == "pass"
    report = check(real, tickets(200, 2))
    assert (report.verdict, report.findings[0].kind) == ("fail", "missing_mode")
    assert any(word in report.findings[0].text for word in TOPICS["garden"].split())


@pytest.mark.parametrize("with_holdout", [False, True])
def test_real_texts_in_otherwise_new_rows_are_memorised_and_not_shown(tmp_path, with_holdout):
    stock = ["Nothing to report on this order today."] * 100  # it repeats by nature
    real, fresh, held = (orders(400, seed).assign(note=tickets(300, seed) + stock).iloc[:, ::-1] for seed in (1, 2, 3))
    options = {"holdout": held if with_holdout else None, "engines": ["fidelity"]}
    assert gate(real, fresh, **options).verdict == "pass"
    fresh.loc[:59, "note"] = real["note"][:60]
    report = gate(real, fresh.assign(amount=fresh["amount"] * 3), out=tmp_path / "out", **options)
    (finding,) = (one for one in report.deciding if one.kind == "memorised")
    assert finding.columns == ["note"] and finding.rows["current"] == finding.rows["reference"] == [*range(20)]
    shown = published(tmp_path / "out")
    assert any(text[:70].lower() in shown for text in fresh["note"][60:300])
    assert not any(text[:70].lower() in shown for text in real["note"][:60])
