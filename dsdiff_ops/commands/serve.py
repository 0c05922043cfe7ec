"""`dsdiff serve`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from dsdiff_ops.commands import RAN
from dsdiff_ops.errors import InputError, without_secrets


def register(commands: Any) -> None:
    serve = commands.add_parser("serve", help="the monitors' pages, on 127.0.0.1")
    serve.set_defaults(run=_serve)
    serve.add_argument("folder", nargs="?", help="of monitor files, to list those that never ran (DSDIFF_MONITORS)")
    serve.add_argument("--port", type=int, default=8765, help="8765, or 0 for any that is free")
    serve.add_argument("--key", action="store_true", help="print a link that lets in a browser of another user")


def _serve(options: argparse.Namespace) -> int:
    import secrets
    import socket

    import uvicorn

    from dsdiff_ops.pages.local import can_tell_users_apart, local_app
    from dsdiff_ops.store.home import default_home

    folder = options.folder or os.environ.get("DSDIFF_MONITORS")
    if folder and not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the monitor files.")
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError):
        raise InputError(f"Port {options.port} is in use, or not allowed. Choose another with --port.") from None
    key = secrets.token_urlsafe()
    app = local_app(Path(folder) if folder else None, key)
    entrance = f"enter?key={key}" if options.key or not can_tell_users_apart() else ""
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{entrance}"
    print(f"The monitors of {without_secrets(default_home().uri)} are at {url}", flush=True)
    # A forwarding header would let a client pose as another connection, and an access log would hold the key.
    config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, ws="none")
    with listener:
        uvicorn.Server(config).run([listener])
    return RAN
