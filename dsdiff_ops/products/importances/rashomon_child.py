"""The script that fits one Rashomon set: a request on stdin, TreeFARMS's subproblem graph on stdout, both JSON.

It imports nothing of ours, and of TreeFARMS only the compiled module: the Python wrapper takes seconds to load.
"""

import json
import os
import resource
import signal
import sys
from importlib.util import module_from_spec, spec_from_file_location


def main() -> None:
    request = json.load(sys.stdin)
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # TreeFARMS prints as it goes
    spec = spec_from_file_location("libgosdt", request["library"])
    assert spec is not None and spec.loader is not None
    library = module_from_spec(spec)
    spec.loader.exec_module(library)

    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_AS, request["megabytes"] * 2**20)
    # Processor time, so that a busy machine gives the same result. The signal ends the process even inside C++.
    signal.setitimer(signal.ITIMER_PROF, request["seconds"])
    library.configure(json.dumps(request["configuration"]))
    graph = library.fit(request["csv"])
    if library.status():
        sys.exit(1)
    with answer:
        answer.write(graph)


def _lower(limit: int, wanted: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard))


if __name__ == "__main__":
    main()
