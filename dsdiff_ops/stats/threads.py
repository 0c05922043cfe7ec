"""Share the cores out, so that no two layers of parallel work multiply."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


@cache
def _cores() -> int:
    from loky import cpu_count

    return int(cpu_count())  # unlike the standard library's, it knows a container's quota


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def usable_cores() -> int:
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(_cores(), int(allowed))) if allowed.isdecimal() else _cores()


def in_threads(work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """For a few large pieces of work in libraries that release the interpreter.

    Each gets one core. A library's own threads wait by spinning, which takes minutes on a busy machine.
    """
    if usable_cores() == 1:
        return list(map(work, items))
    with _pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, items))


def ahead(work: Callable[[Item], Value], items: Iterable[Item], most: int = 64) -> Generator[Value, None, None]:
    """Results in order, for many small pieces of work. Threads stay at most so many ahead of the reader."""
    pool, waiting = ThreadPoolExecutor(usable_cores()), deque[Future[Value]]()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
