"""A model behind an OpenAI-compatible endpoint."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.products.text import prompts

_LONGEST_WAIT = 120.0
_REFUSED_TEXT = (400, 413, 422)  # too long, or caught by a content filter
_REFUSED_KEY = (401, 403)
_TRY_AGAIN = (408, 409, 429)
_MOST_REFUSALS = 20


class _BusyError(Exception):
    """Worth another attempt. It never quotes a reply or a header, either of which may hold the key."""


class _Pace:
    """One clock for all threads, so that a Retry-After holds back every one of them."""

    def __init__(self, interval: float) -> None:
        self._interval, self._next, self._lock = interval, 0.0, threading.Lock()
        self.stopped = threading.Event()

    def wait(self) -> bool:
        """False once the work has been called off."""
        while not self.stopped.is_set():
            with self._lock:
                if (left := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self._interval
                    return True
            self.stopped.wait(left)
        return False

    def sleep(self, seconds: float) -> None:
        self.stopped.wait(seconds)

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


@dataclass
class _Temperature:
    """Zero makes answers repeatable, but reasoning models refuse any. The first answer shows which kind this is."""

    is_taken: bool | None = None


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    api_key_env: str
    concurrency: int
    requests_per_minute: float | None
    retries: int
    timeout: float
    _temperature: _Temperature = field(default_factory=_Temperature, init=False)

    def judge(self, jobs: Sequence[tuple[str, list[str]]]) -> Iterator[tuple[int, prompts.Answers]]:
        """One request per text, with all of its questions. Texts share no request, so none can sway another's."""
        for place, reply in self._replies([prompts.judging(*job) for job in jobs]):
            yield place, prompts.read_answers(reply, len(jobs[place][1]))

    def rewrite(self, texts: Sequence[str], instruction: str) -> Iterator[tuple[int, str | None]]:
        for place, reply in self._replies([prompts.rewriting(text, instruction) for text in texts]):
            yield place, prompts.read_rewritten(reply)

    def _replies(self, requests: list[prompts.Messages]) -> Iterator[tuple[int, str | None]]:
        """After a failure, what was already in flight is still yielded, and then the failure is raised."""
        pace = _Pace(60 / self.requests_per_minute if self.requests_per_minute else 0.0)
        failure, refusals, replies = None, 0, 0
        with self._client() as client, ThreadPoolExecutor(self.concurrency) as pool:
            places = {pool.submit(self._reply, client, pace, one): place for place, one in enumerate(requests)}
            try:
                for done in as_completed(places):
                    failure = failure or done.exception()
                    if done.exception() is None and (response := done.result()) is not None:
                        refusals, replies = refusals + response.is_error, replies + 1
                        if refusals == replies == min(_MOST_REFUSALS, max(len(requests), 3)):
                            failure = self._refusal(response.status_code)
                            pace.stopped.set()
                        yield places[done], _content(response)
            finally:
                pace.stopped.set()
        if failure:
            raise failure

    def _client(self) -> httpx.Client:
        key = os.environ.get(self.api_key_env, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"The key in {self.api_key_env} has characters that no key has. Set it again.")
        is_local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")  # a proxy would take the texts away
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(headers=headers, timeout=self.timeout, trust_env=not is_local)

    def _reply(self, client: httpx.Client, pace: _Pace, messages: prompts.Messages) -> httpx.Response | None:
        attempts = Retrying(
            retry=retry_if_exception_type(_BusyError),
            stop=stop_after_attempt(self.retries + 1),
            wait=wait_random_exponential(0.5, 30),
            sleep=pace.sleep,
            reraise=True,
        )
        try:
            for is_sent in (True, False) if self._temperature.is_taken is None else (self._temperature.is_taken,):
                request = {"model": self.model, "messages": messages} | ({"temperature": 0} if is_sent else {})
                if (response := attempts(self._post, client, pace, request)) is None:
                    break
                if response.is_success:
                    self._temperature.is_taken = is_sent
                    break
            return response
        except _BusyError as error:
            pace.stopped.set()
            raise DsdiffError(
                f"The model at {self.url} did not answer in {self.retries + 1} attempts ({error}). Its answers so far "
                "are kept, so run again once it is back."
            ) from None
        except DsdiffError:
            pace.stopped.set()
            raise

    def _post(self, client: httpx.Client, pace: _Pace, request: dict[str, Any]) -> httpx.Response | None:
        if not pace.wait():
            return None
        address = f"{self.url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        try:
            response = client.post(address, json=request)
        except httpx.HTTPError as error:
            raise _BusyError(type(error).__name__) from None
        if response.is_server_error or response.status_code in _TRY_AGAIN:
            if (seconds := _retry_after(response)) > _LONGEST_WAIT:
                raise DsdiffError(f"The model at {self.url} asks for a pause of {seconds:,.0f} s. Run again after it.")
            pace.hold(seconds)
            raise _BusyError(f"HTTP {response.status_code}")
        if not response.is_success and response.status_code not in _REFUSED_TEXT:
            raise self._refusal(response.status_code)
        return response

    def _refusal(self, status: int) -> InputError:
        if status in _REFUSED_KEY:
            remedy = f"Check the key in {self.api_key_env}, and that it may use `judge.model`."
        elif status in _REFUSED_TEXT:
            remedy = "Check that `judge.model` names a chat model, or lower `judge.max_characters`."
        elif status == 402:
            remedy = "Check the account's credit."
        else:
            remedy = "Check `judge.url` and `judge.model`."
        return InputError(f"The endpoint {self.url} refused the request (HTTP {status}). {remedy}")


def _retry_after(response: httpx.Response) -> float:
    """It is a number of seconds, or a date."""
    header = response.headers.get("retry-after", "0")
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0.0


def _content(response: httpx.Response) -> str | None:
    try:
        content = response.json()["choices"][0]["message"]["content"]
    except (ValueError, LookupError, TypeError):
        return None
    return content if isinstance(content, str) else None
