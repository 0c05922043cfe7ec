"""The request that each service would receive, caught at the transport, and mail to an SMTP server on loopback."""

import email
import email.policy
import html
import json
import logging
import re
from types import SimpleNamespace

import pytest
import responses
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from markdown_it import MarkdownIt

from demo.stack import free_port
from dsdiff_ops.cli import main
from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.model import Channel
from dsdiff_ops.publish import pagers
from dsdiff_ops.publish.channels import deliver, sender_for
from dsdiff_ops.publish.messages import Alert, Update
from tests.helpers import Daily

TOKEN = "s3cret" * 6
LINK = "https://ml-flow.example.test/#/experiments/1/runs/a1/artifacts/report.html?workflowType=machine_learning"
TITLE = "Drift: _daily_orders_"
TEXT = "1 finding.\n1. unit_price *rose* in __x__ ~~é~~ ```a``` [b] ||c|| \\. 5 < 6 &amp; :smile: {{TIME(now)}} (2.5%)"
TONES = ["info", "success", "warning", "failure"]
SLACK, DISCORD = f"slack://T1/B2/{TOKEN}", f"discord://{'1' * 24}/{TOKEN}"
TEAMS, TELEGRAM = f"workflows://example.test:443/{'a' * 32}/{TOKEN}", f"tgram://123456789:{TOKEN}/100"
GOOGLE_CHAT = f"gchat://space/key/{TOKEN}"
PAGERDUTY, OPSGENIE, JIRA = f"pagerduty://routing@{TOKEN}", f"opsgenie://{TOKEN}", f"jira://{TOKEN}"
MAIN_SERVICES = [SLACK, DISCORD, TEAMS, TELEGRAM, GOOGLE_CHAT, PAGERDUTY, OPSGENIE, JIRA]
# The URL, the field that holds the key, and the field and value that close an item.
PAGERS = {
    PAGERDUTY: ("dedup_key", "event_action", "resolve"),
    OPSGENIE: ("alias", None, None),
    JIRA: ("alias", None, None),
    f"firehydrant://{TOKEN}": ("idempotency_key", "status", "CLOSED"),
    "goalerts://example.test/12345678-1234-4234-8234-123456789012": ("dedup", "action", "close"),
    f"ilert://{TOKEN}": ("alertKey", "eventType", "RESOLVE"),
    f"incidentio://source/{TOKEN}": ("deduplication_key", "status", "resolved"),
    f"opsimates://{TOKEN}@example.test": ("id", "status", "resolved"),
    "pagertree://int_1234567": ("id", "event_type", "resolve"),
    f"signl4://{TOKEN}": ("X-S4-ExternalID", "X-S4-Status", "resolved"),
    f"splunk://routing@{TOKEN}": ("entity_id", "message_type", "RECOVERY"),
    f"squadcast://{TOKEN}": ("event_id", "status", "resolve"),
}


def each(urls):
    return pytest.mark.parametrize("url", urls, ids=lambda url: url.partition(":")[0] + url.partition("?")[2])


@pytest.fixture(autouse=True)
def wire(monkeypatch):
    """No request leaves the process. `sent` has those that were accepted."""
    wire = SimpleNamespace(sent=[], refuses=lambda request: False)

    def answer(request):
        if wire.refuses(request):
            return 401, {}, "{}"
        wire.sent.append(SimpleNamespace(url=request.url, headers=request.headers, json=json.loads(request.body)))
        return 200, {}, "ok" if "slack" in request.url else '{"requestId": "1"}'

    monkeypatch.setattr(pagers, "_PAUSE_SECONDS", 0)
    with responses.RequestsMock(assert_all_requests_are_fired=False) as transport:
        transport.add_callback("POST", re.compile(".*"), answer)
        yield wire


def send(url, *updates, tone="warning", text=TEXT):
    """With a new sender each time, as from another process."""
    deliver(Alert(TITLE, f"{text}\n{LINK}", tone, LINK, updates), sender_for(Channel(url=url), 1, None), 1)


def update(key, is_over=False, text="Prices rose."):
    return Update(f"orders/{key}", text, is_over, LINK)


def visible(text):
    return text.replace("\u200b", "").replace("\r", "")


@each([SLACK, f"{SLACK}?blocks=yes", GOOGLE_CHAT])
def test_slack_and_google_chat_get_markup_as_code_and_the_link_outside(url, wire):
    send(url)
    (request,) = wire.sent
    holder = request.json.get("attachments", [request.json])[0]
    text = holder["blocks"][1]["text"]["text"] if "blocks" in holder else holder["text"]
    before, code, after = text.split("```")
    assert (before, after) == ("", f"\n<{LINK}>")
    assert visible(code if url == GOOGLE_CHAT else html.unescape(code)).endswith(f"\n{TEXT}\n")
    assert url == GOOGLE_CHAT or "<" not in code


