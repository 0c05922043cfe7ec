"""Run all of a plan's steps on this machine, side by side where that is sooner."""

import logging
import os
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter
from multiprocessing import current_process
from threading import Thread
from typing import Any

from dsdiff_ops.engines.registry import in_order, upstream_of, weighed_by
from dsdiff_ops.errors import InputError
from dsdiff_ops.runner.run import Plan, Run
from dsdiff_ops.runner.stepping import blocked, run_step
from dsdiff_ops.stats.threads import in_threads, usable_cores

log = logging.getLogger(__name__)
_MOST_WORKERS = 4
_WATCH_SECONDS = 0.2
_FEWEST_ROWS = 5_000  # below this, starting the workers costs more than they save
_MOST_CELLS = 10_000_000  # each worker holds both sides
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
_WORKER = {
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # loky would take the tables that steps share for a leak
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # with one pool, what a step frees serves the next
    "MALLOC_ARENA_MAX": "1",
}


def run_steps(run: Run) -> None:
    plan = run.plan()
    workers, threads = _division(run, plan)
    steps = plan.steps()
    meant = [name for name in plan.engines if name in plan.asked_for or plan.columns.modality in steps[name].modalities]
    for name in _side_by_side(run, plan, workers, threads) if workers > 1 else _in_turn(run, plan):
        if (record := run.step(name, plan)) is None:
            log.info("%-16s failed: its process was killed", name)
        elif record.state.status == "ok":
            log.info("%-16s %.1f s", name, record.state.seconds)
        elif record.state.status == "failed" or name in meant:
            log.info("%-16s %s: %s", name, record.state.status, record.state.reason)


def _division(run: Run, plan: Plan) -> tuple[int, int]:
    """Workers, and threads for each. A network uses all cores by itself, so only tables are worked side by side."""
    asked = os.environ.get("DSDIFF_WORKERS") or None
    if asked is not None and not (asked.isdecimal() and int(asked)):
        raise InputError(f"DSDIFF_WORKERS is {asked!r}. Set it to a whole number, 1 or more.")
    rows = [one.sampled or one.rows for one in plan.datasets.values()]
    fits = min(rows) >= _FEWEST_ROWS and max(rows) * len(plan.columns.columns) <= _MOST_CELLS
    is_worth_it = plan.columns.modality == "table" and fits
    steps = plan.steps()
    apart = [name for name in plan.engines if not weighed_by(steps[name], steps)]
    is_confined = "memory" in run.home.fs.protocol or current_process().daemon  # a daemon may start no process
    if is_confined or len(apart) < 2 or not (asked or is_worth_it):
        return 1, 0
    cores = usable_cores()
    workers = min(int(asked or min(cores, _MOST_WORKERS)), len(apart))
    return workers, max(1, cores // workers)


def _in_turn(run: Run, plan: Plan) -> Iterator[str]:
    for name in in_order(plan.steps()):
        run_step(run.folder.uri, name)
        yield name


def _end_with(parent: int) -> None:
    """A worker would wait for ever on a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _side_by_side(run: Run, plan: Plan, workers: int, threads: int) -> Iterator[str]:
    """Each worker is a pool of its own, so a step that is killed takes no other with it."""
    import pyarrow
    from loky import BrokenProcessPool, ProcessPoolExecutor

    environment = dict.fromkeys(_THREADS, str(threads)) | _WORKER

    def new_worker() -> Any:
        return ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),), env=environment)

    run.release_tables()
    pyarrow.default_memory_pool().release_unused()  # this process only waits from here on
    steps = plan.steps()
    order = TopologicalSorter({name: upstream_of(step, steps) for name, step in steps.items()})
    order.prepare()
    # The longest step starts first, and then the products, for which engines wait.
    rank = {name: (not steps[name].starts_first, name in plan.engines, place) for place, name in enumerate(steps)}
    idle, busy, ready = [new_worker() for _ in range(workers)], dict[Future[Any], tuple[str, Any]](), list[str]()
    try:
        while order.is_active():
            ready = sorted([*ready, *order.get_ready()], key=rank.__getitem__)
            if name := next((name for name in ready if blocked(run, plan, steps[name])), None):
                ready.remove(name)
                run_step(run.folder.uri, name)
            elif ready and idle:
                name, worker = ready.pop(0), idle.pop()
                busy[worker.submit(run_step, run.folder.uri, name)] = name, worker
                continue
            else:
                done = wait(busy, return_when=FIRST_COMPLETED).done.pop()
                name, worker = busy.pop(done)
                was_killed = isinstance(done.exception(), BrokenProcessPool)
                idle.append(new_worker() if was_killed else worker)
                if not was_killed:
                    done.result()  # a step records its own failure, so this is the store's
            order.done(name)
            yield name
    finally:
        for _, worker in busy.values():
            worker.shutdown(kill_workers=True)
        in_threads(lambda worker: worker.shutdown(), idle)
