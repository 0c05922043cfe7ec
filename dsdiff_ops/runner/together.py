"""Run all of a plan's steps on this machine, side by side where that is sooner."""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import current_process
from queue import LifoQueue
from threading import Thread
from typing import Any

from dsdiff_ops.engines.registry import weighed_by
from dsdiff_ops.errors import InputError
from dsdiff_ops.runner.order import StepGraph
from dsdiff_ops.runner.run import Plan, Run
from dsdiff_ops.runner.stepping import blocked, run_step
from dsdiff_ops.stats.process import return_free_memory, tune_process
from dsdiff_ops.stats.threads import in_threads, usable_cores

log = logging.getLogger(__name__)
_MOST_WORKERS = 4
_WATCH_SECONDS = 0.2
_FEWEST_ROWS = 5_000  # below this, starting the workers costs more than they save
_MOST_CELLS = 4_000_000  # each worker holds both sides
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
_WORKER = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}  # loky would take the tables that steps share for a leak


def run_steps(run: Run) -> None:
    plan = run.plan()
    workers, threads = _division(run, plan)
    graph = StepGraph(plan.steps(), plan.policy, plan.describes_on_findings)
    # Where the describing steps wait for findings, workers are started only if there are some.
    first = [
        name
        for name in graph.in_turn
        if workers == 1 or (plan.describes_on_findings and not graph.waits_for_findings(name))
    ]
    for name in first:
        run_step(run.folder.uri, name)
        _tell(run, plan, name)
        return_free_memory()
    if rest := [name for name in graph.steps if name not in first]:
        _side_by_side(
            run, plan, {name: [one for one in graph.upstream[name] if one in rest] for name in rest}, workers, threads
        )


def _tell(run: Run, plan: Plan, name: str) -> None:
    if (record := run.step(name, plan)) is None:
        log.info("%-16s failed: its process was killed", name)
    elif record.state.status == "ok":
        log.info("%-16s %.1f s", name, record.state.seconds)
    elif record.state.status == "failed" or _was_meant(run, plan, name):
        log.info("%-16s %s: %s", name, record.state.status, record.state.reason)


def _was_meant(run: Run, plan: Plan, name: str) -> bool:
    fits = plan.columns.modality in run.context(plan).steps[name].modalities
    return name in plan.engines and (fits or name in plan.asked_for)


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


def _start_worker(parent: int) -> None:
    def watch() -> None:
        """A worker would wait for ever on a parent that was killed."""
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    tune_process()
    Thread(target=watch, daemon=True).start()


def _side_by_side(run: Run, plan: Plan, upstream: dict[str, list[str]], workers: int, threads: int) -> None:
    """Dask keeps the order. Each worker is a pool of its own, so a step that is killed takes no other with it."""
    import pyarrow
    from dask.threaded import get
    from loky import BrokenProcessPool, ProcessPoolExecutor

    environment, steps = dict.fromkeys(_THREADS, str(threads)) | _WORKER, plan.steps()
    started, idle = list[Any](), LifoQueue[Any]()

    def new_worker() -> Any:
        started.append(ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),), env=environment))
        return started[-1]

    def work(name: str, *_: None) -> None:
        worker = idle.get()
        try:
            if blocked(run, plan, steps[name]):
                run_step(run.folder.uri, name)
            else:  # a step records its own failure, so one that is raised is the store's
                worker.submit(run_step, run.folder.uri, name).result()
        except BrokenProcessPool:
            worker = new_worker()
        finally:
            idle.put(worker)
        _tell(run, plan, name)

    def rank(_: Any, state: dict[str, Any]) -> None:
        """Dask takes the last that is ready. With the short steps left for the end, no core waits long there."""
        state["ready"].sort(key=lambda one: (steps[one].effort, -[*steps].index(one)))

    run.release_tables()
    pyarrow.default_memory_pool().release_unused()  # this process only waits from here on
    for _ in range(workers):
        idle.put(new_worker())
    tasks = {name: (partial(work, name), *before) for name, before in upstream.items()}
    with ThreadPoolExecutor(workers) as pool:
        try:
            get(tasks, [*tasks], pool=pool, callbacks=[(None, rank, None, lambda *done: rank(*done[2:4]), None)])
        except BaseException:
            for worker in started:
                worker.shutdown(kill_workers=True)
            raise
    in_threads(lambda worker: worker.shutdown(), started)
