"""Settings for the command, its workers and Airflow's tasks.

A caller's Python is left as it is.
"""

import atexit
import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def tune_libraries() -> None:
    """Each reads its variable as it is imported."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # idle threads spin for 2^16 cycles, and not for 2^28
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # and OpenMP's, for a thirtieth of their usual time
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that Arrow and NumPy reuse each other's pages


def tune_process() -> None:
    """Call it before NumPy is imported."""
    tune_libraries()
    gc.set_threshold(50_000)  # the libraries that an audit imports would set off hundreds of needless collections
    atexit.register(gc.freeze)
    # With one pool that keeps what is freed, the pages of each large array need not be faulted in anew.
    if platform.libc_ver()[0] == "glibc":
        for option, value in {_MMAP_THRESHOLD: 32 * 2**20, _TRIM_THRESHOLD: 128 * 2**20, _ARENA_MAX: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)


def return_free_memory() -> None:
    """A step's libraries cannot be loaded into what the arrays of the step before have left free."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
