"""A webhook on loopback that keeps what it is sent."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any


class Receiver(HTTPServer):
    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.alerts: list[dict[str, Any]] = []
        self.status: int | None = 200  # None never answers

    @property
    def url(self) -> str:
        return f"json://127.0.0.1:{self.server_port}/alerts"


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status is None:
            self.rfile.read()  # until the sender gives up
            return
        if self.server.status == 200:
            self.server.alerts.append(alert)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments: Any) -> None:
        pass


@contextmanager
def receiving() -> Iterator[Receiver]:
    with Receiver() as receiver:
        Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()


if __name__ == "__main__":  # for the tutorial
    with Receiver(int(sys.argv[1])) as listening:
        while True:
            listening.handle_request()
            while listening.alerts:
                print("\nALERT {title}\n{message}\n".format_map(listening.alerts.pop()), flush=True)
