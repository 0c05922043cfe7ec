"""The script that fits one Rashomon set: CSV on stdin, and TreeFARMS's subproblem graph on stdout, as JSON.

It starts a hundred times in an audit, so it imports little, and of TreeFARMS only the compiled module.
"""

import _signal as signal  # `signal` imports enum, which is a third of the start
import os
import resource
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec


def main(path: str, configuration: str, seconds: str, megabytes: str) -> None:
    table = sys.stdin.read()
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # TreeFARMS prints as it goes
    loader = ExtensionFileLoader("libgosdt", path)
    loader.exec_module(library := loader.create_module(ModuleSpec(loader.name, loader, origin=path)))

    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_AS, int(megabytes) * 2**20)
    # Processor time, so that a busy machine gives the same result. The signal ends the process even inside C++.
    signal.setitimer(signal.ITIMER_PROF, float(seconds))
    library.configure(configuration)
    graph = library.fit(table)
    if library.status():
        sys.exit(1)
    with answer:
        answer.write(graph)
    os._exit(0)  # nothing is left that is worth freeing


def _lower(limit: int, wanted: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard))


if __name__ == "__main__":
    main(*sys.argv[1:])