def test_ordinary_text_is_not_set_as_code(wire):
    send(SLACK, text="unit_price rose at 12:30:00 in :smile:")
    assert wire.sent[0].json["attachments"][0]["text"] == f"unit_price rose at 12:30:00 in :\u200bsmile:\n<{LINK}>"


def test_teams_gets_text_runs_and_a_button(wire):
    send(TEAMS)
    card = wire.sent[0].json["attachments"][0]["content"]
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}  # a TextBlock is Markdown
    shown = "\n".join(run["text"] for block in card["body"] for run in block["inlines"])
    assert visible(shown) == f"{TITLE}\n{TEXT}" and "{{" not in shown
    assert [(action["type"], action["url"]) for action in card["actions"]] == [("Action.OpenUrl", LINK)]


@each([DISCORD, f"{DISCORD}?format=markdown", f"mmosts://example.test/{TOKEN}", f"wxteams://{TOKEN * 3}"])
def test_markdown_renders_as_the_text_and_the_link_is_not_escaped(url, wire):
    send(url)
    (request,) = wire.sent
    fields = request.json.get("embeds", [request.json])[0]
    source = "\n".join(fields[key] for key in ("title", "description", "content", "text", "markdown") if key in fields)
    blocks = MarkdownIt().enable("strikethrough").parse(source)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} <= {"text", "softbreak"}
    shown = [visible(span.content) for span in spans if span.content]
    assert shown == [TITLE, *TEXT.replace("\n1. ", "\n").splitlines(), LINK]
    assert source.endswith(f"\n{LINK}") and ":smile:" not in source and "||" not in source


def test_telegram_gets_escaped_html(wire):
    send(TELEGRAM)
    title, text = re.fullmatch(r"<b>([^<]*)</b>\s+([^<]*)", wire.sent[0].json["text"]).groups()
    assert (wire.sent[0].json["parse_mode"], title, visible(html.unescape(text))) == ("HTML", TITLE, f"{TEXT}\n{LINK}")


@each([*MAIN_SERVICES, *PAGERS, "json://127.0.0.1:9/hook"])
def test_every_service_gets_the_date_and_both_links(url, wire):
    page = "https://pages.example.test/dsdiff/report?monitor=daily_orders&run=manual__2026_03_01-a1"
    news = (Update("m" * 200, "Prices rose.", False, LINK, page, "2026-03-01"),)
    alert = Alert("Drift: m, 2026-03-01", f"{TEXT}\nReport: {page}\nIn MLflow: {LINK}", "warning", LINK, news, page)
    deliver(alert, sender_for(Channel(url=url), 1, None), 1)
    sent = html.unescape(json.dumps(wire.sent[0].json))
    assert "2026-03-01" in sent and page in sent and sent.count(LINK) == 1


def test_a_webhook_gets_the_alert_as_it_is(wire):
    send("json://127.0.0.1:9/hook")
    assert (wire.sent[0].json["title"], wire.sent[0].json["message"]) == (TITLE, f"{TEXT}\n{LINK}")


@each(MAIN_SERVICES)
def test_every_tone_is_sent_and_so_is_a_test_alert(url, wire):
    for tone in TONES:
        send(url, update("run", is_over=tone == "success"), tone=tone)
    deliver(Alert("Test from dsdiff", "This channel works."), sender_for(Channel(url=url), 1, None), 1)
    assert len(wire.sent) == len(TONES) + 1
    assert "This channel works." in json.dumps(wire.sent[-1].json)


@each([*MAIN_SERVICES, f"{SLACK}?optional=yes"])
@pytest.mark.parametrize("is_over", [False, True])
def test_a_refusal_is_an_error_that_keeps_the_secret(url, is_over, wire, caplog):
    caplog.set_level(logging.DEBUG)
    wire.refuses = lambda request: True
    with pytest.raises(DsdiffError, match="did not accept") as refusal:
        send(url, update("a", is_over))
    ours = [record.getMessage() for record in caplog.records if record.name != "responses"]
    assert TOKEN not in f"{refusal.value} {ours}"


def test_of_several_urls_each_is_tried_and_only_an_optional_one_may_fail(wire):
    wire.refuses = lambda request: "slack" in request.url
    with pytest.raises(DsdiffError, match=r"\(Slack\)"):
        send(f"{SLACK} {PAGERDUTY}", update("a"))
    send(f"{SLACK}?optional=yes {PAGERDUTY}", update("a"))
    assert [request.json["event_action"] for request in wire.sent] == ["trigger"] * 2


def items_of(url, wire):
    """What the service would hold: the items still open, by key, and how often it paged."""
    key_field, state_field, closed = PAGERS[url]
    items, pages = {}, 0
    for request in wire.sent:
        if closing := re.search(r"/v2/alerts/([\w-]+)/close\?identifierType=alias$", request.url):
            items.pop(closing[1], None)
        elif state_field and request.json.get(state_field) == closed:
            items.pop(request.json[key_field], None)
        else:
            pages += request.json[key_field] not in items
            items[request.json[key_field]] = json.dumps(request.json)
    return list(items.values()), pages


