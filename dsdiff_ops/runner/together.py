"""Run all of a plan's steps on this machine, side by side where that is sooner."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter
from typing import Any

from dsdiff_ops.errors import InputError
from dsdiff_ops.runner.run import Plan, Run
from dsdiff_ops.runner.stepping import blocked, run_step

log = logging.getLogger(__name__)
_MOST_WORKERS = 4
_FEWEST_ROWS = 5_000  # below this, starting the workers costs more than they save
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def run_steps(run: Run) -> None:
    plan = run.plan()
    workers, threads = _division(run, plan)
    for name in _side_by_side(run, plan, workers, threads) if workers > 1 else _in_turn(run, plan):
        if (record := run.step(name, plan)) is None:
            log.info("%-16s failed: its process was killed", name)
            continue
        state = record.state
        log.info(
            "%-16s %s", name, f"{state.seconds:.1f} s" if state.status == "ok" else f"{state.status}: {state.reason}"
        )


def _division(run: Run, plan: Plan) -> tuple[int, int]:
    """Workers, and threads for each. A network uses all cores by itself, so only tables are worked side by side."""
    asked = os.environ.get("DSDIFF_WORKERS") or None
    if asked is not None and not (asked.isdecimal() and int(asked)):
        raise InputError(f"DSDIFF_WORKERS is {asked!r}. Set it to a whole number, 1 or more.")
    is_worth_it = plan.columns.modality == "table" and min(one.rows for one in plan.datasets.values()) >= _FEWEST_ROWS
    if "memory" in run.home.fs.protocol or len(plan.engines) < 2 or not (asked or is_worth_it):
        return 1, 0
    from loky import cpu_count

    allowed = os.environ.get(_THREADS[0], "")
    cores = min(cpu_count(), int(allowed)) if allowed.isdecimal() else cpu_count()
    workers = min(int(asked or min(cores, _MOST_WORKERS)), len(plan.engines))
    return workers, max(1, cores // max(workers, 1))


def _in_turn(run: Run, plan: Plan) -> Iterator[str]:
    for name in plan.steps():
        run_step(run.folder.uri, name)
        yield name


def _side_by_side(run: Run, plan: Plan, workers: int, threads: int) -> Iterator[str]:
    """Each worker is a pool of its own, so a step that is killed takes no other with it."""
    from loky import ProcessPoolExecutor

    def new_worker() -> Any:
        return ProcessPoolExecutor(1, env=dict.fromkeys(_THREADS, str(threads)))

    run.release_tables()
    steps = plan.steps()
    order = TopologicalSorter({name: [one.name for one in step.needs + step.wants] for name, step in steps.items()})
    order.prepare()
    # Products come first, as engines wait for them.
    rank = {name: (name in plan.engines, place) for place, name in enumerate(steps)}
    idle, busy, ready = [new_worker() for _ in range(workers)], dict[Future[Any], tuple[str, Any]](), list[str]()
    try:
        while order.is_active():
            ready = sorted([*ready, *order.get_ready()], key=rank.__getitem__)
            if name := next((name for name in ready if blocked(run, plan, steps[name])), None):
                ready.remove(name)
                run_step(run.folder.uri, name)
            elif ready and idle:
                worker = idle.pop()
                busy[worker.submit(run_step, run.folder.uri, ready[0])] = ready.pop(0), worker
                continue
            else:
                done = wait(busy, return_when=FIRST_COMPLETED).done.pop()
                name, worker = busy.pop(done)
                if done.exception():
                    worker.shutdown(kill_workers=True)
                    worker = new_worker()
                    if isinstance(done.exception(), OSError):  # the store's trouble ends the run, as it does in turn
                        done.result()
                idle.append(worker)
            order.done(name)
            yield name
    finally:
        for worker in [*idle, *(worker for _, worker in busy.values())]:
            worker.shutdown(kill_workers=True)
