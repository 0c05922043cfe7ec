"""What is withheld is in nothing that is published."""

import json
import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from demo.data import orders
from dsdiff_ops import InputError, audit, gate
from dsdiff_ops.cli import main
from dsdiff_ops.data.personal import is_personal
from dsdiff_ops.engines.checks import Checks
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Source
from dsdiff_ops.sources.types import to_stored
from dsdiff_ops.store.migrations import from_format_1
from tests.helpers import IS_THOROUGH, Daily, calm_pair, drifted_pair, judge, titles
from tests.histories import client
from tests.media import QUICK, signals, waves
from tests.texts import DISCLAIMER, compare, tickets, with_ending

MARKER, NUMBER = "zebra7", 987654
LEAK = re.compile(rf"{MARKER}|49{NUMBER}|(?<![\d.a-f])9(,?876,?54|\.87654)")


def published(report, home, *others):
    """The three files with their pictures decoded, MLflow's database and artifacts, and whatever else is given."""
    files = [Path(report.run_uri, name) for name in ("report.html", "report.json", "summary.md")]
    files += [path for path in [*home.glob("mlflow.db*"), *home.glob("mlartifacts/**/*")] if path.is_file()]
    text = "".join(path.read_bytes().decode(errors="ignore") for path in files) + json.dumps(others)
    return text + "".join(b64decode(svg).decode() for svg in re.findall(r'svg\+xml;base64,([^"]+)', text))


def with_markers():
    reference, current = drifted_pair()
    for frame in (reference, current):
        frame["channel"] = frame["channel"].replace({"store": MARKER})
        frame["age"] = frame["age"].replace({80: NUMBER})
    return reference, current


@pytest.mark.slow
@pytest.mark.parametrize("how", [audit, gate])
def test_a_marker_in_a_redacted_column_is_published_nowhere(how, home, tmp_path, receiver, capsys):
    (tmp_path / "m.yaml").write_text(f"alerts: [{{url: '{receiver.url}'}}]\nredact: [Channel, age]")
    reference, current = with_markers()
    report = how(reference, current, target="returned", config=tmp_path / "m.yaml", mlflow=True)
    assert report.deciding
    assert "failed" not in {state.status for state in report.engines.values()}
    later = judge(reference, reference, config=tmp_path / "m.yaml")
    main(["history", "m"])
    text = published(report, home, receiver.alerts, capsys.readouterr().out) + published(later, home)
    assert "withheld" in text
    assert not re.search(rf"{MARKER}|(?<![\d.a-f])987,?654(?![\da-f])", text)


def test_without_redaction_the_same_search_finds_the_marker(home):
    assert MARKER in published(judge(*with_markers()), home)


def test_a_gate_shows_no_real_row_and_no_copy(home):
    real, fresh = orders(900, 1), orders(900, 2)
    synthetic = pd.concat([real.head(200), fresh[fresh["channel"] != "store"]], ignore_index=True)
    synthetic.loc[::5, "amount"] *= -1
    report = gate(real, synthetic, engines=["neighbourhoods"])
    (memorised,) = [finding for finding in report.deciding if finding.kind == "memorised"]
    assert memorised.rows["current"] == memorised.rows["reference"] != []
    text = published(report, home)
    assert {order[0] for order in re.findall(r"\b\d-\d{6}\b", text)} == {"2"}
    assert "1-000" in published(gate(real, synthetic, engines=["fidelity"], redact=False), home)


def test_a_gate_shows_no_real_id_on_a_new_row(home):
    real, fresh = orders(900, 1), orders(900, 2)
    real["email"] = [f"real{row}@example.com" for row in real.index]
    fresh["email"] = real["email"].where(real.index % 2 == 0, real["email"].str.replace("real", "made"))
    report = gate(
        real.iloc[:, ::-1], fresh.assign(amount=fresh["amount"] * 3), engines=["fidelity"], redact={"show": ["email"]}
    )
    assert {*re.findall(r"(real|made)\d+@", published(report, home))} == {"made"}


def test_rare_categories_and_all_rows_can_be_withheld(home):
    reference, current = drifted_pair()
    current["region"] = np.where(current.index < 8, MARKER, current["region"])
    report = audit(reference, current, engines=["segments", "checks", "cases"], redact=True)
    assert "channel is store" in report.summary or "age" in report.summary
    assert not re.search(rf"{MARKER}|\b\d-\d{{6}}\b", published(report, home))


HIDING = {
    "columns": {"redact": ["channel", "age", "ticket"]},
    "looks personal": {},
    "rare": {"redact": {"min_rows": 700, "columns": ["age", "ticket"]}},
}
FAULTS = {
    "segment": lambda f: f[~((f.age > 50) & (f.region == "north")) | (f.index % 5 == 0)],
    "stuck": lambda f: f.assign(age=f.age.mask(f.index % 3 == 0, f.age.max())),
    "new": lambda f: f.assign(channel=f.channel.mask(f.index % 5 == 0, f.channel.max().replace("7", "7x"))),
    "lost": lambda f: f[f.channel != f.channel.max()],
    "filled": lambda f: f.assign(ticket=f.ticket.fillna(f.ticket.iloc[1])),
    "retyped": lambda f: f.assign(age=f.age.astype(object).mask(f.index % 4 == 0, f.channel.max())),
    "outcome": lambda f: f.assign(returned=f.returned ^ (f.channel == f.channel.max())),
    "shuffled": lambda f: f.assign(amount=f.amount.to_numpy()[::-1], age=f.age.sort_values().to_numpy()),
}


