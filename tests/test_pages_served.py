"""`dsdiff serve` as a real process, with a browser."""

import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from dsdiff_ops.cli import main
from dsdiff_ops.pages import local
from tests.helpers import browser_page
from tests.histories import Written, fault, is_dark

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    command = [sys.executable, "-m", "dsdiff_ops", "serve", "--port", "0"]
    with psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        process.url = process.stdout.readline().split()[-1]
        yield process
        process.terminate()


def tab_to(page, text):
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return
    pytest.fail(f"The keyboard does not reach {text}.")


def test_a_person_finds_and_mutes_an_incident_by_keyboard_and_undoes_it_without_script(home, server):
    (written := Written(home).calm(9, 1)).run(0, fault("zip"))
    Written(home, "other").calm()
    assert {one.laddr.ip for one in server.net_connections() if one.status == "LISTEN"} == {"127.0.0.1"}
    with browser_page(390, 844) as page:
        errors = []
        page.on("pageerror", errors.append)
        page.emulate_media(color_scheme="dark")
        page.goto(server.url)
        page.keyboard.type("/zip")
        page.get_by_role("link", name="other", exact=True).wait_for(state="detached")
        tab_to(page, "orders")
        page.keyboard.press("Enter")
        page.locator("#trends canvas").first.wait_for()
        assert is_dark(page) and page.evaluate("document.documentElement.scrollWidth") == 390
        tab_to(page, "Mute…")
        page.keyboard.press("Enter")
        page.get_by_placeholder("Why is it expected?").press_sequentially("A new form\n")
        assert page.get_by_role("status").inner_text().startswith("Muted until") and not errors
        assert [one.reason for one in written.journal.standing] == ["A new form"]

        plain = page.context.browser.new_context(java_script_enabled=False, storage_state=page.context.storage_state())
        (without_script := plain.new_page()).goto(page.url)
        without_script.get_by_role("status").get_by_role("button").click()
        without_script.get_by_text("The decision is undone.").wait_for()
        assert written.journal.standing == [] and not is_dark(without_script)


@pytest.mark.skipif(not local.can_tell_users_apart(), reason="only Linux lists the user of a socket")
def test_a_connection_is_let_in_only_while_its_user_is_the_owner(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as own:
        request = SimpleNamespace(scope={"client": own.getsockname(), "server": listener.getsockname()})
        assert local._is_own_connection(request)
        with monkeypatch.context() as patch:
            patch.setattr(os, "getuid", lambda: 54321)
            assert not local._is_own_connection(request)
        own.close()
        assert not local._is_own_connection(request)


def test_a_port_in_use_and_a_missing_folder_are_bad_input(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == main(["serve", "nowhere"]) == 2
    assert ["--port" in line for line in capsys.readouterr().err.splitlines()] == [True, False]
