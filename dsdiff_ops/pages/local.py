"""The pages for one person on their own machine, as `dsdiff serve` gives them."""

import getpass
import hmac
import os
import secrets
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.responses import RedirectResponse, Response

from dsdiff_ops.config import monitor_files
from dsdiff_ops.pages import files
from dsdiff_ops.pages.app import make_app
from dsdiff_ops.pages.histories import History
from dsdiff_ops.pages.host import Deployment, Host, RefusalError

_OWN_NAMES = ("127.0.0.1", "localhost")
_CONNECTIONS = Path("/proc/net/tcp")
_ESTABLISHED = "01"  # a connection that is closing counts as root's


@dataclass
class LocalHost(Host):
    who: str
    secret: bytes
    folder: Path | None  # of monitor files

    def may(self, right: Literal["read", "edit"], dags: frozenset[str]) -> bool:
        return True

    def deployment(self, history: History) -> Deployment:
        deployed = files.deployment_of(history.declared) if history.declared else None
        if deployed is None or deployed.missing:  # it may have been moved
            likely = (file for file, text in self._texts.items() if history.name in text)
            moved = (one for name, one in map(files.loaded, likely) if name == history.name)
            deployed = next(moved, deployed)
        return deployed or Deployment()

    def newcomers(self, histories: list[History]) -> dict[str, Deployment]:
        known, names = {one.declared.file for one in histories if one.declared}, {one.name for one in histories}
        loaded = (files.loaded(file) for file in self._files if file not in known and file.resolve() not in known)
        return {name: one for name, one in loaded if name not in names}

    @cached_property
    def _files(self) -> list[Path]:
        return monitor_files(self.folder.resolve()) if self.folder else []

    @cached_property
    def _texts(self) -> dict[Path, str]:
        """Each file with the text in which its monitor's name must be, as searching that is cheaper than loading it."""
        found = {file: file.stem for file in self._files}
        for file in found:
            with suppress(OSError):
                found[file] += file.read_text("utf-8", "replace")
        return found


def local_app(folder: Path | None, key: str) -> FastAPI:
    """It lets in the user who runs it, and a browser that was given the key."""
    who, secret = getpass.getuser(), secrets.token_bytes()

    def check_name(request: Request) -> None:
        """Another site's name can be made to point to this machine."""
        if request.headers.get("host", "").partition(":")[0] not in _OWN_NAMES:
            raise RefusalError(400, "These pages answer only at 127.0.0.1 and localhost.")

    def check_key(given: str) -> None:
        if not hmac.compare_digest(given.encode(), key.encode()):
            raise RefusalError(
                403,
                "These pages are for the user who runs `dsdiff serve`. If that is you, start it with `--key` and open "
                "the link that it prints.",
            )

    def host_of(request: Request) -> Host:
        check_name(request)
        if not _is_own_connection(request):
            check_key(request.cookies.get(_cookie(request), ""))
        return LocalHost(who, secret, folder)

    app = make_app(host_of)

    @app.get("/enter")
    def enter(request: Request, key: str) -> Response:
        check_name(request)
        check_key(key)
        response = RedirectResponse("./", 303)
        response.set_cookie(_cookie(request), key, httponly=True, samesite="lax")
        return response

    return app


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports."""
    return f"dsdiff_key_{request.url.port}"


def can_tell_users_apart() -> bool:
    return _CONNECTIONS.exists()


def _is_own_connection(request: Request) -> bool:
    """Linux lists the user of every socket, and so of this connection's other end."""
    with suppress(OSError, TypeError):
        ends = [_as_listed(*request.scope[end]) for end in ("client", "server")]
        rows = map(str.split, _CONNECTIONS.read_text().splitlines())
        return any(row[1:4] == [*ends, _ESTABLISHED] and row[7] == str(os.getuid()) for row in rows)
    return False


def _as_listed(address: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}:{port:04X}"