def marked(rows, seed, hiding):
    """Every value of three columns holds a marker. Where nothing is set, they are an address, and two phones."""
    frame = orders(rows, seed)
    frame = frame.assign(channel=frame.channel + MARKER, age=frame.age + NUMBER * 10_000)
    frame["ticket"] = pd.Series([f"+49{NUMBER}{seed:02}{row:04}" for row in frame.index]).mask(frame.index % 4 == 0)
    return frame.assign(channel=frame.channel + "@example.com") if hiding == "looks personal" else frame


@pytest.mark.slow
@settings(
    max_examples=10 if IS_THOROUGH else 5,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    faults=st.lists(st.sampled_from(list(FAULTS)), min_size=2, max_size=4, unique=True),
    hiding=st.sampled_from(list(HIDING)),
    how=st.sampled_from([audit, audit, gate]),
    engine=st.sampled_from(["neighbourhoods", "cases", "checks", "columns", "influence"]),
    seed=st.integers(0, 99),
)
def test_marked_values_reach_no_output(tmp_path_factory, receiver, capsys, caplog, faults, hiding, how, engine, seed):
    folder, current = tmp_path_factory.mktemp("home"), marked(900, seed + 1, hiding)
    for fault in sorted(faults, key=lambda fault: fault == "retyped"):
        current = FAULTS[fault](current)
    reference, age = marked(900, seed, hiding), "phone" if hiding == "looks personal" else "age"
    (folder / "m.yaml").write_text(f"alerts: [{{url: '{receiver.url}'}}]")
    options = {"config": folder / "m.yaml", "target": "returned", "engines": ["segments", engine]} | HIDING[hiding]
    options["settings"] = {"importances": {"model": "cart", "bootstraps": 3}}
    with pytest.MonkeyPatch.context() as patch, caplog.at_level("DEBUG", "dsdiff_ops"):
        patch.setenv("DSDIFF_HOME", str(folder))
        reports = [
            how(
                *(frame.rename(columns={"age": age}) for frame in (reference, today)),
                at=day,
                mlflow=today is current,
                **options,
            )
            for day, today in (("2026-03-01", current), ("2026-03-02", marked(900, seed + 2, hiding)))
        ]
        main(["history", "m"])
        page = "".join(client().get(path).raise_for_status().text for path in ("/", "/monitor?name=m"))
    assert reports[0].deciding and "failed" not in {state.status for state in reports[0].engines.values()}
    text = "".join(
        published(report, folder, receiver.alerts, page, caplog.text, capsys.readouterr()) for report in reports
    )
    assert not [text[max(found.start() - 99, 0) : found.end() + 20] for found in LEAK.finditer(text)][:3]


@pytest.mark.parametrize("modality", ["text", "signal"])
def test_a_redacted_id_labels_no_example(modality, home):
    sides = (
        [pd.DataFrame({"text": texts}) for texts in (tickets(200, 1), with_ending(tickets(200, 2), DISCLAIMER, 0.3))]
        if modality == "text"
        else [signals(waves(150, 1)[0]), signals(3 * waves(150, 2)[0])]
    )
    sides = [frame.assign(patient_id=[f"{MARKER}-{row}" for row in frame.index]) for frame in sides]
    options = {"column": modality, "settings": QUICK | {"text_embeddings": {"model": None}}}
    assert MARKER in published(judge(*sides, **options), home)
    report = judge(*sides, **options, redact=["patient_id"])
    assert report.deciding[0].examples.exhibits and not LEAK.search(published(report, home))


def test_a_rare_value_stays_withheld_on_the_day_that_it_resolves(tmp_path, home, receiver):
    daily = Daily(tmp_path, receiver.url)
    daily.configure(redact={"min_rows": 100})
    today = orders(800, 1)
    today.assign(channel=today.channel.mask(today.index < 60, MARKER)).to_parquet(daily.current)
    first, second = audit(None, None, config=daily.file, at="2026-03-01"), daily.run(2)
    assert [one.id for one in second.resolved] == [first.findings[0].id]
    assert not LEAK.search(published(first, home) + published(second, home, receiver.alerts))


def test_redaction_that_is_added_later_covers_the_earlier_findings(tmp_path, home, receiver, capsys):
    daily, today = Daily(tmp_path, receiver.url), orders(800, 1)
    today.assign(channel=today.channel.mask(today.index < 200, MARKER)).to_parquet(daily.current)
    assert MARKER in audit(None, None, config=daily.file, at="2026-03-01").summary
    daily.configure(redact=["channel"])
    too_few = daily.run(2, rows=30)
    main(["history", "orders"])
    resolving = daily.run(3)
    assert (len(too_few.still_open), titles(receiver)[-1]) == (1, "Resolved")
    assert not LEAK.search(
        published(too_few, home, capsys.readouterr()) + published(resolving, home, receiver.alerts[1:])
    )


