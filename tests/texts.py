"""Made-up support tickets, and a language model on loopback, for the tests of text."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

import numpy as np
import pandas as pd

from dsdiff_ops import audit

DISCLAIMER = "This reply is for information only and is not legal advice."
TOPICS = {
    "billing": "invoice refund charge receipt payment subscription discount voucher balance statement",
    "delivery": "parcel courier package depot shipment address tracking driver warehouse doorstep",
    "account": "password login profile username email settings token browser session avatar",
    "garden": "tomato compost seedling greenhouse mulch shovel rosebush fertiliser orchard weeds",
}
_OPENINGS = ["I think", "We noticed", "It seems", "Yesterday", "Today", "Sadly", "Once again", "My colleague says"]
_VERBS = ["changed", "delayed", "replaced", "blocked", "missed", "doubled", "lost", "showed", "needed", "broke"]
_ADJECTIVES = ["old", "new", "second", "last", "wrong", "usual", "main", "other", "whole", "same", "first", "spare"]


def tickets(count, seed, topics=("billing", "delivery", "account"), sentences=(2, 5)):
    random = np.random.default_rng(seed)

    def sentence(nouns):
        words = [_OPENINGS, ["the", "a", "our"], _ADJECTIVES, nouns, _VERBS, ["the", "my", "your"], _ADJECTIVES, nouns]
        return " ".join(options[random.integers(len(options))] for options in words) + "."

    chosen = [TOPICS[topic].split() for topic in random.choice(topics, count)]
    return [" ".join(sentence(nouns) for _ in range(random.integers(*sentences))) for nouns in chosen]


def with_ending(texts, ending, share):
    return [f"{text} {ending}" if row < share * len(texts) else text for row, text in enumerate(texts)]


def frame(texts):
    return pd.DataFrame({"text": texts})


def compare(reference, current, engines=("segments", "attributes"), embed=False, judge=None, **options):
    """By default with no model at all."""
    settings = {"judge": judge or {}} | ({} if embed else {"text_embeddings": {"model": None}})
    sources = (frame(source) if isinstance(source, list) else source for source in (reference, current))
    return audit(*sources, engines=engines, settings=settings, **options)


def attribute_table(report):
    grid = next(shape for shape in report.evidence["attributes"] if shape.title.startswith("Every attribute"))
    return {row[0]: dict(zip(grid.columns, row, strict=True)) for row in grid.rows}


class Model(ThreadingHTTPServer):
    """`reply(task, text, number)` gives a message, raw bytes, an HTTP status, or a status with headers."""

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.requests, self.lock = reply, [], Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        task, data = (message["content"] for message in body["messages"])
        text = json.loads(data)["text"]
        with self.server.lock:
            seen = {"task": task, "text": text, "key": self.headers["Authorization"], "at": time.monotonic()}
            self.server.requests.append(seen | {"path": self.path})
            reply = self.server.reply(task, text, len(self.server.requests))
        status, headers = reply if isinstance(reply, tuple) else (reply if isinstance(reply, int) else 200, {})
        if isinstance(reply, str):
            reply = json.dumps({"choices": [{"message": {"content": reply}}]}).encode()
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else b"")

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(reply):
    with Model(reply) as model:
        Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