@each(PAGERS)
def test_an_incident_is_one_item_from_its_start_to_its_end(url, wire):
    for _ in ("sent", "sent again"):
        send(url, update("a"), update("b", text="Rows fell."))
    send(url, update("a", text="Worse."), update("came and went", is_over=True))
    send(url, update("run"), update("run", is_over=True))
    send(url, update("a", is_over=True), tone="warning")
    (item,), pages = items_of(url, wire)
    assert pages == 2 and "Rows fell." in item and LINK in item
    send(url, update("b", is_over=True), tone="success")
    assert items_of(url, wire) == ([], 2)


def test_a_monitors_pages_are_all_closed_by_its_recovery_and_an_acceptance(wire, tmp_path):
    daily = Daily(tmp_path, PAGERDUTY)
    with pytest.raises(InputError):
        daily.run(1, rows=0)
    daily.run(1)
    daily.run(2, 0.1)
    assert main(["review", "orders", "--accept"]) == 0
    for day in (3, 4):
        daily.run(day, 0.1)
    assert [one.json["event_action"] for one in wire.sent] == ["trigger", "resolve"] * 2
    late, recovered, found, accepted = (one.json["dedup_key"] for one in wire.sent)
    assert late == recovered != found == accepted
    assert [re.findall(r", (2026-\S+)", one.json["payload"]["summary"])[0][:10] for one in wire.sent[::2]] == [
        "2026-03-01",
        "2026-03-02",
    ]


def test_one_refused_update_fails_the_delivery_after_the_others_were_sent(wire):
    wire.refuses = lambda request: "orders/a" in request.body
    with pytest.raises(DsdiffError):
        send(PAGERDUTY, update("a"), update("b"))
    assert len(wire.sent) == 1


def test_pagerduty_gets_events_within_its_limits_under_a_key_that_never_changes(wire):
    send(PAGERDUTY, update("a", text=TEXT * 50), tone="failure")
    send(f"{PAGERDUTY}?dedup=staging", update("a"))
    event, staging = (request.json for request in wire.sent)
    assert event["dedup_key"] == "dsdiff-e2a918ae25dd17d0daaa36543cc8fbc3" != staging["dedup_key"]
    assert (event["payload"]["severity"], event["links"]) == ("critical", [{"href": LINK}])
    assert len(event["payload"]["summary"]) <= 1024 and TEXT in event["payload"]["summary"]


@pytest.mark.parametrize(
    ("url", "alerts"),
    [
        (OPSGENIE, "https://api.eu.opsgenie.com/v2/alerts"),
        (JIRA, "https://api.atlassian.com/jsm/ops/integration/v2/alerts"),
    ],
    ids=["opsgenie", "jira"],
)
def test_opsgenie_and_jira_open_for_every_responder_and_close_by_alias(url, alerts, wire):
    for is_over in (False, True):
        send(f"{url}/@ann/@bob?region=eu", update("a", is_over, TEXT * 2))
    opened, closed = wire.sent
    assert (opened.url, closed.url) == (alerts, f"{alerts}/{opened.json['alias']}/close?identifierType=alias")
    assert [one["username"] for one in opened.json["responders"]] == ["ann", "bob"]
    assert len(opened.json["message"]) <= 130 and opened.json["description"] == f"{TEXT * 2}\n{LINK}"
    assert opened.headers["Authorization"] == closed.headers["Authorization"] == f"GenieKey {TOKEN}"


@pytest.fixture
def mail_server(caplog):
    caplog.set_level(logging.WARNING, "mail.log")
    inbox = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            inbox.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
            return "250 OK"

    def log_in(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == TOKEN.encode(), handled=False)

    options = {"authenticator": log_in, "auth_require_tls": False, "server_hostname": "localhost"}
    server = Controller(Handler(), hostname="127.0.0.1", port=free_port(), **options)
    server.start()
    yield server.port, inbox
    server.stop()


def test_mail_arrives_as_plain_text_and_a_wrong_password_is_an_error(mail_server):
    port, inbox = mail_server
    address = f"127.0.0.1:{port}?from=dsdiff@example.test&to=ann@example.test"
    send(f"mailto://me:{TOKEN}@{address}")
    with pytest.raises(DsdiffError, match="did not accept"):
        send(f"mailto://me:wrong@{address}")
    ((recipients, mail),) = inbox
    assert (recipients, mail["Subject"], mail.get_content_type()) == (["ann@example.test"], TITLE, "text/plain")
    assert visible(mail.get_content()).strip() == f"{TEXT}\n{LINK}"