@pytest.mark.parametrize(
    ("name", "form", "personal"),
    [
        ("who", "first.last{}@example.co.uk", True),
        ("who", "+44 20 7946 {:04}", True),
        ("who", "(212) 555-{:04}", True),
        ("who", "gb29 nwbk 6016 1331 9268 19", True),
        ("who", "o'b{}@x.example (work)", True),
        ("who", "06.31.71.67.{:02}", True),
        ("who", "+1-212-335-{:04}x228", True),
        ("who", "482268******{:04}", True),
        ("account_code", "4677{:04}X", True),
        ("A/C No", "4677{:04}X", True),
        ("phone", "Tel: 020 3132 {:04}", True),
        ("automobile_price", "1500{:04}", False),
        ("mobile_sessions", "1500{:04}", False),
        ("last_contact", "2026-03-{:02}", False),
        ("sku", "AB26XL1282998{:02}", False),
        ("icon", "logo{}@2x.png", False),
        ("mobileNumber", "770090{:04}", True),
        ("account_no", "AC-0012{:04}", True),
        ("account_balance", "1500{:04}", False),
        ("created", "17000{:05}", False),
        ("day", "2026-03-01 10:00:{:02}", False),
        ("barcode", "40063813{:05}", False),
        ("card_type", "visa {}", False),
        ("change", "+1234567.{:02}", False),
    ],
)
def test_what_looks_personal(name, form, personal):
    assert is_personal(name, to_stored(pd.Series([form.format(row) for row in range(60)]))) == personal


def test_card_numbers_are_known_by_their_check_digit_and_shown_when_asked(home):
    cards = [4111111111111111, 5555555555554444, 378282246310005, 6011111111111117]
    reference, current = (
        frame.assign(paid_with=np.resize(cards[:count], len(frame)))
        for frame, count in zip(calm_pair(), (3, 4), strict=True)
    )
    report = judge(reference, current, kinds={"paid_with": "category"})
    assert (
        report.verdict == "drift" and "redact.show" in report.notes[0] and str(cards[3]) not in published(report, home)
    )
    for redact in (False, {"show": ["paid_with"]}):
        assert str(cards[3]) in judge(reference, current, kinds={"paid_with": "category"}, redact=redact).summary


def test_an_address_is_withheld_in_another_column_and_in_a_text(home):
    reference, current = calm_pair()
    reference["shop"], current["shop"] = ([f"shop {row % 12}" for row in frame.index] for frame in (reference, current))
    strayed = judge(reference, current.assign(shop=current.shop.mask(current.index % 7 == 0, f"{MARKER}@corp.example")))
    signed = compare(
        tickets(200, 1), with_ending(tickets(200, 2), f"Please write to {MARKER}@corp.example for more.", 0.3)
    )
    assert (strayed.verdict, signed.verdict) == ("drift", "drift")
    assert not LEAK.search(published(strayed, home) + published(signed, home))


def test_an_error_quotes_no_cell(monkeypatch, home, caplog):
    reference, current = with_markers()
    with pytest.raises(InputError, match=r"'channel' a number, but it holds \(withheld\)"):
        judge(reference, current, kinds={"channel": "number"}, redact=["channel"])
    monkeypatch.setattr(Checks, "explain", lambda *_: int(MARKER))
    with caplog.at_level("DEBUG", "dsdiff_ops"):
        report = audit(reference, current, engines=["segments", "checks"], redact=["channel"])
    assert report.engines["checks"].reason == "ValueError; see steps/checks.log in the run folder"
    assert MARKER not in published(report, home, caplog.text)


def test_the_token_of_spark_connect_is_no_part_of_a_source():
    source = Source(uri=f"sc://127.0.0.1:15002/;use_ssl=true;token={MARKER}", table="orders")
    assert (source.origin, source.secrets) == ("sc://127.0.0.1:15002/, table orders", [MARKER])
    assert from_format_1({"reference": f"{source.uri}, table orders"}) == {"reference": source.origin}


def test_the_token_of_spark_connect_is_published_nowhere(tmp_path, home, receiver, monkeypatch):
    def refused(source):
        raise ConnectionError(f"no answer from {source.uri}, with the token {MARKER}")

    monkeypatch.setattr("dsdiff_ops.sources.backends.spark._started", refused)
    daily = Daily(tmp_path, receiver.url)
    daily.configure(current={"uri": f"sc://127.0.0.1:15002/;token={MARKER}", "table": "orders"})
    with pytest.raises(DsdiffError, match="sc://") as raised:
        daily.run(1, mlflow=True)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert titles(receiver) == ["Could not finish"]
    assert MARKER not in f"{raised.value} {receiver.alerts} {stored}"


def test_a_misspelled_column_is_refused():
    with pytest.raises(InputError, match="Did you mean 'channel'"):
        judge(*drifted_pair(), redact=["chanel"])
